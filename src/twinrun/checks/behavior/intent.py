"""Decide which differences the change's own tests ask for.

A difference is intended if a test that fails on base and passes on head needs its cause, and shows
that kind of difference. If a piece of the change can be taken back so that the difference goes
while those tests still pass, no test asked for it.
"""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from twinrun.checks.behavior import reverts
from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.difference import Effect
from twinrun.checks.behavior.reverts import Revert
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.protocol import Task
from twinrun.checks.tests.asking import AskingTest, asked_for_by, asking_tests
from twinrun.checks.tests.retry import alone
from twinrun.checks.tests.suites import suite_of
from twinrun.model.finding import Intent
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.system.errors import UnavailableError

_log = logging.getLogger(__name__)

_MOST_TEST_RUNS = 24
_MOST_TESTS_IN_A_RUN = 200
_SLOW_SECONDS = 0.2
_MOST_SLOW_TESTS = 3
_SECONDS_FOR_A_RUN = 30
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises|except\b|error")


class Kind(NamedTuple):
    """What sort of difference something is."""

    effect: Effect
    # The class of head's error, if it raises one.
    error: str = ""
    # Whether a call from an edited test shows such a difference as it stands.
    is_tested: bool = False
    # Whether its input is like those of the tests that were there before.
    is_plain: bool = True


class Judgement(NamedTuple):
    intent: Intent = Intent.UNEXPLAINED
    reason: str | None = None
    # The piece that causes the difference, where no test needs that piece.
    revert: Revert | None = None
    # Whether a test that asks for the change names the error, though not for such a call.
    is_error_named: bool = False


# Gives the positions of the differences that a revert removes.
Removed = Callable[[Revert], Iterable[int]]
Judge = Callable[[Unit, Sequence[Kind], Removed], list[Judgement]]


class Intents:
    def __init__(
        self, base: Side, head: Side, targets: Targets, task: Task, held: ExitStack
    ) -> None:
        self._base, self._head, self._targets, self._task = base, head, targets, task
        self._held = held
        self._noticed: dict[Revert, Sequence[AskingTest]] = {}

    def judge(self, unit: Unit, kinds: Sequence[Kind], removed: Removed) -> list[Judgement]:
        """Return the intent of each of the differences that one unit causes."""
        tests = self._reaching(unit)
        if tests and len(self._targets.units) > 1 and (revert := reverts.whole(unit)):
            tests = self._noticing(revert, tests)
        if not tests:
            return [Judgement()] * len(kinds)
        found = [_by_kind(kind, tests) for kind in kinds]
        for revert in reverts.pieces(unit) if self._session else ():
            gone = [each for each in removed(revert) if not found[each].revert]
            if gone and not self._noticing(revert, tests, is_one_enough=True):
                for each in gone:
                    found[each] = Judgement(revert=revert)
        return found

    def _reaching(self, unit: Unit) -> Sequence[AskingTest]:
        tests = asking_tests(self._base, self._head, self._task)
        if unit.kind is not UnitKind.FUNCTION or not unit.new:
            return tests
        return [each for each in tests if (unit.path, unit.name) in each.calls]

    def _noticing(
        self, revert: Revert, tests: Sequence[AskingTest], *, is_one_enough: bool = False
    ) -> Sequence[AskingTest]:
        """Return the tests that fail with a revert, or all if that cannot be tried."""
        if revert not in self._noticed:
            if not self._session or len(self._noticed) >= _MOST_TEST_RUNS:
                return tests
            tests = _quickest(tests)
            plan = replace(alone(each.test for each in tests), stop_at_failure=is_one_enough)
            self._session.write({revert.path: revert.text.encode()})
            run = suite_of(self._head, self._task).run_in(
                self._session, plan, timeout=_SECONDS_FOR_A_RUN
            )
            self._session.write({revert.path: self._head.source.read(revert.path) or b""})
            passed = run.passed
            self._noticed[revert] = [each for each in tests if each.test.id not in passed]
            place = f"{revert.path}:{revert.line or 'a whole unit'}"
            _log.info("%d tests notice a revert in %s", len(self._noticed[revert]), place)
        return self._noticed[revert]

    @cached_property
    def _session(self) -> Session | None:
        """A sandbox for head's tests. A partial revert is a mutant, and runs nowhere else."""
        try:
            return self._held.enter_context(
                suite_of(self._head, self._task).session(Work.GENERATED)
            )
        except UnavailableError:
            return None


def signature_of(line: str, kind: str, intent: Intent) -> str:
    """Return the text from which a finding's id is made, so that no other difference has it."""
    return f"{line}\0{kind}" + ("\0intended" if intent is Intent.INTENDED else "")


def _quickest(tests: Sequence[AskingTest]) -> list[AskingTest]:
    """Return the quick tests, and after them a few of the slow ones."""
    slow = [each for each in tests if each.seconds > _SLOW_SECONDS]
    quick = [each for each in tests if each.seconds <= _SLOW_SECONDS]
    return [*quick[:_MOST_TESTS_IN_A_RUN], *slow[:_MOST_SLOW_TESTS]]


def _by_kind(kind: Kind, tests: Sequence[AskingTest]) -> Judgement:
    if kind.effect in (Effect.CRASHES, Effect.HANGS) and kind.is_plain and not kind.is_tested:
        # Tests name common errors for many reasons, so that is no proof that this one is meant.
        is_named = bool(kind.error) and any(kind.error in each.text for each in tests)
        return Judgement(is_error_named=is_named)
    # Any meant change has consequences of every kind for inputs that are odd enough.
    showing = [each for each in tests if kind.is_tested or not kind.is_plain or _shows(each, kind)]
    return Judgement(Intent.INTENDED, asked_for_by(showing)) if showing else Judgement()


def _shows(test: AskingTest, kind: Kind) -> bool:
    """Tell whether a test shows a kind of difference."""
    match kind.effect:
        case Effect.REJECTS:
            return bool(_EXPECTS_AN_ERROR.search(test.text))
        case Effect.WARNS:
            return "warn" in test.text.lower()
    return True
