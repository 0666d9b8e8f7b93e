"""What differs between two sources: files, renames and lines."""

import posixpath
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from twinrun.source.git.source import Source

_RENAME_SIMILARITY = 0.5
# Past these, edited renames are not sought, and a file's middle counts as rewritten.
_MOST_RENAME_PAIRS = 250_000
_MOST_LINES = 20_000


class Hunk(NamedTuple):
    """Lines of base that became lines of head, numbered from 1. Either may be empty."""

    old: range
    new: range


class FileChange(Struct, frozen=True, eq=False, dict=True):
    """`old_path` is None for an added file, and `new_path` for a deleted one."""

    base: Source | None
    head: Source
    old_path: str | None
    new_path: str | None

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def status(self) -> str:
        if self.old_path is None:
            return "added"
        if self.new_path is None:
            return "deleted"
        return "modified" if self.old_path == self.new_path else "renamed"

    @property
    def old(self) -> bytes:
        return (self.base.read(self.old_path) if self.base and self.old_path else None) or b""

    @property
    def new(self) -> bytes:
        return (self.head.read(self.new_path) if self.new_path else None) or b""

    @cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        return diff_lines(self.old.splitlines(), self.new.splitlines())

    @cached_property
    def added_lines(self) -> frozenset[int]:
        return frozenset(line for hunk in self.hunks for line in hunk.new)

    @cached_property
    def removed_lines(self) -> frozenset[int]:
        return frozenset(line for hunk in self.hunks for line in hunk.old)

    def line_in_head(self, line: int) -> int | None:
        """Return where a line of base went, or None if it was changed."""
        position = bisect_right(self.hunks, line, key=lambda hunk: hunk.old.start)
        if position == 0:
            return line
        old, new = self.hunks[position - 1]
        return None if line in old else line + new.stop - old.stop

    def line_near(self, line: int) -> int | None:
        """Return the line of head that best stands for one of base.

        None if the file is gone or empty.
        """
        for old, new in self.hunks:
            if line in old:
                near = min(new.start + line - old.start, max(new.stop - 1, new.start))
                return min(near, len(self.new.splitlines())) or None
        return self.line_in_head(line)


class Diff(Struct, frozen=True, eq=False, dict=True):
    changes: tuple[FileChange, ...] = ()

    def __iter__(self) -> Iterator[FileChange]:
        return iter(self.changes)

    def __len__(self) -> int:
        return len(self.changes)

    @property
    def base(self) -> Source | None:
        """The source that the changes start from. None where there is none, or no change."""
        return self.changes[0].base if self.changes else None

    @cached_property
    def paths(self) -> frozenset[str]:
        """The old and new paths of the changed files."""
        return frozenset(self.by_old_path) | frozenset(self.by_new_path)

    @cached_property
    def by_old_path(self) -> dict[str, FileChange]:
        return {change.old_path: change for change in self if change.old_path}

    @cached_property
    def by_new_path(self) -> dict[str, FileChange]:
        return {change.new_path: change for change in self if change.new_path}

    def under(self, *paths: str) -> "Diff":
        """Return the changes at or below any of these paths."""
        return Diff(
            tuple(
                change
                for change in self
                if is_under(change.path, paths) or is_under(change.old_path or change.path, paths)
            )
        )


def is_under(path: str, places: tuple[str, ...]) -> bool:
    return any(place in (".", path) or path.startswith(f"{place}/") for place in places)


def diff_sources(base: Source | None, head: Source) -> Diff:
    """Compare two sources. With no base, every file counts as added."""
    old, new = base.tree if base else {}, head.tree
    added = sorted(new.keys() - old.keys())
    deleted = sorted(old.keys() - new.keys())
    renamed = _find_renames(base, head, deleted, added) if base and deleted and added else {}
    moved = set(renamed.values())
    pairs: list[tuple[str | None, str | None]] = [
        *((path, path) for path, entry in new.items() if old.get(path, entry) != entry),
        *((renamed.get(path), path) for path in added),
        *((path, None) for path in deleted if path not in moved),
    ]
    changes = (FileChange(base, head, old_path, new_path) for old_path, new_path in pairs)
    return Diff(tuple(sorted(changes, key=lambda change: change.path)))


def diff_lines(old: list[bytes], new: list[bytes]) -> tuple[Hunk, ...]:
    shorter = min(len(old), len(new))
    start = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    end = next((i for i in range(shorter - start) if old[-1 - i] != new[-1 - i]), shorter - start)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if not old and not new:
        return ()
    spans = [(0, len(old), 0, len(new))]
    if old and new and max(len(old), len(new)) <= _MOST_LINES:
        edits = SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes()
        spans = [(a, b, c, d) for tag, a, b, c, d in edits if tag != "equal"]
    first = start + 1
    return tuple(
        Hunk(range(first + a, first + b), range(first + c, first + d)) for a, b, c, d in spans
    )


def _find_renames(
    base: Source, head: Source, deleted: list[str], added: list[str]
) -> dict[str, str]:
    """Old paths by new path: equal content first, then the most alike."""
    by_content = defaultdict(list)
    for path in deleted:
        by_content[base.tree[path].oid].append(path)
    renamed = {}
    for path in added:
        if equal := by_content.get(head.tree[path].oid):
            name = posixpath.basename(path)
            renamed[path] = next((old for old in equal if old.endswith(f"/{name}")), equal[0])
            equal.remove(renamed[path])
    deleted = [path for paths in by_content.values() for path in paths]
    added = [path for path in added if path not in renamed]
    if 0 < len(deleted) * len(added) <= _MOST_RENAME_PAIRS:
        before, after = _line_counts(base, deleted), _line_counts(head, added)
        scored = [
            (_similarity(before[old], after[new]), old, new) for old in before for new in after
        ]
        taken = set()
        for score, old, new in sorted(scored, reverse=True):
            if score >= _RENAME_SIMILARITY and old not in taken and new not in renamed:
                renamed[new] = old
                taken.add(old)
    return renamed


def _line_counts(source: Source, paths: list[str]) -> dict[str, Counter[int]]:
    return {
        path: Counter(hash(line.strip()) for line in data.splitlines() if line.strip())
        for path, data in source.read_many(paths)
    }


def _similarity(old: Counter[int], new: Counter[int]) -> float:
    shared = sum(min(old[line], new[line]) for line in old.keys() & new.keys())
    return 2 * shared / (old.total() + new.total()) if shared else 0
