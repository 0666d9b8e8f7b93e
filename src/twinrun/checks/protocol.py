"""What a check is. It declares what it needs, so the engine knows no check by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

from twinrun.model.check import Outcome
from twinrun.model.config import CheckConfig
from twinrun.model.finding import Observation
from twinrun.model.request import Request
from twinrun.runtime.side import Side
from twinrun.source.git import Diff


class Task(Struct, frozen=True, eq=False):
    """One check's part in the review of one project."""

    id: str
    settings: CheckConfig
    request: Request
    # The whole repository's change, with paths from its root.
    diff: Diff
    # The change to look at: this project's, narrowed or widened by PATH arguments.
    focus: Diff
    # On base only: what head saw. A check may do no more than it takes to explain these.
    explain: tuple[Observation, ...] = ()
    # Every check that runs on this project, so that those with common work can share it.
    alongside: frozenset[str] = frozenset()
    use_cache: bool = True
    # Seconds by test id, by which to balance shards.
    durations: Mapping[str, float] = {}
    # On head only: the other side, for a check that must ask it something in the middle of its run.
    base: Side | None = None


class Check:
    """Raise UnavailableError for what is missing; the engine records it with its remedy."""

    default_timeout: ClassVar[float] = 1800
    # Roughly, so that the longest checks can start first.
    usual_seconds: ClassVar[float] = 1

    def timeout(self, task: Task) -> float:
        return task.settings.timeout or self.default_timeout

    def inputs(self, side: Side, task: Task) -> object | None:
        """All that a result depends on for one side, as a storable value. None is never cached.

        The engine adds the check's id and settings, twinrun's version and the shard.
        """
        return None


class SnapshotCheck(Check, ABC):
    """Looks at one side. The engine matches head's result against base's."""

    # Whether a different tool version or configuration makes the sides incomparable.
    is_analyzer: ClassVar[bool] = True

    @abstractmethod
    def run(self, side: Side, task: Task) -> Outcome: ...


class PairCheck(Check, ABC):
    """Looks at both sides. What it observes is introduced, unless it says otherwise."""

    @abstractmethod
    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        """`base` is None under `--scope full`, and for a project that the change adds."""
