"""Find the findings of different rubrics that tell of one fault."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from twinrun.advise.result import Claim, RubricResult
from twinrun.model.finding import ValidationState

_NEAR_LINES = 3
# Of the shorter message's words. Folding two faults into one is worse than telling one twice.
_SHARED_WORDS = 0.6


def told_once(results: Sequence[RubricResult]) -> tuple[RubricResult, ...]:
    """Mark each repeat with the rubric that tells it best: proved, then severe, then first."""
    claims = [(r.rubric, c) for r in results if r.judgement for c in r.judgement.findings]
    proved = ValidationState.RUNTIME_CONFIRMED
    claims.sort(key=lambda each: (each[1].validation is not proved, each[1].severity))
    told: list[tuple[str, Claim]] = []
    repeats = {}
    for rubric, claim in claims:
        if first := next((r for r, c in told if r != rubric and _is_same_fault(c, claim)), None):
            repeats[rubric, claim] = first
        else:
            told.append((rubric, claim))

    def marked(result: RubricResult) -> RubricResult:
        if not (judgement := result.judgement):
            return result
        findings = (replace(c, repeats=repeats.get((result.rubric, c))) for c in judgement.findings)
        return replace(result, judgement=replace(judgement, findings=tuple(findings)))

    return tuple(map(marked, results))


def _is_same_fault(one: Claim, other: Claim) -> bool:
    if one.path != other.path or abs((one.line or 0) - (other.line or 0)) > _NEAR_LINES:
        return False
    if (proof := one.test or one.script) and proof == (other.test or other.script):
        return True
    ours, theirs = _words(one.message), _words(other.message)
    return len(ours & theirs) > max(1, _SHARED_WORDS * min(len(ours), len(theirs)))


def _words(message: str) -> set[str]:
    """Return the starts of the longer words, which leaves out most filler and most endings."""
    return {word[:5] for word in re.findall(r"\w{4,}", message.lower())}
