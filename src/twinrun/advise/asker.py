"""Ask the model about rubrics, and record each round. The first question starts the review."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise import measure, storage
from twinrun.advise.answer import new_marker
from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.evidence import VerifiedSources
from twinrun.advise.judge import RubricJudge
from twinrun.advise.ledger import Account, OverBudgetError
from twinrun.advise.places import placed
from twinrun.advise.prompt import Prompt, PromptWriter
from twinrun.advise.providers.protocol import ProviderAnswer
from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Claim, Verdict
from twinrun.advise.reviewer import Reviewer
from twinrun.advise.threads import side_by_side
from twinrun.model.finding import Finding
from twinrun.model.report import Report

_JOBS = 4
_NO_CHECKS = "with --no-checks nothing is run, so no finding is tested"


class RubricAsker(Struct, dict=True):
    request: AdviceRequest
    sources: VerifiedSources
    reviewer: Reviewer
    account: Account
    cases: CaseFiles
    workspace: Path
    home: Path
    progress: Callable[[str], None]
    # Holds the snapshots that reproductions run on.
    stack: contextlib.ExitStack
    # The review, or why there is none. None until a rubric is asked.
    measured: Report | str | None = None
    # What each of the rubrics that are being asked may spend.
    _share: float = 0.0

    def at_a_time(self, rubric: str) -> int:
        """Return how many rubrics like this one the money left can pay for at once."""
        most = self.request.preferences.jobs or _JOBS
        estimate = self.reviewer.estimate(self._judge.prompts.write(rubric, new_marker()))
        return max(1, min(most, int(self.account.left() / estimate))) if estimate else most

    def ask(self, rubrics: Sequence[str]) -> list[Round | OverBudgetError]:
        """Ask the rubrics side by side. On an interruption, every call is ended."""
        judge, self._share = self._judge, self.account.left() / len(rubrics)
        self.progress(f"asking {self.reviewer.name} about {', '.join(rubrics)}")
        return side_by_side([partial(self._ask_one, judge, rubric) for rubric in rubrics])

    def _ask_one(self, judge: RubricJudge, rubric: str) -> Round | OverBudgetError:
        reply = self.request.replies.get(rubric)
        try:
            judgement = judge.judge(rubric, self.cases.earlier(rubric), reply)
        except OverBudgetError as error:
            return error
        seeded = self._from_seeds(judgement.seeds, judge.measured)
        if seeded:
            with contextlib.suppress(OverBudgetError):
                again = judge.judge(rubric, self.cases.earlier(rubric), reply, seeded)
                if again.verdict is not Verdict.ERROR:
                    judgement = replace(again, seeds=judgement.seeds)
        new = Round(
            run=self.account.run,
            at=storage.now(),
            head=self.sources.evidence.commits.head,
            basis=self.sources.evidence.basis,
            provider=self.reviewer.name,
            model=self.reviewer.access.model,
            checked=self.request.checks,
            reply=reply,
            judgement=replace(judgement, unmeasured=_why_unmeasured(self.measured)),
            cost_usd=self.account.spent(rubric),
            measured=(*seeded, *judge.measured),
        )
        self.cases.add(rubric, new)
        return new

    def _from_seeds(self, seeds: Sequence[str], known: Sequence[Finding]) -> list[Finding]:
        if not (seeds and self.request.checks):
            return []
        self.progress("searching from the model's seeds in the sandbox")
        found = measure.leading(measure.search_from(self.sources.revisions, seeds))
        return [each for each in found if each.id not in {old.id for old in known}]

    def by_this_model(self, earlier: Round) -> bool:
        same = (earlier.provider, earlier.model) == (self.reviewer.name, self.reviewer.access.model)
        return same and (earlier.checked or not self.request.checks)

    @cached_property
    def _judge(self) -> RubricJudge:
        revisions = self.sources.revisions
        examine: Callable[[Claim], Claim | None] = _as_it_is
        self.measured = _NO_CHECKS
        if self.request.checks:
            self.progress("reviewing the change in the sandbox")
            self.measured = measure.review_change(revisions)
            examine = self.stack.enter_context(measure.open_examiner(revisions)).examine
        one_at_a_time = threading.Lock()

        def checked(claim: Claim) -> Claim | None:
            with one_at_a_time:
                return examine(placed(claim, revisions))

        prompts = PromptWriter(self.sources, self.measured)
        return RubricJudge(prompts, self._call, checked, measure.leading(self.measured))

    def _call(self, rubric: str, prompt: Prompt) -> ProviderAnswer:
        home = self.home / rubric
        return self.reviewer.ask(rubric, prompt, self.account, self.workspace, home, self._share)


def _why_unmeasured(measured: Report | str | None) -> str | None:
    if not isinstance(measured, Report):
        return measured
    causes = [
        *(f"{c.id}: {c.reason or c.status}" for c in measured.checks if c.leaves_incomplete),
        *(gap.message for gap in measured.gaps),
    ]
    return f"the review that the model was given is incomplete ({causes[0]})" if causes else None


def _as_it_is(claim: Claim) -> Claim:
    return claim
