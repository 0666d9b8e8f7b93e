"""Decide which rubrics are asked, which reuse an earlier answer, and which wait."""

import logging
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.ledger import OverBudgetError
from twinrun.advise.request import AdviceRequest, Mode
from twinrun.advise.result import RubricResult, State, Verdict
from twinrun.advise.rubrics import RUBRICS, in_order

_log = logging.getLogger(__name__)


class RubricSchedule(Struct, frozen=True):
    request: AdviceRequest
    cases: CaseFiles

    @property
    def selected(self) -> tuple[str, ...]:
        return in_order(self.request.replies or self.request.rubrics or RUBRICS, "the request")

    def plan(self) -> tuple[RubricResult, ...]:
        results = (RubricResult(rubric=rubric, state=State.PLANNED) for rubric in self.selected)
        return self._for_every_rubric(
            {result.rubric: result for result in results}, self._statuses()
        )

    def run(
        self, ask: Callable[[str], Round], by_this_model: Callable[[Round], bool]
    ) -> tuple[RubricResult, ...]:
        """Ask the selected rubrics in order, and return a result for every rubric."""
        before, blockers = self._statuses(), self.cases.blockers()
        results = {
            result.rubric: result for result in self._run_each(self.selected, ask, by_this_model)
        }
        if self.request.replies and blockers and not self.cases.blockers():
            wanted = in_order(self.request.rubrics or RUBRICS, "--rubrics")
            rest = tuple(rubric for rubric in wanted if rubric not in results)
            results |= {
                result.rubric: result for result in self._run_each(rest, ask, by_this_model)
            }
        return self._for_every_rubric(results, before)

    def _run_each(
        self,
        rubrics: tuple[str, ...],
        ask: Callable[[str], Round],
        by_this_model: Callable[[Round], bool],
    ) -> Iterator[RubricResult]:
        request = self.request
        forced = request.mode is Mode.MANUAL or request.shadow is not None
        waiting: tuple[State, str] | None = None
        for rubric in rubrics:
            named = forced or rubric in request.replies
            current = self.cases.current(rubric)
            if current and by_this_model(current) and not named:
                result = RubricResult(
                    rubric=rubric, state=State.CARRIED, judgement=current.judgement
                )
            elif waiting and not (waiting[0] is State.HELD and named):
                result = RubricResult(rubric=rubric, state=waiting[0], reason=waiting[1])
            else:
                result = _ask(rubric, ask)
            _log.info("%s: %s %s", rubric, result.state, result.reason or "")
            yield result
            if result.state is State.DEFERRED:
                waiting = State.DEFERRED, result.reason or ""
            # The details of a change that has to be rethought are not worth paying for.
            blocks = result.judgement and result.judgement.verdict is Verdict.BLOCK
            if blocks and not request.rubrics:
                waiting = waiting or (State.HELD, f"{rubric} blocks")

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


def _ask(rubric: str, ask: Callable[[str], Round]) -> RubricResult:
    try:
        new = ask(rubric)
    except OverBudgetError as error:
        return RubricResult(rubric=rubric, state=State.DEFERRED, reason=str(error))
    return RubricResult(
        rubric=rubric, state=State.ASKED, judgement=new.judgement, cost_usd=new.cost_usd
    )
