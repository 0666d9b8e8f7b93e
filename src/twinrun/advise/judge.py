"""Get one rubric's verdict: ask, read the answer, and test its findings."""

import logging
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise.answer import NoVerdictError, new_marker, read_answer
from twinrun.advise.cases import Round
from twinrun.advise.ledger import OverBudgetError
from twinrun.advise.prompt import Prompt, PromptWriter
from twinrun.advise.providers.protocol import ProviderAnswer
from twinrun.advise.result import Claim, Judgement, Verdict
from twinrun.advise.rubrics import BLOCKING, JUDGES_DIFFERENCES
from twinrun.model.finding import Change, Finding, Severity, ValidationState
from twinrun.render.text import counted
from twinrun.system.redact import redact

_log = logging.getLogger(__name__)

_ATTEMPTS = 2


class RubricJudge(Struct):
    prompts: PromptWriter
    # Takes the rubric and its prompt.
    ask: Callable[[str, Prompt], ProviderAnswer]
    # Checks a claim's place and runs its reproduction. Gives None for one that it disproves.
    examine: Callable[[Claim], Claim | None]
    measured: Sequence[Finding]
    _permanent_failure: str | None = None

    def judge(
        self, rubric: str, earlier: Round | None, reply: str | None, seeded: Sequence[Finding] = ()
    ) -> Judgement:
        """Return the rubric's verdict, or raise OverBudgetError if no call can be paid for."""
        if self._permanent_failure:
            return _error(f"Not asked, since the provider had failed: {self._permanent_failure}")
        problem, disproved = "", 0
        refuted: Sequence[Claim] = ()
        for _ in range(_ATTEMPTS):
            marker = new_marker()
            prompt = self.prompts.write(
                rubric, marker, earlier=earlier, reply=reply, refuted=refuted, seeded=seeded
            )
            try:
                response = self.ask(rubric, prompt)
                answer = _answer(response, marker)
            except OverBudgetError:
                if not problem:
                    raise
                break
            except NoVerdictError as error:
                problem = str(error)
                _log.info("%s: %s", rubric, problem)
                if response.permanent:
                    self._permanent_failure = response.failure
                if response.permanent or response.timed_out:
                    break
                continue
            answer = self._with_known_rulings(rubric, answer, seeded)
            kept = [each.identified(rubric) for each in map(self.examine, answer.findings) if each]
            disproved += len(answer.findings) - len(kept)
            _log.info(
                "%s: the model says %s, and running disproved %d", rubric, answer.verdict, disproved
            )
            if judgement := supported_verdict(rubric, answer, kept):
                return replace(judgement, disproved=disproved)
            # The code under review can make a script pass, so a disproof alone approves nothing.
            problem = "The verdict rested only on findings that running did not bear out."
            refuted = answer.findings
        return replace(_error(problem), disproved=disproved)

    def _with_known_rulings(
        self, rubric: str, answer: Judgement, seeded: Sequence[Finding]
    ) -> Judgement:
        if rubric != JUDGES_DIFFERENCES:
            return replace(answer, rulings=(), seeds=())
        known = {each.id for each in (*self.measured, *seeded)}
        return replace(answer, rulings=tuple(e for e in answer.rulings if e.id in known))


def supported_verdict(rubric: str, answer: Judgement, kept: Sequence[Claim]) -> Judgement | None:
    """Return the verdict that the remaining findings support, or None if none remains."""
    new = [claim for claim in kept if claim.change is not Change.EXISTING]
    serious = any(claim.severity is not Severity.P2 for claim in new)
    verdict, lost = answer.verdict, len(answer.findings) - len(new)
    unintended = any(each.ruling == "unintended" for each in answer.rulings)
    if verdict in (Verdict.BLOCK, Verdict.REQUEST_CHANGES) and lost and not (new or unintended):
        return None
    grounded = [claim for claim in new if _is_grounded(claim)]
    may_block = unintended or any(claim.severity is not Severity.P2 for claim in grounded)
    is_weakened = len(grounded) < len(answer.findings) and not may_block
    if verdict is Verdict.BLOCK and (rubric not in BLOCKING or is_weakened):
        verdict = Verdict.REQUEST_CHANGES
    if verdict is Verdict.APPROVE and (serious or unintended):
        verdict = Verdict.REQUEST_CHANGES
    summary = answer.summary
    if len(kept) < len(answer.findings):  # It may repeat what was disproved.
        summary = (
            f"{counted(len(kept), 'finding')} of {len(answer.findings)} remained after running."
        )
    return replace(answer, verdict=verdict, summary=summary, findings=tuple(kept))


def _is_grounded(claim: Claim) -> bool:
    return not claim.misplaced or claim.validation is ValidationState.RUNTIME_CONFIRMED


def _answer(response: ProviderAnswer, marker: str) -> Judgement:
    if response.failure:
        raise NoVerdictError(f"The provider failed: {response.failure}")
    try:
        return read_answer(response.text, marker)
    except NoVerdictError as error:
        raise NoVerdictError(f"The answer has no verdict: {error}.") from None


def _error(problem: str) -> Judgement:
    return Judgement(verdict=Verdict.ERROR, summary=redact(problem))
