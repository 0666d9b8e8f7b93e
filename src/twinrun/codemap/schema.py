"""What an agent may send back for a task. Every object and every list of kinds is closed."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

EntityKind = Literal[
    "system",
    "module",
    "feature",
    "flow",
    "entry-point",
    "setting",
    "data-entity",
    "external-system",
    "test",
    "decision",
]
# Each reads "source KIND target", and the source rests on the target.
RelationKind = Literal[
    "contains",
    "depends-on",
    "calls",
    "implements",
    "exposes",
    "reads",
    "writes",
    "configured-by",
    "tests",
    "decided-by",
    "contradicts",
]
Confidence = Literal["EXTRACTED", "CORROBORATED", "INFERRED", "UNKNOWN"]

# An id becomes a file name. Python's `$` alone would let a line break follow it.
ClaimId = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]*$(?!\n)", max_length=100)]
Title = Annotated[str, Meta(pattern=r"\S", max_length=200)]
Text = Annotated[str, Meta(pattern=r"\S", max_length=4000)]
Line = Annotated[int, Meta(ge=1)]
EvidenceIds = Annotated[
    tuple[Title, ...],
    Meta(max_length=50, description="Each is PATH:START-END, or a citation's id."),
]


class _Closed(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Citation(_Closed, frozen=True, kw_only=True):
    """Exactly as `twinrun map evidence` prints it."""

    id: Title
    path: Text
    start: Line
    end: Line
    excerpt_sha256: Title
    file_sha256: Title


class Detail(_Closed, frozen=True, kw_only=True):
    """A further statement, under the same evidence rule as a summary."""

    text: Text
    confidence: Confidence
    evidence: EvidenceIds


class _Claim(_Closed, frozen=True, kw_only=True):
    id: ClaimId
    summary: Text
    confidence: Confidence
    evidence: EvidenceIds
    details: Annotated[tuple[Detail, ...], Meta(max_length=50)] = ()
    supersedes: tuple[ClaimId, ...] = ()


class Entity(_Claim, frozen=True, kw_only=True):
    """A claim that something exists, and what it does."""

    kind: EntityKind
    title: Title


class Relation(_Claim, frozen=True, kw_only=True):
    """A claim about two entities, read as "source kind target"."""

    kind: RelationKind
    source: ClaimId
    target: ClaimId


Claim = Entity | Relation
AnyClaim = TypeVar("AnyClaim", Entity, Relation)


class Retirement(_Closed, frozen=True, kw_only=True):
    """Withdraws a stale or conflicting claim that has no replacement."""

    id: ClaimId
    reason: Text


class OpenQuestion(_Closed, frozen=True, kw_only=True):
    """What was not read, or could not be settled."""

    summary: Text
    path: Text | None = None


class Review(_Closed, frozen=True, kw_only=True):
    """Someone's own word on whether they checked each claim against the lines that it cites."""

    status: Literal["source-reviewed", "unreviewed"]
    reviewer: Title
    method: Text


class Response(_Closed, frozen=True, kw_only=True):
    """The answer to one task of the map."""

    schema_version: Literal[1]
    task_id: Title
    snapshot: Title
    entities: Annotated[tuple[Entity, ...], Meta(max_length=500)]
    relations: Annotated[tuple[Relation, ...], Meta(max_length=2000)]
    evidence: Annotated[tuple[Citation, ...], Meta(max_length=5000)]
    gaps: Annotated[tuple[OpenQuestion | Text, ...], Meta(max_length=500)]
    review: Review
    retires: tuple[Retirement, ...] = ()


def claims_of(response: Response) -> tuple[Claim, ...]:
    return (*response.entities, *response.relations)


def with_evidence(claim: AnyClaim, renamed: Mapping[str, str]) -> AnyClaim:
    """Return a claim with some of its evidence replaced, in its details too."""

    def swapped(evidence: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(renamed.get(each, each) for each in evidence))

    details = tuple(replace(each, evidence=swapped(each.evidence)) for each in claim.details)
    return replace(claim, evidence=swapped(claim.evidence), details=details)


def evidence_of(claim: Claim) -> tuple[str, ...]:
    """Return the evidence of a claim's summary and of all its details."""
    cited = (*claim.evidence, *(each for detail in claim.details for each in detail.evidence))
    return tuple(dict.fromkeys(cited))
