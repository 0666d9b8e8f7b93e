"""The words that the terminal and advisory.md share."""

from collections import Counter

from twinrun.advise.result import Claim, Estimate, Published, RubricResult, Ruling, Spending, State
from twinrun.model.finding import Change, Confidence, ValidationState
from twinrun.render.text import counted

UNCHANGED = (
    "No commit changes anything since the merge base, so no model was asked. "
    "Edits count once they are committed."
)


def outcome(result: RubricResult) -> str:
    return result.judgement.verdict if result.judgement else result.state.replace("-", " ")


def remark(result: RubricResult) -> str:
    if not (judgement := result.judgement):
        return result.reason or (f"case file: {result.earlier}" if result.earlier else "")
    parts = []
    if judgement.findings:
        parts.append(counted(len(judgement.findings), "finding"))
    repeats = Counter(claim.repeats for claim in judgement.findings if claim.repeats)
    parts += (f"{count} told under {rubric}" for rubric, count in repeats.items())
    if judgement.disproved:
        parts.append(f"{judgement.disproved} disproved by running")
    if result.state is State.CARRIED:
        parts.append("from the case file")
    return ", ".join(parts)


def proof_words(claim: Claim) -> list[str]:
    """Return the words that say how well a finding was proved, leaving out defaults."""
    words = [] if claim.validation is ValidationState.REASONED else [claim.validation.value]
    if claim.confidence is not Confidence.CREDIBLE:
        words.append(claim.confidence)
    if claim.misplaced:
        words.append(f"it cites {claim.misplaced}, which does not exist")
    return [*words, "already in base"] if claim.change is Change.EXISTING else words


def ruling(found: Ruling) -> str:
    return ": ".join(filter(None, (f"the model finds it {found.ruling}", found.reason)))


def estimate(found: Estimate) -> str:
    money = (
        "" if found.usd is None else f" With what the model reads, ${found.usd:.2f} is reserved."
    )
    return (
        f"Estimate: {counted(found.calls, 'call')} and {found.prompt_tokens:,} tokens of prompts, "
        f"before measurements. Each starts with the same {found.shared_tokens:,}.{money}"
    )


def published(found: Published) -> str:
    verdicts = ", ".join(f"{rubric} {verdict}" for rubric, verdict in found.verdicts.items())
    notes = [*found.labels, *([] if found.same_basis else ["another context or tooling"])]
    accepted = f"{verdicts} ({', '.join(notes)})" if notes else verdicts
    said = f"refused, since {found.refused}" if found.refused else accepted
    return f"by {found.author or 'a deleted account'}, {said}"


def spending(spent: Spending) -> str:
    run = f"${spent.run_usd:.2f}" + (f" of ${spent.budget_usd:.2f}" if spent.budget_usd else "")
    return f"{run}; today ${spent.today_usd:.2f} of ${spent.daily_cap_usd:.2f}"
