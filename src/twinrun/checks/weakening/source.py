"""Which marks a change adds. One that was moved, re-indented or narrowed is not new."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from twinrun import syntax
from twinrun.checks.weakening.marks import Mark, marks_in, squeezed
from twinrun.git import Diff, FileChange
from twinrun.model.finding import Confidence, Observation, Severity

_SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb")
_STILL_THE_SAME_LINE = 0.6


class _Placed(NamedTuple):
    file: FileChange
    mark: Mark


_Key = Callable[[_Placed, bool], Hashable]


def new_marks(diff: Diff, paths: frozenset[str]) -> Iterator[Observation]:
    """Those in some of the changed files. They may have come from any other."""
    files = [change for change in diff if change.path.endswith(_SUFFIXES)]
    new = [_Placed(f, mark) for f in files if f.path in paths for mark in marks_in(f.path, f.new)]
    if not new:
        return
    old = [_Placed(file, mark) for file in files for mark in marks_in(file.path, file.old)]
    for key in (_same_line, _same_subject, _moved):
        new, old = _unpaired(new, old, key, lambda *_: True)
    new, old = _unpaired(new, old, lambda placed, _: placed.file.path, _is_edited_form)
    for file, mark in new:
        where = f" in {mark.subject}" if mark.subject and not mark.is_comment else ""
        yield Observation(
            message=f"new `{mark.text}`{where}",
            severity=Severity.P2,
            confidence=Confidence.CONFIRMED,
            rule=mark.rule,
            path=file.path,
            line=mark.line,
            signature=f"{mark.kind} {sorted(mark.codes)} {mark.subject}",
        )


def _unpaired(
    new: list[_Placed], old: list[_Placed], key: _Key, fits: Callable[[_Placed, _Placed], bool]
) -> tuple[list[_Placed], list[_Placed]]:
    waiting = defaultdict(list)
    for each in old:
        waiting[each.mark.kind, key(each, True)].append(each)
    left = []
    for each in new:
        queue = waiting[each.mark.kind, key(each, False)]
        match = next((o for o in queue if _covers(o.mark, each.mark) and fits(o, each)), None)
        if match:
            queue.remove(match)
        else:
            left.append(each)
    return left, [each for queue in waiting.values() for each in queue]


def _covers(old: Mark, new: Mark) -> bool:
    return not old.codes or (bool(new.codes) and new.codes <= old.codes)


def _same_line(placed: _Placed, is_old: bool) -> Hashable:
    file, mark = placed
    line = file.line_in_head(mark.line) if is_old and mark.line else mark.line
    return file.path, line, mark.subject


def _same_subject(placed: _Placed, is_old: bool) -> Hashable:
    return placed.file.path, placed.mark.subject


def _moved(placed: _Placed, is_old: bool) -> Hashable:
    """With its code, into another file. One that stands alone governs its file, and cannot."""
    return placed.mark.subject or placed.file.path


def _is_edited_form(old: _Placed, new: _Placed) -> bool:
    """Whether a marked line was rewritten or rewrapped, or a marked test renamed."""
    file, before, after = old.file, old.mark, new.mark
    if not before.line or not after.line:
        return False
    is_near = file.line_in_head(before.line) == after.line or any(
        before.line in hunk.old and after.line in hunk.new for hunk in file.hunks
    )
    if not before.is_comment:
        return is_near and syntax.parse(file.new).definition(before.subject) is None
    if not is_near:
        return False
    lines = file.new.decode(errors="replace").splitlines()
    bare = {squeezed(line) for line in lines[max(after.line - 50, 0) : after.line + 50]}
    if before.subject and before.subject in bare:
        return False  # The old line is still there, without its mark.
    shorter, longer = sorted((before.subject, after.subject), key=len)
    alike = SequenceMatcher(None, shorter[:400], longer[:400]).ratio() >= _STILL_THE_SAME_LINE
    return alike or shorter.rstrip(",") in longer
