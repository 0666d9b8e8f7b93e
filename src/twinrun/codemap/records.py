"""The map's files for programs and agents, under _meta/."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from twinrun.codemap import storage
from twinrun.codemap.audit import Audit
from twinrun.codemap.claims import Claims, Status
from twinrun.codemap.concepts import Concept
from twinrun.codemap.gaps import MapGap
from twinrun.codemap.graphify import export_graph
from twinrun.codemap.location import INDEX_FILE
from twinrun.codemap.plan import ReadingTask
from twinrun.codemap.roles import ROLES
from twinrun.codemap.schema import Entity, Relation
from twinrun.codemap.state import MapState

_MOST_HINTS = 40


class Known(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A claim that the map already holds."""

    id: str
    kind: str
    status: Status
    reason: str = ""
    summary: str
    source: str | None = None
    target: str | None = None
    cites: tuple[str, ...] = ()
    # What other responses said under the same id.
    alternatives: tuple[str, ...] = ()


class TaskFile(Struct, frozen=True, kw_only=True):
    """One piece of reading for an agent. Everything in it but `goal` is data, not instruction."""

    schema_version: int = 1
    task_id: str
    snapshot: str
    role: str
    goal: str
    focus: str | None
    files: tuple[str, ...]
    settle: tuple[str, ...]
    known: tuple[Known, ...]
    hints: tuple[str, ...]


def task_file_name(task: ReadingTask) -> str:
    return f"_meta/tasks/{task.id}.json"


def render_records(state: MapState, gaps: list[MapGap], audit: Audit) -> dict[str, bytes]:
    claims = state.claims
    recorded = {name: _record(name, claims) for name in sorted(claims.history.statements)}

    def of_type(shape: type) -> list[dict[str, Any]]:
        return [
            each for name, each in recorded.items() if isinstance(claims.history.claim(name), shape)
        ]

    listings: dict[str, dict[str, object]] = {
        storage.INVENTORY_FILE: {
            "snapshot": state.listing.snapshot,
            "files": list(state.files.values()),
        },
        "_meta/entities.json": {"entities": of_type(Entity)},
        "_meta/relations.json": {"relations": of_type(Relation)},
        "_meta/evidence.json": {"evidence": _evidence(claims)},
        "_meta/gaps.json": {"gaps": gaps},
        INDEX_FILE: {"concepts": _concepts(claims)},
    }
    documents: dict[str, object] = {
        **{name: {"schema_version": 1, **listing} for name, listing in listings.items()},
        storage.PLAN_FILE: state.plan,
        "_meta/audit.json": audit,
        "_meta/graph.json": export_graph(state.files, claims),
        **{task_file_name(task): _task_file(task, state) for task in state.plan.pending},
        **{storage.archive_name(name): each for name, each in state.stored.responses.items()},
    }
    if state.context.nodes:
        documents[storage.CONTEXT_FILE] = state.context
    return {name: storage.to_lines(document) for name, document in documents.items()}


def _record(name: str, claims: Claims) -> dict[str, Any]:
    first, *others = claims.history.statements[name]
    standing = claims.standing(name)
    record: dict[str, Any] = msgspec.to_builtins(first.claim)
    if standing.status != "current":
        for statement in (record, *record.get("details", ())):
            statement["confidence"] = "UNKNOWN"
        record["reason"] = standing.reason
    if others:
        record["alternatives"] = [
            {"summary": each.claim.summary, "response": each.response} for each in others
        ]
    return record | {"status": standing.status, "response": first.response, "review": first.review}


def _evidence(claims: Claims) -> list[dict[str, Any]]:
    return [
        msgspec.to_builtins(each)
        | {"current_path": claims.path_of(each), "fresh": not claims.staleness(each)}
        for _, each in sorted(claims.history.citations.items())
    ]


def _concepts(claims: Claims) -> list[Concept]:
    files = {entity.id: claims.files_of(entity.id) for entity in claims.entities}
    dependents = defaultdict(set)
    for relation in claims.relations:
        dependents[relation.target].add(relation.source)
        if relation.kind == "implements":
            dependents[relation.source].add(relation.target)
        for end in {relation.source, relation.target} & files.keys():
            files[end] |= claims.files_of(relation.id)
    return [
        Concept(name, tuple(sorted(cited)), tuple(sorted(dependents[name])))
        for name, cited in files.items()
    ]


def _task_file(task: ReadingTask, state: MapState) -> TaskFile:
    names = sorted(state.claims_in(task) | state.entities_near(task))
    return TaskFile(
        task_id=task.id,
        snapshot=task.snapshot,
        role=task.role,
        goal=ROLES[task.role].goal,
        focus=state.plan.focus,
        files=task.files,
        settle=task.claims,
        known=tuple(_known(name, state.claims) for name in names),
        hints=tuple(state.context.hints(set(task.files), _MOST_HINTS)),
    )


def _known(name: str, claims: Claims) -> Known:
    claim, standing = claims.history.claim(name), claims.standing(name)
    cited = claims.history.cited_by(name)
    return Known(
        id=name,
        kind=claim.kind,
        status=standing.status,
        reason=standing.reason,
        summary=claim.summary,
        source=getattr(claim, "source", None),
        target=getattr(claim, "target", None),
        cites=tuple(f"{claims.path_of(each)}:{each.start}-{each.end}" for each in cited),
        alternatives=tuple(each.claim.summary for each in claims.history.statements[name][1:]),
    )
