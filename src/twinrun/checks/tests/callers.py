"""Tell other checks which tests call some functions."""

from collections.abc import Iterable

from msgspec import Struct

from twinrun.checks.protocol import Task
from twinrun.checks.tests.events import Test
from twinrun.checks.tests.selection.choose import changed_files
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.trace_store import load_index
from twinrun.checks.tests.selection.traces import Place, TraceIndex
from twinrun.checks.tests.shared_run import head_run
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.runtime.side import Side
from twinrun.source.git import Diff, Source
from twinrun.system.once import once


class KnownCallers(Struct, frozen=True):
    """What the last traced run of the tests showed about some files."""

    tests: list[Test]
    # By file and qualified name, the tests that called each function.
    calling: dict[str, dict[str, list[Test]]]
    # The files that were edited or added after that run.
    stale: list[str]
    # Whether any test needs a service, which the sandbox does not have.
    uses_service: bool
    _index: TraceIndex

    def reaching(self, places: Iterable[Place]) -> list[Test]:
        """Return the tests that ran some functions, or that data files may have an effect on."""
        bits = 0
        for place in places:
            bits |= self._index.runners(place) if place[1] else tests_reaching([place], self._index)
        return self._index.among(bits)


def known_callers(side: Side, task: Task, paths: Iterable[str]) -> KnownCallers | None:
    """Return the tests that called the functions in these files, or None if no run was traced."""
    if (index := _index(side, task)) is None:
        return None
    tree = side.source.tree
    return KnownCallers(
        tests=[test for test in index.tests if test],
        calling={
            path: {name: index.among(bits) for name, bits in index.calls.get(path, {}).items()}
            for path in paths
        },
        uses_service=bool(index.service),
        _index=index,
        stale=sorted(
            path for path in tree if index.tree.get(path) != (tree[path].mode, tree[path].oid)
        ),
    )


@once
def _index(side: Side, task: Task) -> TraceIndex | None:
    """Return an earlier review's index if it knows the code around the change, or this one's."""
    if not (runner := runner_of(side, task)):
        return None
    suite, tests = suite_of(side, task), task.earlier.get(runner)
    index = load_index(suite) if task.use_cache else None
    if not tests or (index and _knows_the_rest(index, side.source, task.diff)):
        return index
    is_conclusive = tests.result().status.is_conclusive
    if task.use_cache:
        return load_index(suite)
    return head_run(side, task).index if is_conclusive else None


def _knows_the_rest(index: TraceIndex, head: Source, diff: Diff) -> bool:
    """Tell whether each module that differs from the index's is one that the change edits."""
    return all(path in diff.paths for path in changed_files(index, head) if path.endswith(".py"))
