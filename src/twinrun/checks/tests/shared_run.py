"""The run of head's tests that the runner's check shares with the checks that watch it."""

from abc import ABC
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.tests.baseline import Baseline
from twinrun.checks.tests.head import Demand, HeadRun, run_head
from twinrun.checks.tests.inputs import inputs
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.traces import TraceIndex
from twinrun.checks.tests.statements import statements_of
from twinrun.checks.tests.suite import RUNNERS
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.model.finding import Observation
from twinrun.model.request import Depth, Scope
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import FileChange
from twinrun.source.python.roles import FileRoles
from twinrun.system.errors import UnavailableError
from twinrun.system.once import once

_LINE_WATCHERS = frozenset({"diff-coverage", "mutation"})


def head_run(head: Side, task: Task) -> HeadRun:
    """Run head's tests, once for all the checks that ask. Raises UnavailableError."""
    runner = suite_of(head, task).runner
    return _run(head, replace(task, id=runner, settings=head.config.check(runner), earlier={}))


@once
def _run(head: Side, task: Task) -> HeadRun:
    return run_head(suite_of(head, task), _demand(head, task))


def why_not_watched(base: Side | None, head: Side, task: Task) -> str | None:
    """Return, in a few words, why there is no telling which changed lines the tests run."""
    if base is None:
        return "no base"
    if not changed_code(head, task):
        return "no code changed"
    if not runner_of(head, task):
        return "no tests"
    return "needs an unsharded run" if task.request.shard else None


def watched_run(head: Side, task: Task) -> tuple[HeadRun, TraceIndex]:
    """Return the shared run, provided that it ran to the end."""
    result = head_run(head, task)
    if result.index is None:
        raise UnavailableError("not every test could be run", "See to the tests' own check first.")
    return result, result.index


class LineWatcher(PairCheck, ABC):
    """A check that looks at which changed lines the shared run executed."""

    def runs_after(self, other: str) -> bool:
        return other in RUNNERS

    def inputs(self, side: Side, task: Task) -> object:
        return inputs(suite_of(side, task)) if runner_of(side, task) else side.source.identity

    def base_inputs(self, base: Side, task: Task) -> object:
        return base.source.digest(path for path in task.diff.paths if path.endswith(".py"))


def changed_code(head: Side, task: Task) -> list[FileChange]:
    """Return the Python files with changed statements, other than the tests' own."""
    roles = FileRoles(head.source)
    return [
        change
        for change in task.focus
        if change.new_path
        and change.path.endswith(".py")
        and not roles.belongs_to_tests(change.path)
        and changed_lines(change)
    ]


def changed_lines(change: FileChange) -> frozenset[int]:
    """Return the new lines, and what is left of each statement that lost some lines."""
    if all(hunk.new for hunk in change.hunks):
        return change.added_lines
    was = {
        line
        for each in statements_of(syntax.parse(change.old))
        if not change.removed_lines.isdisjoint(each.lines)
        for line in each.lines
    }
    return change.added_lines | {line for old in was if (line := change.line_in_head(old))}


def _lines_to_watch(change: FileChange) -> tuple[int, ...]:
    """Return the lines that can show a changed statement to have run."""
    changed, module = changed_lines(change), syntax.parse(change.new)
    touched = (each for each in statements_of(module) if not changed.isdisjoint(each.lines))
    return tuple(sorted(changed.union(*(each.telling_lines for each in touched))))


def _demand(head: Side, task: Task) -> Demand:
    request = task.request
    is_watched = (
        _LINE_WATCHERS.intersection(request.checks)
        if request.checks
        else request.depth.includes(Depth.STANDARD)
    )
    watched = changed_code(head, task) if is_watched and task.diff.base else []
    plan = RunPlan(
        shard=request.shard,
        durations=dict(task.durations),
        lines={change.path: _lines_to_watch(change) for change in watched},
    )
    reasons = {
        "--all-tests was given": request.all_tests,
        "the review is of the whole project": request.scope is Scope.FULL,
        "shards must agree on the tests": request.shard,
        "the cache is not in use": not task.use_cache,
        "files were named": request.paths and plan.lines,
    }
    return Demand(
        plan=plan,
        diff=task.diff,
        everything=next((reason for reason, holds in reasons.items() if holds), None),
        runs_all=None if request.selects_tests else "this depth runs every test",
        uses_index=task.use_cache,
        on_base=partial(_on_base, task.base, task) if task.base else None,
    )


def _on_base(base: Side, task: Task, failures: list[Observation]) -> Iterable[Observation]:
    return Baseline(suite_of(base, task), task.diff).explain(failures).observations
