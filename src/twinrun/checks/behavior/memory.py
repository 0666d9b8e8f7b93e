"""Keep what a search learned of each changed unit, so that a later one need not learn it again.

A later search runs those programs again, so nothing is reported from memory. It generates no more
for a unit whose text is the same, provided that the programs cover the same ground as they did.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.replay.transcripts import Scenario
from twinrun.checks.protocol import Task
from twinrun.runtime.side import Side
from twinrun.source.python.roles import FileRoles, is_prose
from twinrun.system import store
from twinrun.system.redact import redact

_MOST_DIFFERENCES = 100
_MOST_PROGRAMS = 600
_MOST_FILES = 500

# A test, and a program that it was seen to amount to.
Recorded = tuple[str, tuple[str, ...]]
# By test file: a digest of its content, and what its tests did.
Recordings = dict[str, tuple[str, list[Recorded]]]


class Searched(Struct, frozen=True):
    """What is known of one unit."""

    # The programs that differed, each with the text of the line that was found to be the cause.
    differences: Sequence[tuple[Program, str]] = ()
    # The programs that were the first to take some path through it.
    programs: Sequence[Program] = ()
    # How many steps from line to line they took. None where the search must be done again.
    ground: int | None = None


class Memory:
    def __init__(self, base: Side, head: Side, task: Task) -> None:
        self._base, self._head, self._task = base, head, task
        self._folder = store.repository_cache(head.source.repository.root) / "search"

    def recall(self, unit: Unit) -> Searched:
        if not self._task.use_cache:
            return Searched()
        key, known = store.load_cached(self._file(unit), tuple[str, Searched]) or ("", Searched())
        is_same = key == self._key(unit)
        return Searched(
            [(_as_generated(each, is_same), line) for each, line in known.differences],
            [_as_generated(each, is_same) for each in known.programs],
            known.ground if is_same else None,
        )

    def keep(self, unit: Unit, known: Searched) -> None:
        known = Searched(
            known.differences[:_MOST_DIFFERENCES], known.programs[:_MOST_PROGRAMS], known.ground
        )
        programs = [*known.programs, *(each for each, _ in known.differences)]
        self._save(self._file(unit), (self._key(unit), known), [each.lines for each in programs])

    def recall_variations(self) -> list[Scenario] | None:
        """Return the variations of the tests that were worth playing for this very code."""
        if not self._task.use_cache:
            return None
        return store.load_cached(self._file_for("variations"), list[Scenario])

    def keep_variations(self, scenarios: Sequence[Scenario]) -> None:
        self._save(self._file_for("variations"), scenarios, [each.change for each in scenarios])

    def recall_recordings(self, purpose: str) -> Recordings:
        file = self._file_for(purpose)
        return (store.load_cached(file, Recordings) if self._task.use_cache else None) or {}

    def keep_recordings(self, purpose: str, recordings: Recordings) -> None:
        self._save(self._file_for(purpose), recordings, ())

    def evict(self) -> None:
        with contextlib.suppress(OSError):
            for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                old.unlink()

    def _save(self, file: Path, value: object, texts: Sequence[object]) -> None:
        if self._task.use_cache and redact(texts) == texts:
            store.save_cached(file, value)

    def _file(self, unit: Unit) -> Path:
        return self._folder / store.digest([store.installation(), unit.path, unit.name])[:40]

    def _file_for(self, purpose: str) -> Path:
        """Return the file of something that holds for this very code, whatever the tests become."""
        return self._folder / store.digest([self._circumstances, self._code_of_head, purpose])[:40]

    def _key(self, unit: Unit) -> str:
        is_function = unit.kind is UnitKind.FUNCTION and unit.new
        code = [row.code for row in unit.new.rows] if unit.new and is_function else None
        return store.digest([self._circumstances, code or self._code_of_head])

    @cached_property
    def _circumstances(self) -> str:
        base, head, request = self._base, self._head, self._task.request
        return store.digest(
            [
                store.installation(),
                (base.source.identity, base.environment.identity(), head.environment.identity()),
                (request.depth, request.expect_same_behavior, request.shard, request.paths),
                (head.project, self._task.settings, self._task.seeds),
            ]
        )

    @cached_property
    def _code_of_head(self) -> str:
        source = self._head.source
        paths = _code_among(self._task.diff.paths, FileRoles(source))
        return store.digest([paths, source.digest(paths)])


def _code_among(paths: Iterable[str], roles: FileRoles) -> list[str]:
    return sorted(path for path in paths if not (is_prose(path) or roles.is_test_file(path)))


def _as_generated(program: Program, is_same_change: bool) -> Program:
    """Return a program that claims no more than is still known, since its test may have gone."""
    is_real = program.distance == 0 and is_same_change and not program.is_edited
    return replace(program, is_edited=False, distance=0 if is_real else max(program.distance, 1))
