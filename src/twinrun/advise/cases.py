"""A case file for each rubric of a change: every round, with its findings."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from twinrun.advise import storage
from twinrun.advise.result import Judgement, Verdict
from twinrun.advise.rubrics import RUBRICS
from twinrun.model.finding import Finding


class Round(Struct, frozen=True, kw_only=True):
    run: str
    at: datetime
    head: str
    # A digest of the context, the diff base, the prompts, the tooling and the dependencies.
    basis: str
    provider: str
    model: str
    # Whether the model was given measurements, and its findings were run.
    checked: bool
    reply: str | None = None
    judgement: Judgement
    cost_usd: float
    # What the model was shown of the review, for a later run that asks nothing.
    measured: tuple[Finding, ...] = ()


class _Case(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    rubric: str
    rounds: tuple[Round, ...] = ()


class CaseFiles:
    """The earlier rounds of each rubric. Without a folder they start empty and are not saved."""

    def __init__(self, folder: Path | None, head: str, basis: str) -> None:
        self._folder = folder
        self._head = head
        self._basis = basis
        self._rounds: dict[str, tuple[Round, ...]] = dict.fromkeys(RUBRICS, ())
        for rubric in RUBRICS:
            if folder and (file := folder / f"{rubric}.json").exists():
                self._rounds[rubric] = storage.load(file, _Case).rounds

    def earlier(self, rubric: str) -> Round | None:
        """Return the last answer, at any head, unless its basis has changed."""
        last = self._last_answer(rubric)
        return last if last and last.basis == self._basis else None

    def current(self, rubric: str) -> Round | None:
        """Return the last answer if it is for this head and basis. Later errors are ignored."""
        last = self.earlier(rubric)
        return last if last and last.head == self._head else None

    def status(self, rubric: str) -> str | None:
        if current := self.current(rubric):
            return current.judgement.verdict.value
        if self.earlier(rubric):
            return "stale"
        return "invalidated" if self._last_answer(rubric) else None

    def blockers(self) -> set[str]:
        """Return the rubrics whose last answer blocks, even if it was for an older head."""
        last = {rubric: self.earlier(rubric) for rubric in RUBRICS}
        return {
            name for name, one in last.items() if one and one.judgement.verdict is Verdict.BLOCK
        }

    def add(self, rubric: str, new: Round) -> None:
        self._rounds[rubric] += (new,)
        if self._folder:
            case = _Case(rubric=rubric, rounds=self._rounds[rubric])
            storage.save(self._folder / f"{rubric}.json", case)

    def _last_answer(self, rubric: str) -> Round | None:
        rounds = reversed(self._rounds[rubric])
        return next((each for each in rounds if each.judgement.verdict is not Verdict.ERROR), None)
