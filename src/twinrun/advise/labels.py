"""The labels that say how a result falls short of a complete, approved review."""

from collections.abc import Iterator, Sequence

from twinrun.advise.evidence import AdviceEvidence
from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Label, RubricResult, State, Verdict


def labels_of(
    request: AdviceRequest, evidence: AdviceEvidence, results: Sequence[RubricResult]
) -> dict[Label, str]:
    judgements = {result.rubric: result.judgement for result in results if result.judgement}
    labels = {}
    if errored := [name for name, each in judgements.items() if each.verdict is Verdict.ERROR]:
        labels[Label.ERRORED] = f"no verdict on {', '.join(errored)}"
    if omissions := list(_omissions(request, results)):
        labels[Label.PARTIAL] = "; ".join(omissions)
    if request.shadow:
        labels[Label.SHADOW] = (
            f"the comparison arm {request.shadow}, which leaves the case files alone"
        )
    if evidence.prospective:
        labels[Label.PROSPECTIVE] = (
            f"the context {evidence.commits.context[:7]} was named by --tooling, "
            "and is not known to be approved"
        )
    if evidence.missing:
        labels[Label.MISSING_CONTEXT] = (
            f"the context commit lists but lacks {', '.join(evidence.missing)}"
        )
    if reasons := [each.unmeasured for each in judgements.values() if each.unmeasured]:
        labels[Label.UNMEASURED] = reasons[0]
    return labels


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
