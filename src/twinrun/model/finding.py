"""What a check observed, and the finding that it becomes once the two sides are compared."""

from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    """P0: the project no longer loads. P1: a check fails, or code crashes. P2: worth reading."""

    P0 = "P0"
    P1 = "P1"
    P2 = "P2"


class Change(StrEnum):
    INTRODUCED = "introduced"
    EXISTING = "existing"
    UNKNOWN = "unknown"


class Intent(StrEnum):
    """Whether the author meant a difference. The members are in the order of the report."""

    UNEXPLAINED = "unexplained"
    # Only prose speaks of it.
    ANNOUNCED = "announced"
    # A test that fails on base and passes on head shows this kind of difference.
    INTENDED = "intended"


class Origin(StrEnum):
    PROJECT = "project"
    SUPPLEMENTAL = "supplemental"


class Confidence(StrEnum):
    CONFIRMED = "confirmed"
    CREDIBLE = "credible"
    RUNTIME_VALIDATION_UNAVAILABLE = "runtime-validation-unavailable"
    EXTERNAL_CONTRACT_UNVALIDATED = "external-contract-unvalidated"
    INSUFFICIENT_CONTEXT = "insufficient-context"


class ValidationState(StrEnum):
    REASONED = "reasoned"
    RUNTIME_CONFIRMED = "runtime-confirmed"
    ATTEMPTED_INCONCLUSIVE = "attempted-inconclusive"


class Reproduction(Struct, frozen=True):
    """A script that passes on base and fails on head."""

    script: str
    call: str | None = None
    before: str | None = None
    after: str | None = None
    # False for one that runs a test of the project's, and so must start in the project's folder.
    standalone: bool = True


class Place(Struct, frozen=True):
    path: str
    line: int | None = None
    end_line: int | None = None


class Observation(Struct, frozen=True, kw_only=True):
    """Something that one check saw. `path` is from the repository root, with forward slashes."""

    message: str
    severity: Severity = Severity.P1
    rule: str | None = None
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    column: int | None = None
    symbol: str | None = None
    detail: str | None = None
    confidence: Confidence = Confidence.CREDIBLE
    validation: ValidationState = ValidationState.REASONED
    reproduction: Reproduction | None = None
    # How it fails, free of line numbers, times and places. The message serves by default.
    signature: str | None = None
    # Stands for the signature in the finding's id, which users keep, where the two rules differ.
    id_signature: str | None = None
    # The signature from which earlier releases made its id, where that was another.
    former_signature: str | None = None
    intent: Intent | None = None
    # The names by which prose would speak of it.
    subjects: tuple[str, ...] = ()
    # Something fails that did not, so prose must speak of a failure to announce it.
    is_failure: bool = False
    # It kept something from running, so a check that meets it on both sides is incomplete.
    prevented_run: bool = False
    # Set by a check that has itself compared the sides.
    change: Change | None = None
    reason: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """An observation on head, with its place in the change."""

    id: str
    check: str
    origin: Origin
    rule: str | None = None
    severity: Severity
    change: Change
    intent: Intent | None = None
    confidence: Confidence = Confidence.CREDIBLE
    validation: ValidationState = ValidationState.REASONED
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    column: int | None = None
    symbol: str | None = None
    message: str
    detail: str | None = None
    reason: str | None = None
    reproduction: Reproduction | None = None
    accepted: str | None = None
    project: str = "."
    # Where a pull request's merge was reviewed, and the pull request's own file differs.
    before_merge: Place | None = None

    @property
    def place_in_change(self) -> Place | None:
        """Where to show it in the diff of a pull request."""
        own = Place(self.path, self.line, self.end_line) if self.path else None
        return self.before_merge or own

    @property
    def is_serious(self) -> bool:
        return self.severity is not Severity.P2 and self.accepted is None

    @property
    def blocks(self) -> bool:
        return self.is_serious and self.change is Change.INTRODUCED
