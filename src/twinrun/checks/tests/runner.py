"""The project's tests as a check, whichever runner they have."""

from twinrun.checks.protocol import SnapshotCheck, Task
from twinrun.checks.tests.inputs import inputs
from twinrun.checks.tests.runner_outcome import run_tests
from twinrun.checks.tests.suites import suite_of
from twinrun.model.check import Outcome
from twinrun.runtime.side import Side


class TestRunner(SnapshotCheck):
    __test__ = False

    is_analyzer = False
    usual_seconds = 60

    def run(self, side: Side, task: Task) -> Outcome:
        return run_tests(side, task)

    def inputs(self, side: Side, task: Task) -> object | None:
        return inputs(suite_of(side, task)), task.durations
