"""What a check is. It declares what it needs, so that the engine knows no check by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from typing import ClassVar

from msgspec import Struct

from twinrun.model.check import CheckRecord, Outcome, ShardWork
from twinrun.model.config import CheckConfig
from twinrun.model.finding import Finding, Observation
from twinrun.model.request import Request
from twinrun.model.suspicion import Suspicion
from twinrun.runtime.side import Side
from twinrun.source.git import Diff


class Task(Struct, frozen=True):
    """One check's part in the review of one project."""

    id: str
    settings: CheckConfig
    request: Request
    # The whole repository's change, with paths from its root.
    diff: Diff
    # The change to look at: this project's, narrowed or widened by PATH arguments.
    focus: Diff
    # The project's folder, from the repository root.
    project: str = "."
    # The project as it was, for a check of one side that can save work by asking it early.
    base: Side | None = None
    use_cache: bool = True
    # Seconds by test id, by which to balance shards.
    durations: Mapping[str, float] = {}
    # The caller's suspicions about this project's files.
    suspicions: tuple[Suspicion, ...] = ()
    # The text of each seed that the caller supplied, by its name.
    seeds: Mapping[str, str] = {}
    # The records of the checks that this one declared it runs after, by id.
    earlier: Mapping[str, Future[CheckRecord]] = {}
    # How many processes the review may keep busy, if the user said.
    jobs: int | None = None
    # Takes a check's id and what it has proved so far, to be shown while it goes on.
    show_early: Callable[[str, Sequence[Observation]], None] | None = None

    def __hash__(self) -> int:
        return hash((self.id, self.focus))


class Check:
    """A check raises UnavailableError for what is missing, and the engine records the remedy."""

    default_timeout: ClassVar[float] = 1800
    # Roughly, so that the longest checks can start first.
    usual_seconds: ClassVar[float] = 1
    # Whether its reproductions hold inputs that twinrun made up, which run only in the sandbox.
    generates_inputs: ClassVar[bool] = False
    # Whether the report has a record of it when it completes.
    is_listed: ClassVar[bool] = True
    # Whether it starts beside the checks that it runs after, and waits only for what it needs.
    starts_early: ClassVar[bool] = False

    def timeout(self, task: Task) -> float:
        return task.settings.timeout or self.default_timeout

    def runs_after(self, other: str) -> bool:
        """Tell whether this check waits for another one, and gets its record in `task.earlier`.

        It can wait only for a check that stands above it in the tables.
        """
        return False

    def inputs(self, side: Side, task: Task) -> object | None:
        """Return all that a result depends on for one side, or None if it must not be cached.

        The engine adds the check's id and settings, twinrun's version and the request.
        """
        return None

    def combine(self, shards: Sequence[ShardWork]) -> Outcome:
        """Return what only all the shards together can show, for a check that divides its work."""
        return Outcome()

    def test_of(self, finding: Finding) -> str | None:
        """Return the id of the project's test that shows a finding again, if one does."""
        return None


class SnapshotCheck(Check, ABC):
    """Looks at one side at a time. The engine then asks base about what head showed."""

    # Whether a different tool version or configuration makes the sides incomparable.
    is_analyzer: ClassVar[bool] = True

    @abstractmethod
    def run(self, side: Side, task: Task) -> Outcome:
        """Check one side, with no look at the other."""

    def reads_dependencies(self, side: Side, task: Task) -> bool:
        """Tell whether the versions of the project's dependencies can change what it finds."""
        return True

    def question(self, seen: Outcome, task: Task) -> Hashable | None:
        """Return what base's answer depends on of head's outcome, or None if base need not run."""
        return () if unplaced(seen) else None

    def ask_base(self, base: Side, head: Side, seen: Outcome, task: Task) -> Outcome:
        """Return what base shows of head's observations. By default the whole check runs there."""
        return self.run(base, task)


class PairCheck(Check, ABC):
    """Looks at both sides. What it observes is introduced, unless it says otherwise."""

    @abstractmethod
    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        """Compare the sides. There is no base under `--scope full`, or for a new project."""

    def base_inputs(self, base: Side, task: Task) -> object | None:
        """Return what a result depends on for base, where that is less than for head."""
        return self.inputs(base, task)


def unplaced(seen: Outcome) -> tuple[Observation, ...]:
    """Return the observations that are not yet known to be old or new."""
    return tuple(each for each in seen.observations if each.change is None)
