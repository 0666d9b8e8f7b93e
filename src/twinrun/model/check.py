"""How a check went, apart from what it found."""

from enum import StrEnum

from msgspec import Struct

from twinrun.model.finding import Observation, Origin


class Status(StrEnum):
    COMPLETED = "completed"
    NOT_APPLICABLE = "not_applicable"
    UNAVAILABLE = "unavailable"
    FAILED = "failed"
    TIMED_OUT = "timed_out"

    @property
    def is_conclusive(self) -> bool:
        return self in (Status.COMPLETED, Status.NOT_APPLICABLE)


class ExecutedOn(StrEnum):
    HOST = "host"
    SANDBOX = "sandbox"
    TRUSTED_HOST = "trusted-host"


class Tool(Struct, frozen=True):
    name: str
    version: str | None = None
    # "project" for the project's own copy, "tool" for a tool environment.
    environment: str = "project"
    # False where the newest release was installed, since nothing chose a version.
    pinned: bool = True


class TestCounts(Struct, frozen=True):
    __test__ = False

    selected: int
    total: int


class Unchecked(Struct, frozen=True):
    """Something that a check should have judged and could not, so that it gets no plain tick."""

    # A function, a test or a file.
    name: str
    # A few words, the same for all that share the cause, such as "fails on both sides".
    cause: str
    remedy: str | None = None


class Disproved(Struct, frozen=True):
    """A suspicion whose reproduction ran the suspected line, and passed."""

    path: str
    line: int | None
    message: str


class ShardWork(Struct, frozen=True):
    """What one shard did, so that a merge can prove that the shards add up to the whole."""

    # A digest of every test id, the same on each shard.
    suite: str
    tests: tuple[str, ...] = ()
    coverage_threshold: float | None = None
    coverage_precision: int = 0
    # By file, what coverage.py could measure and what ran: lines ("7") and branches ("7>9").
    measurable: dict[str, tuple[str, ...]] = {}
    covered: dict[str, tuple[str, ...]] = {}


class ValidationOutcome(StrEnum):
    EXECUTED = "executed"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNAVAILABLE = "unavailable"


class Declared(Struct, frozen=True):
    path: str
    line: int | None = None


class ValidationRecord(Struct, frozen=True, kw_only=True):
    """A run of the command that the repository declares. It is evidence, never a verdict."""

    outcome: ValidationOutcome
    command: str | None = None
    source: Declared | None = None
    executed_on: ExecutedOn | None = None
    reason: str | None = None
    remedy: str | None = None
    exit_code: int | None = None
    output: str | None = None
    project: str = "."


class Execution(Struct, frozen=True, kw_only=True):
    status: Status = Status.COMPLETED
    reason: str | None = None
    remedy: str | None = None
    # A few words for the summary line, such as "3 of 4 functions reached".
    summary: str | None = None
    tool: Tool | None = None
    command: tuple[str, ...] = ()
    configuration: tuple[str, ...] = ()
    executed_on: ExecutedOn | None = None
    tests: TestCounts | None = None
    # Why no test was left out, where none was.
    why_all_tests: str | None = None
    shard: ShardWork | None = None
    # Counts of what was explored, so that silence does not read as proof.
    explored: dict[str, int] = {}
    unchecked: tuple[Unchecked, ...] = ()
    # By file, the changed lines of functions that ran in no call that was compared.
    unreached: dict[str, tuple[int, ...]] = {}
    disproved: tuple[Disproved, ...] = ()


class Outcome(Execution, frozen=True, kw_only=True):
    """What a check returns. One that stopped early keeps what it had seen."""

    observations: tuple[Observation, ...] = ()
    # A digest of the rules applied. Where the sides differ, a finding on head alone is unknown.
    rules: str | None = None
    # Files and symbols that this run could not judge, so it proves nothing about them as a base.
    blind_spots: tuple[str, ...] = ()
    # From base only: by symbol, why a failure there is twinrun's doing, and so proves nothing.
    doubts: dict[str, str] = {}
    # The files from which tests were collected, if that is known, and each skipped test's file.
    test_files: tuple[str, ...] | None = None
    skipped_tests: dict[str, str] = {}
    # The symbols that may have failed only for want of a test that a selection left out.
    provisional: tuple[str, ...] = ()
    # From base only: those of them that were judged anew, so that head's observations are void.
    excused: tuple[str, ...] = ()
    # From base only: observations to add, such as of what base has and head has lost.
    lost: tuple[Observation, ...] = ()
    # A run of the repository's declared command, which the report lists apart from the checks.
    validation: ValidationRecord | None = None
    # False when a second run might differ, as after a flaky test or one that used a service.
    repeatable: bool = True
    # True when what the check met makes it required, as contracts do.
    makes_required: bool = False

    @classmethod
    def not_applicable(cls, summary: str, reason: str) -> "Outcome":
        return cls(status=Status.NOT_APPLICABLE, summary=summary, reason=reason)


class CheckRecord(Execution, frozen=True, kw_only=True):
    """One check of one project, in the report."""

    id: str
    project: str = "."
    origin: Origin = Origin.PROJECT
    required: bool = True
    cached: bool = False
    started: float = 0.0
    seconds: float = 0.0

    @property
    def left_tests_out(self) -> bool:
        """Tell whether a selection left some of the tests out. A shard's share is no selection."""
        return bool(self.tests and self.tests.selected < self.tests.total and not self.shard)

    @property
    def leaves_incomplete(self) -> bool:
        return self.required and not self.status.is_conclusive
