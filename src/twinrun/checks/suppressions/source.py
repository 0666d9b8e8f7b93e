"""Which marks a change adds. One that was moved, re-indented or narrowed is not new."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from twinrun.checks.suppressions.marks import Mark, marks_in, squeezed
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.source import python as syntax
from twinrun.source.git import FileChange, Source

_STILL_THE_SAME_LINE = 0.6
_NEARBY = 30
_MOST_CANDIDATES = 30


class _Placed(NamedTuple):
    file: FileChange
    mark: Mark


_Key = Callable[[_Placed, bool], Hashable]


def new_marks(files: list[FileChange], paths: frozenset[str]) -> Iterator[Observation]:
    """Yield the new marks in `paths`. One that came from any of the changed files is not new."""
    new = _marks(files[0].head, {file.new_path: file for file in files if file.new_path})
    if not new:
        return
    former = {file.old_path: file for file in files if file.old_path}
    old = _marks(files[0].base, former) if files[0].base else []
    for key in (_same_line, _same_subject, _moved):
        new, old = _unpaired(new, old, key, lambda *_: True)
    new, old = _unpaired(new, old, _same_edit, _is_edited_form)
    for file, mark in new:
        if file.path not in paths:
            continue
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


def _marks(source: Source, files: Mapping[str, FileChange]) -> list[_Placed]:
    found = {path: marks_in(path, data) for path, data in source.read_many(files)}
    return [_Placed(files[path], mark) for path in sorted(found) for mark in found[path]]


def _unpaired(
    new: list[_Placed], old: list[_Placed], key: _Key, fits: Callable[[_Placed, _Placed], bool]
) -> tuple[list[_Placed], list[_Placed]]:
    waiting = defaultdict(list)
    for each in old:
        waiting[each.mark.kind, key(each, True)].append(each)
    left = []
    for each in new:
        queue = waiting[each.mark.kind, key(each, False)]
        candidates = islice((o for o in queue if _covers(o.mark, each.mark)), _MOST_CANDIDATES)
        match = next((o for o in candidates if fits(o, each)), None)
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
    """Return the key of a mark that moved with its code. One that stands alone cannot move."""
    return placed.mark.subject or placed.file.path


def _same_edit(placed: _Placed, is_old: bool) -> Hashable:
    """Return the hunk that holds a mark or, for one that no hunk touched, its line in head."""
    file, line = placed.file, placed.mark.line or 0
    if line not in (file.removed_lines if is_old else file.added_lines):
        return file.path, "line", file.line_in_head(line) if is_old else line
    side = 0 if is_old else 1
    return file.path, "hunk", bisect_right(file.hunks, line, key=lambda hunk: hunk[side].start)


def _is_edited_form(old: _Placed, new: _Placed) -> bool:
    """Return whether a marked line was rewritten or rewrapped, or a marked test renamed."""
    file, before, after = old.file, old.mark, new.mark
    module = syntax.parse(file.new)
    if not before.is_comment:
        return module.definition(before.subject) is None
    line = after.line or 0
    nearby = module.text.split("\n", line + _NEARBY)[max(line - _NEARBY, 0) : line + _NEARBY]
    bare = set(map(squeezed, nearby))
    if before.subject and before.subject in bare:
        return False  # The old line is still there, without its mark.
    shorter, longer = sorted((before.subject, after.subject), key=len)
    alike = SequenceMatcher(None, shorter[:400], longer[:400]).ratio() >= _STILL_THE_SAME_LINE
    return alike or shorter.rstrip(",") in longer
