"""advisory.md and record.md, with the model's and the author's text escaped."""

from collections.abc import Iterator

from twinrun.advise import ledger, wording
from twinrun.advise.evidence import AdviceEvidence
from twinrun.advise.record import MARKER, Record
from twinrun.advise.result import Advice, Claim, State
from twinrun.render.json import to_json
from twinrun.render.markdown import finding_text
from twinrun.render.markup import block, code, folded, prose, text

_WHOLE = 20_000
_NO_AUTHORITY = "This is a model's advice. It approves no merge, and changes no review's verdict."


def advisory(advice: Advice, evidence: AdviceEvidence) -> str:
    blocks = [
        f"# Advice on {advice.commits.head[:7]}",
        *(f"> **{label.upper()}:** {prose(why)}" for label, why in advice.labels.items()),
        f"{_NO_AUTHORITY} Reviewer: {text(f'{advice.provider}, {advice.model}')}.",
        *_measured(advice),
        *_verdicts(advice),
        "## What it rests on",
        "\n".join(f"- {line}" for line in _basis(evidence)),
        *(f"Record on the pull request: {text(wording.published(r))}" for r in advice.records),
        f"This run: {wording.spending(advice.spending)}. {ledger.CAVEAT}",
    ]
    return "\n\n".join(blocks) + "\n"


def record(proposed: Record) -> str:
    labels = ", ".join(proposed.labels).upper()
    rows = (f"| {rubric} | {text(verdict)} |" for rubric, verdict in proposed.verdicts.items())
    # Neither can then close the fence or the fold, and the JSON means the same.
    document = to_json(proposed).replace("`", "\\u0060").replace("<", "\\u003c")
    blocks = [
        f"{MARKER}\n### twinrun advice on {proposed.commits.head[:7]}",
        labels and f"> **{labels}**",
        f"{_NO_AUTHORITY} Until an approved publisher posts it, this record is only a proposal.",
        "\n".join(["| rubric | verdict |", "| --- | --- |", *rows]),
        folded("Record", f"```json\n{document}\n```"),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _measured(advice: Advice) -> Iterator[str]:
    if not advice.measured:
        return
    yield "## What running the change showed"
    for finding in advice.measured:
        yield finding_text(finding)
        if ruling := advice.rulings.get(finding.id):
            yield f"Against the stated intent, {prose(wording.ruling(ruling), _WHOLE)}"
    yield "## What the model advises"


def _verdicts(advice: Advice) -> Iterator[str]:
    if not advice.rubrics:
        yield wording.UNCHANGED
        return
    rows = (
        f"| {result.rubric} | {text(wording.outcome(result))} | {text(wording.remark(result))} |"
        for result in advice.rubrics
        if result.state is not State.NOT_SELECTED or result.earlier
    )
    yield "\n".join(["| rubric | verdict | |", "| --- | --- | --- |", *rows])
    for result in advice.rubrics:
        if (judgement := result.judgement) and (judgement.summary or judgement.findings):
            yield f"## {result.rubric}: {text(judgement.verdict)}"
            if judgement.summary:
                yield f"**Summary:** {prose(judgement.summary, _WHOLE)}"
            for claim in judgement.findings:
                yield from () if claim.repeats else _finding(claim)


def _finding(claim: Claim) -> Iterator[str]:
    title = [f"**{claim.severity}** {code(claim.place) if claim.path else ''}".strip()]
    about = [
        *title,
        *map(text, wording.proof_words(claim)),
        *([code(claim.id)] if claim.id else []),
    ]
    lines = [" · ".join(about), prose(claim.message, _WHOLE)]
    if claim.fix:
        lines.append(f"Fix: {prose(claim.fix, _WHOLE)}")
    if claim.test:
        lines.append(f"Test: {code(claim.test)}")
    yield "<br>".join(lines)
    if claim.detail:
        yield block(claim.detail)
    if claim.script:
        yield folded("Reproduction", block(claim.script, longest=_WHOLE))


def _basis(evidence: AdviceEvidence) -> Iterator[str]:
    commits, digests, tooling = evidence.commits, evidence.digests, evidence.tooling
    yield f"Context `{commits.context}`, from {text(evidence.context_origin)}"
    yield f"Head `{commits.head}`"
    yield f"Base `{commits.base}`, merge base `{commits.merge_base}`"
    revision = f", revision `{tooling.revision}`" if tooling.revision else ""
    yield f"Prompts `{digests.prompts[:12]}`, tooling `{digests.tooling[:12]}`{revision}"
    for document in evidence.documents:
        yield f"Approved document {code(document.path)}, SHA-256 `{document.sha256[:12]}`"
    if not evidence.documents:
        yield "No approved document"
    yield from (f"Overlay for {name}: {code(path)}" for name, path in evidence.overlays.items())
    yield from (f"**Missing:** {code(path)}" for path in evidence.missing)
    yield from (f"**Proposed, not approved:** the change to {code(p)}" for p in evidence.proposals)
    yield from (f"The symlink {code(path)} is left out" for path in evidence.left_out)
    for each in evidence.dependencies:
        yield f"Dependency {code(each.name)} at `{each.commit}`, from {code(each.lock)}"
        for link, end in each.symlinks.items():
            yield f"In {code(each.name)}, the symlink {code(link)} ends at {code(end)}"
        yield from (f"In {code(each.name)}, {code(path)} is left out" for path in each.left_out)
    if review := evidence.review:
        yield f"An untrusted review, whose verdict is {review.verdict}; see `evidence.json`"
