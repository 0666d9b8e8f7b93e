"""The project's tests as a check, whichever runner they have."""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from twinrun.checks.protocol import SnapshotCheck, Task, unplaced
from twinrun.checks.tests.accounting import account_for_base
from twinrun.checks.tests.baseline import Baseline
from twinrun.checks.tests.dropped import dropped_tests, plan_for_dropped
from twinrun.checks.tests.failures import observe
from twinrun.checks.tests.head import HeadRun
from twinrun.checks.tests.inputs import inputs
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.trace_store import load_collection
from twinrun.checks.tests.shards import combine_shards, shard_work
from twinrun.checks.tests.shared_run import head_run
from twinrun.checks.tests.suite import Suite
from twinrun.checks.tests.suites import suite_of
from twinrun.model.check import Outcome, ShardWork, Status, Tool
from twinrun.model.finding import Change, Finding
from twinrun.runtime.side import Side
from twinrun.source.python.roles import FileRoles
from twinrun.system import store
from twinrun.system.errors import UnavailableError


class TestRunner(SnapshotCheck):
    __test__ = False

    is_analyzer = False
    usual_seconds = 60

    def inputs(self, side: Side, task: Task) -> object | None:
        return inputs(suite_of(side, task)), task.durations

    def run(self, side: Side, task: Task) -> Outcome:
        result = head_run(side, task)
        outcome, run = _outcome(suite_of(side, task), result), result.run
        if run is None:
            return outcome
        if task.request.shard:
            outcome = replace(outcome, shard=shard_work(run))
        if trouble := run.trouble:
            return replace(outcome, **trouble._asdict())
        if not result.counts.total and run.loaded_all:
            return _without_tests(outcome, side, task)
        return outcome

    def question(self, seen: Outcome, task: Task) -> Hashable | None:
        dropped = plan_for_dropped(seen, task.diff, task.project)
        if not (unplaced(seen) or dropped or _must_account(seen, task)):
            return None
        # A test's earlier name is sought in the edited test files.
        edited = [
            (change.old_path, change.new_path, store.digest(change.new))
            for change in task.diff
            if FileRoles(change.head).belongs_to_tests(change.path)
        ]
        return unplaced(seen), seen.provisional, dropped and dropped.only, tuple(edited)

    def ask_base(self, base: Side, head: Side, seen: Outcome, task: Task) -> Outcome:
        before, after = suite_of(base, task), suite_of(head, task)
        answer = _explain(Baseline(before, task.diff), after, seen)
        run = head_run(head, task).run if _must_account(seen, task) else None
        if run and run.could_start:
            return replace(
                answer, lost=answer.lost + account_for_base(before, after, run, task.diff)
            )
        known = load_collection(after, base.source) if task.use_cache else None
        if plan := plan_for_dropped(seen, task.diff, task.project, known):
            try:
                return replace(
                    answer, lost=(*answer.lost, *dropped_tests(before, plan, seen, task.diff))
                )
            except UnavailableError:
                # Where base cannot be installed, no test passed there.
                return replace(answer, repeatable=False)
        return answer

    def combine(self, shards: Sequence[ShardWork]) -> Outcome:
        return combine_shards(shards)

    def test_of(self, finding: Finding) -> str | None:
        return None if finding.reproduction else finding.symbol


def _explain(base: Baseline, head: Suite, seen: Outcome) -> Outcome:
    """Ask base about head's failures. Some may be due to a selection, and run again in order."""
    asked = unplaced(seen)
    doubtful = base.failing_alone(each for each in asked if each.symbol in seen.provisional)
    if not doubtful:
        return base.explain(asked)
    again = head.run(RunPlan(through=tuple(doubtful), serial=True))
    doubtful.intersection_update(again.seconds)
    real = [observe(each, head.side.source) for each in again.failures if each.test in doubtful]
    answer = base.explain([*(each for each in asked if each.symbol not in doubtful), *real])
    old = {each.symbol for each in answer.observations}
    unsure = {*answer.doubts, *answer.blind_spots}
    judged = (
        replace(each, change=Change.EXISTING if each.symbol in old else Change.INTRODUCED)
        for each in real
        if each.symbol not in unsure
    )
    return replace(answer, excused=tuple(doubtful - unsure), lost=tuple(judged), repeatable=False)


def _must_account(seen: Outcome, task: Task) -> bool:
    """Tell whether each of base's tests must be shown to pass, as for a stranger's change."""
    return task.request.untrusted and seen.status is Status.COMPLETED


def _outcome(suite: Suite, result: HeadRun) -> Outcome:
    run, index, counts = result.run, result.index, result.counts
    sources = [each for each in (run, index) if each and each.version]
    configuration = (sources[0].configuration if sources else None) or ""
    tests = list(filter(None, index.tests if index else run.tests.values() if run else ()))
    skipped = index.skipped if index else run.skipped if run else ()
    is_known = not run or (run.loaded_all and not run.trouble)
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
        provisional=result.provisional,
        test_files=tuple(sorted({test.file for test in tests})) if is_known else None,
        skipped_tests={test.id: test.file for test in tests if test.id in skipped},
        # A run that could not start left no trace of what it lacked.
        repeatable=result.repeatable and not any(o.prevented_run for o in result.observations),
    )


def _without_tests(outcome: Outcome, side: Side, task: Task) -> Outcome:
    """Fail a run that collected nothing, unless neither side has a test file."""
    sources = filter(None, (side.source, task.diff.base))
    if task.id in task.request.checks or any(
        FileRoles(s).test_files(side.project) for s in sources
    ):
        return replace(
            outcome,
            status=Status.FAILED,
            reason=f"{task.id} collected no tests",
            remedy=f"Point `args` under [checks.{task.id}] at them, or disable the check.",
        )
    return replace(outcome, status=Status.NOT_APPLICABLE, summary="no tests", repeatable=False)
