"""A stranger's change must not pass by deleting, hiding or skipping the tests that it breaks."""

from twinrun.checks.tests.events import Test
from twinrun.checks.tests.old_form import with_tests_of
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.renames import id_on_base, id_on_head
from twinrun.checks.tests.retry import alone
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.suite import Suite
from twinrun.model.finding import Change, Confidence, Observation
from twinrun.source.git import Diff
from twinrun.system.errors import UnavailableError


def account_for_base(base: Suite, head: Suite, run: Run, diff: Diff) -> tuple[Observation, ...]:
    """Observe each test of base that head did not run and whose old form fails on head's code."""
    skipped = [
        id_on_base(name, run.tests[name].file, diff) for name in run.skipped if name in run.tests
    ]
    before = base.run(RunPlan(only=tuple(skipped), serial=True))
    if before.trouble or not before.could_start:
        raise UnavailableError(
            "base's tests could not be collected, so none can be accounted for",
            "Make the tests run on base first; `twinrun runtime exec` shows why they do not.",
        )
    broken = {failure.file for failure in run.failures if failure.phase == "collect"}
    passed = before.passed
    missing = [
        test
        for test in before.tests.values()
        if test.file not in broken
        and (test.id in passed or id_on_head(test.id, test.file, diff) not in run.tests)
    ]
    if not missing:
        return ()
    old = with_tests_of(base.side.source, head, diff).run(alone(missing))
    passed = old.passed
    if not (left := [test for test in missing if test.id not in passed]):
        return ()
    again = base.run(alone(left))
    never_passed = again.skipped | set(again.failed)
    return tuple(_observe(test, old) for test in left if test.id not in never_passed)


def _observe(test: Test, old: Run) -> Observation:
    failure = next(iter(old.failures_of(test.id)), None)
    fate = "fails" if failure else "does not run either"
    return Observation(
        message=f"base runs this test and the change does not; its old form {fate}",
        rule="unaccounted",
        path=test.file,
        symbol=test.id,
        detail=failure.message[:2000] if failure else None,
        confidence=Confidence.CONFIRMED,
        change=Change.UNKNOWN,
        reason="only a maintainer can say whether it was right to drop the test",
    )
