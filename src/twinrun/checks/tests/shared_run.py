"""The run of head's tests that the runner's check shares with the checks that watch it."""

from functools import partial

from twinrun.checks.protocol import Task
from twinrun.checks.tests.head import Demand, HeadRun, run_head
from twinrun.checks.tests.inputs import inputs
from twinrun.checks.tests.layout import Layout
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.traces import Knowledge
from twinrun.checks.tests.suite import Suite
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.model.request import Scope
from twinrun.runtime.side import Side
from twinrun.source.git import FileChange
from twinrun.system.errors import UnavailableError
from twinrun.system.once import once

_WATCHING_LINES = frozenset({"diff-coverage", "mutation"})


def head_run(head: Side, task: Task) -> HeadRun:
    """Made once, by whichever check asks first. Raises UnavailableError."""
    return _runs(head).run(suite_of(head, task), _demand(head, task))


@once
def _runs(head: Side) -> "_Runs":
    return _Runs()


class _Runs:
    def __init__(self) -> None:
        self._asked: dict[str, tuple[Suite, Demand]] = {}

    def run(self, suite: Suite, demand: Demand) -> HeadRun:
        self._asked.setdefault(suite.runner, (suite, demand))
        return self._run(suite.runner)

    @once
    def _run(self, runner: str) -> HeadRun:
        return run_head(*self._asked[runner])


def why_not_watched(head: Side, task: Task) -> str | None:
    """In a few words, why there is no telling which changed lines the tests run."""
    if task.base is None:
        return "no base"
    if not changed_code(head, task):
        return "no code changed"
    if not runner_of(head, task):
        return "no tests"
    return "needs an unsharded run" if task.request.shard else None


def watched_run(head: Side, task: Task) -> tuple[HeadRun, Knowledge]:
    """The shared run, provided that it ran to the end."""
    result = head_run(head, task)
    if result.knowledge is None:
        raise UnavailableError("not every test could be run", "See to the tests' own check first.")
    return result, result.knowledge


def inputs_of_pair(side: Side, task: Task) -> object:
    """For a check that watches changed lines: head's tests, and base's form of the Python files."""
    if side is task.base:
        return side.source.digest(path for path in task.diff.paths if path.endswith(".py"))
    return inputs(suite_of(side, task)) if runner_of(side, task) else side.source.identity


def changed_code(head: Side, task: Task) -> list[FileChange]:
    """The Python files with new lines, other than the tests' own."""
    layout = Layout(head.source)
    return [
        change
        for change in task.focus
        if change.new_path
        and change.path.endswith(".py")
        and not layout.belongs_to_tests(change.path)
        and change.added_lines
    ]


def _demand(head: Side, task: Task) -> Demand:
    request = task.request
    watched = changed_code(head, task) if task.alongside & _WATCHING_LINES and task.base else []
    plan = RunPlan(
        shard=request.shard,
        durations=dict(task.durations),
        lines={change.path: tuple(sorted(change.added_lines)) for change in watched},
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
        base=task.base.source if task.base else None,
        base_suite=partial(suite_of, task.base, task) if task.base else None,
        everything=next((reason for reason, holds in reasons.items() if holds), None),
        remembers=task.use_cache,
    )
