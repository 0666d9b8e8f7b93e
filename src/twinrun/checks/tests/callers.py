"""Tell other checks which tests call some functions."""

from collections.abc import Iterable

from msgspec import Struct

from twinrun.checks.protocol import Task
from twinrun.checks.tests.events import Test
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.trace_store import load_index
from twinrun.checks.tests.selection.traces import Place, TraceIndex
from twinrun.checks.tests.shared_run import head_run
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.runtime.side import Side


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
    runner, index = runner_of(side, task), None
    if runner and task.use_cache:
        index = load_index(suite_of(side, task))
    elif runner and runner in task.earlier and task.earlier[runner].status.is_conclusive:
        index = head_run(side, task).index
    if index is None:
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
