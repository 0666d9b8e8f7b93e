"""Decide which rubrics are asked, which reuse an earlier answer, and which wait."""

import logging
from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.ledger import OverBudgetError
from twinrun.advise.request import AdviceRequest, Mode
from twinrun.advise.result import RubricResult, State, Verdict
from twinrun.advise.rubrics import BLOCKING, RUBRICS, in_order

_log = logging.getLogger(__name__)


class Asker(Protocol):
    def at_a_time(self, rubric: str) -> int: ...

    def ask(self, rubrics: Sequence[str]) -> Sequence[Round | OverBudgetError]: ...

    def by_this_model(self, earlier: Round) -> bool: ...


class RubricSchedule(Struct, frozen=True):
    request: AdviceRequest
    cases: CaseFiles
    # Why the change gives a rubric nothing to judge.
    idle: Mapping[str, str] = {}

    @property
    def selected(self) -> tuple[str, ...]:
        return in_order(self.request.replies or self.request.rubrics or RUBRICS, "the request")

    def plan(self) -> tuple[RubricResult, ...]:
        results = {
            rubric: self._skipped(rubric) or RubricResult(rubric=rubric, state=State.PLANNED)
            for rubric in self.selected
        }
        return self._for_every_rubric(results, self._statuses())

    def run(self, asker: Asker) -> tuple[RubricResult, ...]:
        """Ask the selected rubrics, and return a result for every rubric."""
        before, blockers = self._statuses(), self.cases.blockers()
        results = self._run_each(self.selected, asker)
        if self.request.replies and blockers and not self.cases.blockers():
            wanted = in_order(self.request.rubrics or RUBRICS, "--rubrics")
            results |= self._run_each([each for each in wanted if each not in results], asker)
        return self._for_every_rubric(results, before)

    def _run_each(self, rubrics: Sequence[str], asker: Asker) -> dict[str, RubricResult]:
        known = {rubric: self._without_asking(rubric, asker) for rubric in rubrics}
        results = {rubric: result for rubric, result in known.items() if result}
        waiting = [rubric for rubric in rubrics if rubric not in results]
        # The first goes alone: it fills the provider's cache, or shows that the provider fails.
        is_first = True
        while waiting:
            if stopped := self._stopped(waiting[0], results):
                results[waiting.pop(0)] = stopped
                continue
            batch = waiting[: 1 if is_first else asker.at_a_time(waiting[0])]
            if self._can_be_held(batch[-1]) and batch[0] in BLOCKING:
                batch = [rubric for rubric in batch if rubric in BLOCKING]
            results |= {r: _asked(r, a) for r, a in zip(batch, asker.ask(batch), strict=True)}
            waiting, is_first = waiting[len(batch) :], False
        for result in results.values():
            _log.info("%s: %s %s", result.rubric, result.state, result.reason or "")
        return results

    def _without_asking(self, rubric: str, asker: Asker) -> RubricResult | None:
        current = self.cases.current(rubric)
        if current and asker.by_this_model(current) and not self._is_forced(rubric):
            return RubricResult(rubric=rubric, state=State.CARRIED, judgement=current.judgement)
        return self._skipped(rubric)

    def _skipped(self, rubric: str) -> RubricResult | None:
        request = self.request
        is_named = request.mode is Mode.MANUAL or request.rubrics or rubric in request.replies
        earlier = self.cases.earlier(rubric)
        if is_named or rubric not in self.idle or (earlier and earlier.judgement.findings):
            return None
        return RubricResult(rubric=rubric, state=State.SKIPPED, reason=self.idle[rubric])

    def _stopped(self, rubric: str, results: Mapping[str, RubricResult]) -> RubricResult | None:
        """Return the result of a rubric that has to wait because of an earlier one."""
        for each in filter(None, map(results.get, RUBRICS[: RUBRICS.index(rubric)])):
            if each.state is State.DEFERRED:
                return RubricResult(rubric=rubric, state=State.DEFERRED, reason=each.reason)
            # The details of a change that has to be rethought are not worth paying for.
            blocks = each.judgement and each.judgement.verdict is Verdict.BLOCK
            if blocks and self._can_be_held(rubric):
                return RubricResult(rubric=rubric, state=State.HELD, reason=f"{each.rubric} blocks")
        return None

    def _is_forced(self, rubric: str) -> bool:
        request = self.request
        return request.mode is Mode.MANUAL or bool(request.shadow) or rubric in request.replies

    def _can_be_held(self, rubric: str) -> bool:
        return not (self.request.rubrics or self._is_forced(rubric))

    def _statuses(self) -> dict[str, str | None]:
        return {rubric: self.cases.status(rubric) for rubric in RUBRICS}

    def _for_every_rubric(
        self, results: dict[str, RubricResult], before: dict[str, str | None]
    ) -> tuple[RubricResult, ...]:
        return tuple(
            replace(
                results.get(rubric) or RubricResult(rubric=rubric, state=State.NOT_SELECTED),
                earlier=before[rubric],
            )
            for rubric in RUBRICS
        )


def _asked(rubric: str, answer: Round | OverBudgetError) -> RubricResult:
    if isinstance(answer, OverBudgetError):
        return RubricResult(rubric=rubric, state=State.DEFERRED, reason=str(answer))
    return RubricResult(
        rubric=rubric, state=State.ASKED, judgement=answer.judgement, cost_usd=answer.cost_usd
    )
