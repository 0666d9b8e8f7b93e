"""What running the change shows. All of H's code runs in the sandbox, on T's configuration."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from twinrun import review
from twinrun.advise.result import Claim
from twinrun.advise.revisions import Revisions
from twinrun.checks.validation import Suspicion, examine
from twinrun.model.check import Status
from twinrun.model.finding import Confidence, Finding, Reproduction, ValidationState
from twinrun.model.report import Report
from twinrun.model.request import Request, Scope
from twinrun.render import summary
from twinrun.review.execute import guarded
from twinrun.review.projects import Project, open_projects, project_holding
from twinrun.runtime.session import Trust
from twinrun.source.git import Comparison
from twinrun.system import userfiles
from twinrun.system.errors import TwinrunError

_ASKED_FOR = ("accepted", "intended")
_MOST_LEADING = 30
_SUSPICION_FIELDS = ("path", "line", "severity", "message", "test", "script")


def review_change(revisions: Revisions) -> Report | str:
    """Return the findings, the declared command's result and the impact; or why there are none."""
    return _review(revisions, (), _options(revisions))


def search_from(revisions: Revisions, seeds: Sequence[str]) -> Report | str:
    """Run only the behavior search, from a model's seeds."""
    named = {f"seed {number}": text for number, text in enumerate(seeds, 1)}
    return _review(revisions, ("behavior",), replace(_options(revisions), seeds=named))


def _review(revisions: Revisions, checks: tuple[str, ...], options: review.Options) -> Report | str:
    commits = revisions.commits
    request = Request(
        scope=Scope.RANGE,
        base_ref=commits.merge_base,
        head_ref=commits.head,
        checks=checks,
        untrusted=True,
    )
    try:
        return review.run_review(revisions.repository, request, options)
    except TwinrunError as error:
        return f"the review could not run: {error.message}"


def leading(report: Report | str | None) -> tuple[Finding, ...]:
    """Return the findings that lead the advice: the new ones that no test or person asked for."""
    new = summary.new_findings(report) if isinstance(report, Report) else []
    return tuple(each for each in new if summary.kind(each) not in _ASKED_FOR)[:_MOST_LEADING]


class Examiner(Struct, frozen=True):
    projects: list[Project]
    # Why nothing can be run, if so.
    obstacle: str = "no Python project holds the changed files"

    def examine(self, claim: Claim) -> Claim | None:
        """Return the claim with what a run showed, or None if the run disproved it."""
        if not (claim.test or claim.script):
            return claim
        if not self.projects:
            return _inconclusive(claim, self.obstacle)
        fields = {name: value for name in _SUSPICION_FIELDS if (value := getattr(claim, name))}
        try:
            suspicion = userfiles.convert({"path": "."} | fields, Suspicion, "the finding")
        except TwinrunError as error:
            return _inconclusive(claim, error.message)
        project = project_holding(self.projects, suspicion.path)
        outcome = guarded(partial(examine, [suspicion], project.base, project.head))
        if not outcome.observations:
            is_disproved = outcome.status is Status.COMPLETED
            return None if is_disproved else _inconclusive(claim, outcome.reason)
        [finding] = outcome.observations
        proof = finding.reproduction or Reproduction("")
        said = [
            finding.reason,
            proof.before and f"before: {proof.before}",
            proof.after and f"after: {proof.after}",
        ]
        return replace(
            claim,
            validation=finding.validation,
            confidence=finding.confidence,
            change=finding.change,
            detail="\n".join(filter(None, said)) or None,
        )


@contextlib.contextmanager
def open_examiner(revisions: Revisions) -> Iterator[Examiner]:
    options, diff = _options(revisions), revisions.diff
    comparison = Comparison(revisions.merge_base, revisions.head)
    with contextlib.ExitStack() as stack:
        try:
            projects = stack.enter_context(open_projects(comparison, diff, diff, options))
            examiner = Examiner(projects)
        except TwinrunError as error:
            examiner = Examiner([], error.message)
        yield examiner


def _options(revisions: Revisions) -> review.Options:
    trust = Trust(untrusted=True, sandbox_only=True)
    pull = revisions.pull
    context = {"the pull request": f"{pull.title}\n\n{pull.body}"} if pull else {}
    return review.Options(trust=trust, policy=revisions.context, context=context)


def _inconclusive(claim: Claim, reason: str | None) -> Claim:
    return replace(
        claim,
        validation=ValidationState.ATTEMPTED_INCONCLUSIVE,
        confidence=Confidence.RUNTIME_VALIDATION_UNAVAILABLE,
        detail=reason,
    )
