"""The project's tests as a check, whichever runner they have."""

from twinrun.checks.protocol import SnapshotCheck, Task
from twinrun.checks.suites import suite_of
from twinrun.model.check import Outcome
from twinrun.runtime.side import Side
from twinrun.testrun.inputs import inputs


class TestRunner(SnapshotCheck):
    __test__ = False

    is_analyzer = False
    usual_seconds = 60

    def run(self, side: Side, task: Task) -> Outcome:
        from twinrun.checks.runner_outcome import run_tests

        return run_tests(side, task)

    def inputs(self, side: Side, task: Task) -> object | None:
        return inputs(suite_of(side, task)), task.durations
