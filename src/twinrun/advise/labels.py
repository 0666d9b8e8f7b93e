"""Say, at the top of a result, every way in which it is less than a whole and approved review."""

from collections.abc import Iterator, Sequence

from twinrun.advise.evidence import Evidence
from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Label, RubricResult, State, Verdict


def labels_of(
    request: AdviceRequest, evidence: Evidence, results: Sequence[RubricResult]
) -> dict[Label, str]:
    errored = [r.rubric for r in results if r.judgement and r.judgement.verdict is Verdict.ERROR]
    gaps = (result.judgement.unmeasured for result in results if result.judgement)
    reasons = {
        Label.ERRORED: errored and f"no verdict on {', '.join(errored)}",
        Label.PARTIAL: "; ".join(_omissions(request, results)),
        Label.SHADOW: request.shadow
        and f"the comparison arm {request.shadow}, which leaves the case files alone",
        Label.PROSPECTIVE: evidence.prospective
        and f"the context {evidence.commits.context[:7]} was named by --tooling, "
        "and is not known to be approved",
        Label.MISSING_CONTEXT: evidence.missing
        and f"the context commit lists but lacks {', '.join(evidence.missing)}",
        Label.UNMEASURED: next(filter(None, gaps), None),
    }
    return {label: str(reason) for label, reason in reasons.items() if reason}


def _omissions(request: AdviceRequest, results: Sequence[RubricResult]) -> Iterator[str]:
    selected = [result.rubric for result in results if result.state is not State.NOT_SELECTED]
    if request.replies:
        yield f"the answer to a reply on {', '.join(request.replies)}"
    elif len(selected) < len(results):
        yield f"only {', '.join(selected)}"
    for state, remedy in (
        (State.HELD, "--mode manual asks them anyway"),
        (State.DEFERRED, "the next run takes them up"),
    ):
        if waiting := [result for result in results if result.state is state]:
            yield f"{len(waiting)} of the rubrics {state}, since {waiting[0].reason} ({remedy})"
