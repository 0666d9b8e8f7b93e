"""Past runs: each arm's results, what they cost, and how two arms compare."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from twinrun.advise import ledger, revisions, storage
from twinrun.advise.request import AdviceRequest, is_arm
from twinrun.advise.result import Advice, Claim, RubricResult, State, Verdict
from twinrun.advise.rubrics import RUBRICS
from twinrun.system.errors import InputError


class Cost(Struct, frozen=True):
    day: str
    repository: str
    arm: str
    provider: str
    model: str
    calls: int
    usd: float
    # The part that is a reservation, for calls that reported no use or never finished.
    estimated_usd: float


class ArmAnswer(Struct, frozen=True):
    verdict: Verdict
    model: str | None
    findings: int
    disproved: int
    cost_usd: float
    # How many of the findings a person has labelled so.
    right: int = 0
    wrong: int = 0


class Grade(Struct, frozen=True, kw_only=True):
    """A person's word on one finding."""

    schema_version: Literal[1] = 1
    id: str
    rubric: str
    message: str
    right: bool
    at: datetime


class AnswerPair(Struct, frozen=True):
    """The latest answers of two arms to one rubric, on the same diff."""

    head: str
    rubric: str
    first: ArmAnswer
    second: ArmAnswer
    same_context: bool


def run_folder(state: Path, arm: str, run: str) -> Path:
    return state / "arms" / arm / "runs" / run


def keep(state: Path, advice: Advice) -> None:
    storage.save(state / "arms" / advice.arm / "results" / f"{advice.run}.json", advice)


def costs(storage_dir: Path) -> list[Cost]:
    groups = defaultdict(list)
    for entry in ledger.entries(storage_dir):
        day = f"{entry.at:%Y-%m-%d}"
        groups[day, entry.repository, entry.arm, entry.provider, entry.model].append(entry)
    return [
        Cost(
            *key,
            calls=len(group),
            usd=round(sum(entry.usd for entry in group), 6),
            estimated_usd=round(sum(e.usd for e in group if e.source == "estimate"), 6),
        )
        for key, group in sorted(groups.items())
    ]


def grade(folder: Path, request: AdviceRequest, name: str, *, right: bool) -> Grade:
    """Record whether a finding of any arm was right. A later word replaces an earlier."""
    state = _state(folder, request)
    for file in sorted(state.glob("arms/*/results/[!.]*.json"), reverse=True):
        for result in storage.load(file, Advice).rubrics:
            for claim in _claims(result):
                if claim.id == name:
                    rubric, words, now = result.rubric, claim.message, storage.now()
                    given = Grade(id=name, rubric=rubric, message=words, right=right, at=now)
                    storage.save(state / "labels" / f"{name}.json", given)
                    return given
    raise InputError(
        f"no advice on this repository has a finding `{name}`",
        "Give the id that stands beside it in the advice.",
    )


def compare(folder: Path, request: AdviceRequest, first: str, second: str) -> list[AnswerPair]:
    state = _state(folder, request)
    grades = (storage.load(file, Grade) for file in state.glob("labels/[!.]*.json"))
    arms, is_right = state / "arms", {each.id: each.right for each in grades}
    ours, theirs = _answers(arms, first), _answers(arms, second)
    changes = dict.fromkeys((head, base) for head, base, _ in ours)
    pairs = []
    for shared in ((*change, rubric) for change in changes for rubric in RUBRICS):
        if shared in ours and shared in theirs:
            (one, mine), (other, yours) = ours[shared], theirs[shared]
            same = one.commits.context == other.commits.context
            answers = _arm_answer(one, mine, is_right), _arm_answer(other, yours, is_right)
            pairs.append(AnswerPair(shared[0], shared[2], *answers, same))
    if not pairs:
        raise InputError(
            f"{first} and {second} have answered no rubric on the same commits",
            "Run both on one change.",
        )
    return pairs


def _answers(arms: Path, arm: str) -> dict[tuple[str, str, str], tuple[Advice, RubricResult]]:
    known = sorted(results.parent.name for results in arms.glob("*/results"))
    if not is_arm(arm) or arm not in known:
        remedy = f"The arms are {', '.join(known)}." if known else "Run one with --shadow LABEL."
        raise InputError(f"this repository has no arm `{arm}`", remedy)
    runs = (storage.load(file, Advice) for file in sorted(arms.glob(f"{arm}/results/[!.]*.json")))
    return {
        (advice.commits.head, advice.commits.merge_base, result.rubric): (advice, result)
        for advice in runs
        for result in advice.rubrics
        if result.state is State.ASKED
    }


def _state(folder: Path, request: AdviceRequest) -> Path:
    key = revisions.repository_key(revisions.find_store(folder, request), request)
    return request.preferences.storage_dir / "repositories" / key


def _claims(result: RubricResult) -> list[Claim]:
    findings = result.judgement.findings if result.judgement else ()
    return [claim.identified(result.rubric) for claim in findings]


def _arm_answer(advice: Advice, result: RubricResult, is_right: dict[str, bool]) -> ArmAnswer:
    judgement = result.judgement
    assert judgement
    grades = [is_right.get(claim.id) for claim in _claims(result)]
    counts = len(grades), judgement.disproved, result.cost_usd
    return ArmAnswer(
        judgement.verdict, advice.model, *counts, grades.count(True), grades.count(False)
    )
