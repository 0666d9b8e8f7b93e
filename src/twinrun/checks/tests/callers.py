"""Tell other checks which tests call some functions."""

from collections.abc import Iterable

from msgspec import Struct

from twinrun.checks.protocol import Task
from twinrun.checks.tests.events import Test
from twinrun.checks.tests.selection.trace_store import load_index
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.runtime.side import Side


class KnownCallers(Struct, frozen=True):
    """What the last traced run of the tests showed about some files."""

    tests: list[Test]
    # By file and qualified name, the tests that called each function.
    calling: dict[str, dict[str, list[Test]]]
    # The files that were edited or added after that run.
    stale: list[str]


def known_callers(side: Side, task: Task, paths: Iterable[str]) -> KnownCallers | None:
    """Return the tests that called the functions in these files, or None if no run was traced."""
    index = load_index(suite_of(side, task)) if task.use_cache and runner_of(side, task) else None
    if index is None:
        return None
    tree = side.source.tree
    return KnownCallers(
        tests=[test for test in index.tests if test],
        calling={
            path: {name: index.among(bits) for name, bits in index.calls.get(path, {}).items()}
            for path in paths
        },
        stale=sorted(
            path for path in tree if index.tree.get(path) != (tree[path].mode, tree[path].oid)
        ),
    )
