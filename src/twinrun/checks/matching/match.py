"""Pair each observation of head with at most one of base, from the surest evidence down."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import PurePosixPath

from twinrun.checks.matching.identity import signature
from twinrun.checks.matching.rewording import Rewording
from twinrun.model.finding import Observation
from twinrun.source.git import Diff, FileChange

# The places that an observation can claim, on base or on head. Two that share one are a pair.
_Places = Callable[[Observation, bool], Iterable[Hashable]]
_LONGEST_SPAN = 200


def already_in_base(
    head: Sequence[Observation], base: Sequence[Observation], diff: Diff, *, by_line: bool = True
) -> list[bool]:
    """Return, for each observation of head, whether base had it.

    A second copy of an old one is new. A test or a command is known by its name, so `by_line=False`
    leaves its line out.
    """
    change = _Change(diff)
    steps: list[_Places] = [change.same_line, change.moved_line, change.same_edit, change.overlap]
    matched = [False] * len(head)
    spare = list(base)
    for places in steps if by_line else [change.same_name]:
        if spare and not all(matched):
            spare = _pair(head, matched, spare, places)
    if by_line and spare and not all(matched):
        _pair_reworded(head, matched, spare, change, Rewording(diff))
    return matched


def _pair_reworded(
    head: Sequence[Observation],
    matched: list[bool],
    base: list[Observation],
    change: "_Change",
    rewording: Rewording,
) -> None:
    """Mark those of head that base has in the same place, in other words."""
    waiting = defaultdict(list)
    for old in base:
        waiting[old.rule, change.place(old, in_base=True)].append(old)
    for index, new in enumerate(head):
        near = [] if matched[index] else waiting[new.rule, change.place(new, in_base=False)]
        if same := next((each for each in near if rewording.says_the_same(each, new)), None):
            near.remove(same)
            matched[index] = True


def _pair(
    head: Sequence[Observation], matched: list[bool], base: list[Observation], places: _Places
) -> list[Observation]:
    """Mark those of head that pair up, and return what is left of base."""
    waiting = defaultdict(list)
    for position, old in reversed(list(enumerate(base))):
        for place in places(old, True):
            waiting[place].append(position)
    taken: set[int] = set()
    for index, new in enumerate(head):
        for place in () if matched[index] else places(new, False):
            queue = waiting.get(place)
            while queue and not matched[index]:
                matched[index] = queue[-1] not in taken
                taken.add(queue.pop())
    return [old for position, old in enumerate(base) if position not in taken]


class _Change:
    """The change, by which both sides' observations are put in head's terms."""

    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        self._lines: dict[tuple[str, bool], list[bytes]] = {}
        self._new_names = _renamed_words(diff)

    def same_name(self, seen: Observation, in_base: bool) -> Iterable[Hashable]:
        yield self._path(seen, in_base), self._fault(seen)

    def same_line(self, seen: Observation, in_base: bool) -> Iterable[Hashable]:
        file, line = self._file(seen, in_base), seen.line
        if in_base and file and line and (line := file.line_in_head(line)) is None:
            return
        yield self._path(seen, in_base), line, self._fault(seen)

    def moved_line(self, seen: Observation, in_base: bool) -> Iterable[Hashable]:
        """Yield the text of a line that may have moved, perhaps to another file."""
        file = self._file(seen, in_base)
        if file and seen.line in (file.removed_lines if in_base else file.added_lines):
            key = (file.path, in_base)
            if key not in self._lines:
                self._lines[key] = (file.old if in_base else file.new).splitlines()
            yield b"".join(self._lines[key][seen.line - 1].split()), self._fault(seen)

    def same_edit(self, seen: Observation, in_base: bool) -> Iterable[Hashable]:
        """Yield the hunk of a line that was edited, and may still have its fault."""
        file = self._file(seen, in_base)
        if file and seen.line in (file.removed_lines if in_base else file.added_lines):
            yield self.place(seen, in_base=in_base), self._fault(seen)

    def overlap(self, seen: Observation, in_base: bool) -> Iterable[Hashable]:
        """Yield each line of a fault that covers a block or a file, whose first line may differ."""
        file = self._file(seen, in_base)
        if not file or not seen.line:
            return
        if seen.line == 1 and (seen.column or 1) <= 1 and (seen.end_line or 1) == 1:
            yield file.path, "top", self._fault(seen)
        last = min(seen.end_line or seen.line, seen.line + _LONGEST_SPAN)
        for line in range(seen.line, last + 1):
            if in_head := (file.line_in_head(line) if in_base else line):
                yield file.path, in_head, self._fault(seen)

    def place(self, seen: Observation, *, in_base: bool) -> Hashable:
        """Return the hunk of an edited line, or else the line and column on head."""
        file, line = self._file(seen, in_base), seen.line
        if file and line and line in (file.removed_lines if in_base else file.added_lines):
            side = 0 if in_base else 1
            return file.path, bisect_right(file.hunks, line, key=lambda hunk: hunk[side].start)
        line = file.line_in_head(line) if in_base and file and line else line
        return self._path(seen, in_base), line, seen.column

    def _file(self, seen: Observation, in_base: bool) -> FileChange | None:
        return (self._diff.by_old_path if in_base else self._diff.by_new_path).get(seen.path or "")

    def _path(self, seen: Observation, in_base: bool) -> str | None:
        file = self._file(seen, in_base)
        return file.path if file else seen.path

    def _fault(self, seen: Observation) -> Hashable:
        return seen.rule, self._rename(seen.symbol or ""), self._rename(signature(seen))

    def _rename(self, text: str) -> str:
        if not self._new_names:
            return text
        # A renamed test may have moved to another folder too, and its path is compared apart.
        text = text.partition(".py::")[2] or text
        return re.sub(r"\w+", lambda word: self._new_names.get(word[0], word[0]), text)


def _renamed_words(diff: Diff) -> dict[str, str]:
    """Return the new names of renamed files and folders, which messages mention."""
    words: dict[str, str] = {}
    for change in diff:
        if change.old_path and change.new_path and change.old_path != change.new_path:
            old, new = (
                reversed(PurePosixPath(path).with_suffix("").parts)
                for path in (change.old_path, change.new_path)
            )
            words.update(pair for pair in zip(old, new, strict=False) if pair[0] != pair[1])
    return words
