"""Ask the model about rubrics, and record each round. The first question starts the review."""

import contextlib
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise import measure, storage
from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.evidence import VerifiedSources
from twinrun.advise.judge import RubricJudge
from twinrun.advise.ledger import Account
from twinrun.advise.prompt import PromptWriter
from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Claim
from twinrun.advise.reviewer import Reviewer
from twinrun.model.report import Report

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

    def ask(self, rubric: str) -> Round:
        judge, reply = self._judge, self.request.replies.get(rubric)
        self.progress(f"asking {self.reviewer.name} about {rubric}")
        judgement = judge.judge(rubric, self.cases.earlier(rubric), reply)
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
        )
        self.cases.add(rubric, new)
        return new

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
        ask = partial(
            self.reviewer.ask, account=self.account, workspace=self.workspace, home=self.home
        )
        paths = revisions.head.tree.keys() | revisions.diff.paths
        return RubricJudge(PromptWriter(self.sources, self.measured), ask, examine, paths)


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
