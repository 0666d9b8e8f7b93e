"""The values that advice is made of. `Advice` is result.json."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.finding import Change, Confidence, Finding, Severity, ValidationState
from twinrun.render.text import location
from twinrun.system import store


class Verdict(StrEnum):
    APPROVE = "approve"
    REQUEST_CHANGES = "request_changes"
    BLOCK = "block"
    ERROR = "error"


class Claim(Struct, frozen=True, kw_only=True):
    """A model's finding. Only a run sets `validation`, `change` and `detail`."""

    # The same for the same words on the same file under one rubric. `--label` takes it.
    id: str = ""
    message: str
    severity: Severity = Severity.P2
    path: str | None = None
    line: int | None = None
    fix: str | None = None
    test: str | None = None
    script: str | None = None
    confidence: Confidence = Confidence.CREDIBLE
    validation: ValidationState = ValidationState.REASONED
    change: Change | None = None
    detail: str | None = None
    # The place that the model gave, where the change has no such file or line.
    misplaced: str | None = None
    # The rubric under which the same fault is told.
    repeats: str | None = None

    def identified(self, rubric: str) -> "Claim":
        return replace(self, id=self.id or store.digest([rubric, self.path, self.message])[:8])

    @property
    def place(self) -> str:
        return location(self.path, self.line)


class Ruling(Struct, frozen=True):
    """The model's word on whether a measured difference is what the author asked for."""

    id: str
    ruling: Literal["intended", "unintended", "unclear"]
    reason: str = ""


class Judgement(Struct, frozen=True, kw_only=True):
    """A rubric's verdict and findings. For an error, the summary says what went wrong."""

    verdict: Verdict
    summary: str = ""
    findings: tuple[Claim, ...] = ()
    # How many findings a run disproved. Their text is kept nowhere.
    disproved: int = 0
    # Why the model was given less than a complete review, if it was.
    unmeasured: str | None = None
    rulings: tuple[Ruling, ...] = ()
    # Programs that the model proposed for the search to start from.
    seeds: tuple[str, ...] = ()


class State(StrEnum):
    ASKED = "asked"
    # The case file's verdict still stood, so no model was asked.
    CARRIED = "carried"
    # The budget or the daily cap had no room.
    DEFERRED = "deferred"
    # An earlier rubric blocked.
    HELD = "held"
    # The change holds nothing of its subject.
    SKIPPED = "skipped"
    PLANNED = "planned"
    NOT_SELECTED = "not-selected"


class RubricResult(Struct, frozen=True, kw_only=True):
    rubric: str
    state: State
    judgement: Judgement | None = None
    reason: str | None = None
    # What the case file held before this run: a verdict that stands, "stale" or "invalidated".
    earlier: str | None = None
    cost_usd: float = 0.0


class Completion(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    ERROR = "error"
    DRY_RUN = "dry-run"
    UNCHANGED = "unchanged"


class Label(StrEnum):
    ERRORED = "errored"
    PARTIAL = "partial"
    SHADOW = "shadow"
    PROSPECTIVE = "prospective"
    MISSING_CONTEXT = "missing-context"
    UNMEASURED = "unmeasured"


class Commits(Struct, frozen=True, forbid_unknown_fields=True):
    # The commit whose configuration and documents count as approved.
    context: str
    head: str
    base: str
    merge_base: str


class Spending(Struct, frozen=True):
    run_usd: float = 0.0
    budget_usd: float = 0.0
    today_usd: float = 0.0
    daily_cap_usd: float = 0.0


class Estimate(Struct, frozen=True):
    """What a run would take, before any measurement and any file that the model reads."""

    calls: int
    prompt_tokens: int
    # The start of each prompt, which is the same in all.
    shared_tokens: int
    # What would be reserved, reading included. None where no price is known.
    usd: float | None


class Published(Struct, frozen=True, kw_only=True):
    """A record found on the pull request. One that was refused has a reason and no verdicts."""

    url: str
    author: str | None
    refused: str | None = None
    verdicts: dict[str, Verdict] = {}
    labels: tuple[Label, ...] = ()
    # Whether it was made with the same context, base, prompts, tooling and dependencies.
    same_basis: bool = False


class Advice(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    completion: Completion
    # Why this is less than a whole, approved review.
    labels: dict[Label, str] = {}
    mode: str
    verdicts: dict[str, Verdict] = {}
    merge_eligible: bool = False
    run: str
    arm: str
    pull_request: int | None = None
    commits: Commits
    provider: str | None = None
    model: str | None = None
    # What running the change showed, but for what its own tests ask for.
    measured: tuple[Finding, ...] = ()
    rubrics: tuple[RubricResult, ...] = ()
    estimate: Estimate | None = None
    # On request, and never stored: under "shared", then by rubric.
    prompts: dict[str, str] = {}
    spending: Spending = Spending()
    output: str
    workspace: str | None = None
    records: tuple[Published, ...] = ()
    # Where the record was posted. Until then it is only a proposal.
    published: str | None = None

    @property
    def rulings(self) -> dict[str, Ruling]:
        judgements = (each.judgement for each in self.rubrics if each.judgement)
        return {ruling.id: ruling for each in judgements for ruling in each.rulings}

    @property
    def exit_code(self) -> int:
        """What was advised makes no difference."""
        deferred = any(result.state is State.DEFERRED for result in self.rubrics)
        return 3 if deferred or Verdict.ERROR in self.verdicts.values() else 0
