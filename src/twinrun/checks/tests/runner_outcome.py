"""Run a side's tests for the runner's check, and say what came of it."""

from msgspec.structs import replace

from twinrun.checks.protocol import Task
from twinrun.checks.tests.accounting import account_for_base
from twinrun.checks.tests.baseline import Baseline
from twinrun.checks.tests.head import HeadRun
from twinrun.checks.tests.layout import Layout
from twinrun.checks.tests.selection.trace_store import unreached_tests
from twinrun.checks.tests.shards import shard_work
from twinrun.checks.tests.shared_run import head_run
from twinrun.checks.tests.suite import Suite
from twinrun.checks.tests.suites import suite_of
from twinrun.model.check import Outcome, Status, Tool
from twinrun.runtime.side import Side


def run_tests(side: Side, task: Task) -> Outcome:
    suite = suite_of(side, task)
    if task.explain:
        baseline = Baseline(suite, task.diff, lambda: unreached_tests(suite))
        return baseline.explain(task.explain)
    result = head_run(side, task)
    outcome = _outcome(suite, result)
    run = result.run
    if run is None:
        return outcome
    if task.request.shard:
        # Should this side later be a base, it has judged only its own share.
        others = tuple(run.tests.keys() - run.seconds.keys())
        outcome = replace(outcome, shard=shard_work(run), blind_spots=others)
    if trouble := run.trouble:
        return replace(outcome, **trouble._asdict())
    if not result.counts.total and run.loaded_all:
        return _without_tests(outcome, side, task)
    if side.trust.untrusted and task.base and run.could_start:
        unaccounted = account_for_base(suite_of(task.base, task), suite, run, task.diff)
        return replace(outcome, observations=(*outcome.observations, *unaccounted))
    return outcome


def _outcome(suite: Suite, result: HeadRun) -> Outcome:
    run, counts = result.run, result.counts
    sources = [each for each in (run, result.knowledge) if each and each.version]
    configuration = (sources[0].configuration if sources else None) or ""
    return Outcome(
        summary="all skipped" if run and run.chosen and run.skipped >= set(run.tests) else None,
        tool=Tool(
            suite.runner,
            sources[0].version if sources else None,
            "tool" if suite.borrows_runner else "project",
        ),
        command=("python", *suite.arguments),
        configuration=(configuration,) if configuration in suite.side.source.tree else (),
        executed_on=run.executed_on if run else None,
        tests=counts,
        why_all_tests=result.doubt,
        observations=result.observations,
        # A run that could not start left no trace of what it lacked.
        repeatable=result.repeatable and not any(o.prevented_run for o in result.observations),
    )


def _without_tests(outcome: Outcome, side: Side, task: Task) -> Outcome:
    sides = [each for each in (side, task.base) if each]
    if task.id in task.request.checks or any(Layout(s.source).test_files(s.project) for s in sides):
        return replace(
            outcome,
            status=Status.FAILED,
            reason=f"{task.id} collected no tests",
            remedy=f"Point `args` under [checks.{task.id}] at them, or disable the check.",
        )
    return replace(outcome, status=Status.NOT_APPLICABLE, summary="no tests", repeatable=False)
