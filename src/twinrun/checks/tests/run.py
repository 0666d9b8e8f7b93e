"""One run of the tests, put together from the records of its processes."""

import re
import signal
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.tests import events
from twinrun.checks.tests.events import Covered, Event, Failed, Test, Traced
from twinrun.model.check import ExecutedOn, Status
from twinrun.system.process import Completed
from twinrun.system.scrub import relative_paths

_NO_TESTS = 5


class Trouble(NamedTuple):
    """Why a run does not account for all of its tests."""

    status: Status
    reason: str
    remedy: str


class Run(Struct):
    runner: str
    command: tuple[str, ...]
    executed_on: ExecutedOn
    completed: Completed
    root: str
    scratch: str
    version: str | None = None
    configuration: str | None = None
    # All that were collected, and the ids of those that were to run.
    tests: dict[str, Test] = {}
    chosen: list[str] = []
    # Whether the plan's selection was dropped.
    widened: bool = False
    # The tests that each process began, in order.
    orders: list[list[str]] = []
    # Of every test that ended.
    seconds: dict[str, float] = {}
    skipped: set[str] = set()
    failures: list[Failed] = []
    # Those that began and never ended.
    cut_short: list[str] = []
    stopped: str | None = None
    finished: bool = False
    coverage: Covered | None = None
    traces: list[Traced] = []
    # How often any process opened each file that could be watched.
    opened: Mapping[str, int] = {}

    @property
    def could_start(self) -> bool:
        return not any(failure.phase == "start" for failure in self.failures)

    @property
    def loaded_all(self) -> bool:
        return not any(failure.phase in ("start", "collect") for failure in self.failures)

    @property
    def failed(self) -> list[str]:
        return list(dict.fromkeys(each.test for each in self.failures if each.test in self.tests))

    @property
    def passed(self) -> set[str]:
        return self.seconds.keys() - self.skipped - set(self.failed)

    @property
    def trouble(self) -> Trouble | None:
        by_hand = (
            f"See why with `twinrun runtime exec -- python -m {self.runner}`. What it needs can go "
            f"in `args` or `env` under [checks.{self.runner}]."
        )
        during = f" in {self.cut_short[0]}" if self.cut_short else ""
        if self.completed.timed_out:
            reason = f"stopped after {self.completed.seconds:.0f} s{during}"
            return Trouble(
                Status.TIMED_OUT, reason, f"Raise `timeout` under [checks.{self.runner}]."
            )
        if not self.could_start:
            return None
        if self.stopped:
            return Trouble(Status.FAILED, f"stopped early{during}: {self.stopped}", by_hand)
        if self.runner == "unittest" and self.completed.ok and not self.version:
            reason = "the project's runner does not stand on unittest's TextTestRunner"
            return Trouble(Status.FAILED, reason, "Give [checks.unittest] a `command`.")
        if self.cut_short or not self.finished:
            return Trouble(Status.FAILED, f"the test process {self._ending}{during}", by_hand)
        if left := [name for name in self.chosen if name not in self.seconds]:
            reason = f"{len(left)} of {len(self.chosen)} tests did not run, first {left[0]}"
            return Trouble(Status.FAILED, reason, by_hand)
        return None

    def failures_of(self, test: str) -> list[Failed]:
        return [failure for failure in self.failures if failure.test == test]

    def add_process(self, recorded: Iterable[Event]) -> None:
        order: list[str] = []
        for event in recorded:
            match event:
                case events.Began():
                    order.append(event.test)
                case events.Repeated():
                    self.failures = [each for each in self.failures if each.test != event.test]
                case events.Ended():
                    self.seconds[event.test] = event.seconds
                    self.skipped.update([event.test] if event.skipped else [])
                case events.Failed():
                    self._fail(event)
                case events.Configured():
                    self.version, self.configuration = event.version, event.file
                case events.Collected():
                    self.tests = {test.id: test for test in event.tests}
                    self.chosen = list(dict.fromkeys(event.tests[i].id for i in event.chosen))
                    self.widened = event.widened
                case events.Stopped():
                    self.stopped = self._without_places(event.reason)
                case events.Finished():
                    self.finished = True
                case events.Covered():
                    self.coverage = event
                case events.Traced():
                    self.traces.append(event)
        self.orders.append(order)
        self.cut_short += [name for name in order[-1:] if name not in self.seconds]

    def conclude(self) -> None:
        """Add the failures that only the way in which the run ended can show."""
        completed, output = self.completed, self.completed.excerpt()
        if completed.timed_out or self.stopped:
            return
        for name in self.cut_short:
            test = self.tests.get(name) or Test(name, "", None)
            message = "the test process died during this test"
            self._fail(Failed(name, "crash", message, output, test.file, test.line))
        if completed.ok or self.cut_short:
            return
        if shortfall := self._coverage_shortfall():
            self._fail(Failed("", "coverage", shortfall))
        if self.failures or (completed.exit_code == _NO_TESTS and not self.chosen):
            return
        if not self.tests and completed.exit_code in (1, 2, 4):
            self._fail(Failed("", "start", self._complaint, output))
        elif self.finished:
            message = f"no test failed, but {self.runner} {self._ending}"
            self._fail(Failed("", "session", message, output))

    @property
    def _ending(self) -> str:
        code = self.completed.exit_code
        if -code in set(signal.Signals):
            return f"was ended by {signal.Signals(-code).name}"
        return f"exited with status {code}"

    @property
    def _complaint(self) -> str:
        lines = [line.strip() for line in self.completed.excerpt(60).splitlines() if line.strip()]
        errors = [
            line for line in lines if re.search(r"error\b", line, re.I) and "usage:" not in line
        ]
        last = (errors or lines or [self._ending])[-1]
        return last.removeprefix("ERROR: ").rpartition(": error: ")[2]

    def _coverage_shortfall(self) -> str | None:
        measured = self.coverage
        if (
            measured
            and measured.threshold
            and measured.total is not None
            and not measured.measurable
        ):
            return coverage_shortfall(measured.total, measured.threshold, measured.precision)
        return None

    def _fail(self, failure: Failed) -> None:
        message, detail = map(self._without_places, (failure.message, failure.detail))
        # With --doctest-modules, pytest collects each test file twice.
        earlier = ((each.test, each.message) for each in self.failures if each.phase == "collect")
        if failure.phase != "collect" or (failure.test, message) not in earlier:
            self.failures.append(replace(failure, message=message, detail=detail))

    def _without_places(self, text: str) -> str:
        """Remove this side's own folders, which must not tell it from the other."""
        return relative_paths(text.replace(self.scratch, "/tmp"), self.root)


def coverage_shortfall(total: float, threshold: float, precision: int) -> str | None:
    """Judge a total as coverage.py does: after rounding, except that 100 means all."""
    if round(total, precision) < threshold or total < threshold == 100:
        return f"coverage is {total:.2f}%, under the project's threshold of {threshold:g}%"
    return None
