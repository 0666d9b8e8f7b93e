"""Try head's failures again, to tell the real ones from flakes and from effects of selection."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.tests.events import Failed, Test
from twinrun.checks.tests.failures import ORDER_DEPENDENT, observe, signature
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.suite import Suite
from twinrun.model.finding import Change, Observation, Severity

FLAKY = "flaky"


def alone(tests: Iterable[Test]) -> RunPlan:
    """Return a plan for just these tests, with no other run or even collected."""
    files = {test.id: test.file for test in tests}
    return RunPlan(only=tuple(files), files=tuple(sorted(set(files.values()))), serial=True)


def by_test(run: Run) -> dict[str, list[Failed]]:
    failures = defaultdict(list)
    for failure in run.failures:
        failures[failure.test].append(failure)
    return dict(failures)


class Retry(Struct, frozen=True):
    suite: Suite
    first: Run
    # Whether the first run left tests out.
    is_partial: bool = False
    # The signatures with which tests failed, alone too, the last time that they ran.
    failed_before: Mapping[str, tuple[str, ...]] = {}

    def observations(self) -> list[Observation]:
        source, failures = self.suite.side.source, by_test(self.first)
        doubtful = {
            name: failures[name]
            for name in self.first.failed
            if name not in self.first.cut_short
            and self._signatures(failures[name]) != self.failed_before.get(name)
        }
        judged = self._judge(doubtful) if doubtful else {}
        return [
            observation
            for name, own in failures.items()
            for observation in judged.get(name, (observe(each, source) for each in own))
        ]

    def _judge(self, failures: dict[str, list[Failed]]) -> dict[str, list[Observation]]:
        second = self.suite.run(alone(self.first.tests[name] for name in failures))
        again = by_test(second)
        same = [
            n for n in failures if self._signatures(failures[n]) == self._signatures(again.get(n))
        ]
        unsettled = failures.keys() - same
        third, passed_in_order = self._in_order(unsettled)
        passed_alone, judged = second.passed, {}
        for name, first in failures.items():
            if name not in unsettled:
                judged[name] = self._observe(first)
            elif name in passed_in_order and name in passed_alone:
                judged[name] = [_as_flaky(self._observe(first)[0])]
            elif name in passed_in_order and self.is_partial:
                judged[name] = []
            else:
                latest = third.get(name) or again.get(name) or first
                varies = self._signatures(latest) not in map(self._signatures, (first, []))
                is_ordered = name in third and name not in same and not (varies and name in again)
                rule = ORDER_DEPENDENT if is_ordered else None
                judged[name] = self._observe(latest, loose=varies, rule=rule)
        return judged

    def _in_order(self, names: set[str]) -> tuple[dict[str, list[Failed]], set[str]]:
        """Run each after the tests that came before it, those that were left out included."""
        plans = []
        if names and self.is_partial:
            plans.append(RunPlan(through=tuple(names), serial=True))
        elif names:
            for order in self.first.orders:
                last = max((i for i, name in enumerate(order) if name in names), default=None)
                if last is not None:
                    plans.append(RunPlan(only=tuple(order[: last + 1]), serial=True))
        runs = [self.suite.run(plan) for plan in plans]
        failures = {name: own for run in runs for name, own in by_test(run).items()}
        return failures, {name for run in runs for name in run.passed}

    def _signatures(self, failures: list[Failed] | None) -> tuple[str, ...]:
        return tuple(signature(each, self.suite.side.source) for each in failures or ())

    def _observe(
        self, failures: list[Failed], *, loose: bool = False, rule: str | None = None
    ) -> list[Observation]:
        return [observe(each, self.suite.side.source, loose=loose, rule=rule) for each in failures]


def _as_flaky(observation: Observation) -> Observation:
    return replace(
        observation,
        message=f"flaky: it failed once, then passed alone and in order: {observation.message}",
        severity=Severity.P2,
        rule=FLAKY,
        signature=FLAKY,
        id_signature=None,
        prevented_run=False,
        change=Change.UNKNOWN,
        reason="one run of a flaky test on base would prove nothing",
    )
