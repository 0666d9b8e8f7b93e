"""The whole map as a value: what is stored of it, and what follows from that and the source."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Literal

from msgspec import Struct, field

from twinrun.codemap.claims import ClaimHistory, Claims
from twinrun.codemap.evidence import content_hash
from twinrun.codemap.graphify import Context
from twinrun.codemap.inventory import File, Listing
from twinrun.codemap.plan import Planner, ReadingPlan, ReadingTask
from twinrun.codemap.roles import RoleName
from twinrun.codemap.schema import Response

# What stands for the task of a response that `map reaffirm` wrote.
REAFFIRMATION = "reaffirmation"


class Accepted(Struct, frozen=True):
    """An archived response, and the files that its task covered, with their blob ids."""

    response: str
    task: str
    role: RoleName
    files: dict[str, str]


class MapManifest(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    snapshot: str = ""
    # In the order of acceptance.
    responses: tuple[Accepted, ...] = ()
    # Where renamed files are now, by each name that they have had.
    moves: dict[str, str] = {}
    # The hash of every generated file, notes aside.
    generated: dict[str, str] = {}


class Stored(Struct, frozen=True):
    """The files that a later run reads. Every other file of the map is derived."""

    manifest: MapManifest = field(default_factory=MapManifest)
    plan: ReadingPlan = field(default_factory=ReadingPlan)
    context: Context = field(default_factory=Context)
    responses: Mapping[str, Response] = {}
    blobs: Mapping[str, str] = {}


class MapState(Struct, frozen=True, dict=True):
    listing: Listing
    files: Mapping[str, File]
    stored: Stored

    @property
    def plan(self) -> ReadingPlan:
        return self.stored.plan

    @property
    def context(self) -> Context:
        return self.stored.context

    @cached_property
    def claims(self) -> Claims:
        history = ClaimHistory()
        for accepted in self.stored.manifest.responses:
            history.add(accepted.response, self.stored.responses[accepted.response])

        @cache
        def hash_of(path: str) -> str | None:
            data = self.listing.source.read(path) if path in self.listing.blobs else None
            return None if data is None else content_hash(data)

        return Claims(history, self.stored.manifest.moves, hash_of)

    @property
    def planner(self) -> Planner:
        moves, blobs = self.stored.manifest.moves, self.listing.blobs
        read = {
            (accepted.role, name)
            for accepted in self.stored.manifest.responses
            for path, blob in accepted.files.items()
            for name in (path, moves.get(path, path))
            if blobs.get(name) == blob
        }
        return Planner(self.files, self.listing.snapshot, read, self.claims)

    def claims_in(self, task: ReadingTask) -> set[str]:
        """Return the claims that a response to the task may restate, supersede or retire."""
        claims, scope = self.claims, set(task.files)
        own = {
            claim.id
            for claim in claims.live
            if claim.id in task.claims
            or scope & claims.files_of(claim.id)
            or self._came_from(task, claim.id)
        }
        return own | {each.id for each in claims.relations if own & {each.source, each.target}}

    def entities_near(self, task: ReadingTask) -> set[str]:
        """Return the entities that a task may name: its own, and those a link or import away."""
        claims, own = self.claims, self.claims_in(task)
        own |= {end for r in claims.relations if r.id in own for end in (r.source, r.target)}
        present = (name for name in task.files if name in self.files)
        imported = {path for name in present for path in self.used_by(name)}
        return {e.id for e in claims.entities if e.id in own or imported & claims.files_of(e.id)}

    def used_by(self, path: str) -> list[str]:
        """Return a file's imports, and those that the imported `__init__` files pass on."""
        direct = self.files[path].imports
        passed_on = (self.files[each].imports for each in direct if each.endswith("/__init__.py"))
        return [*direct, *(each for imports in passed_on for each in imports)]

    def _came_from(self, task: ReadingTask, name: str) -> bool:
        """Return whether a claim without evidence was made by a task on some of these files."""
        if self.claims.history.cited_by(name):
            return False
        origin = self.claims.history.statements[name][0].response
        accepted = next(each for each in self.stored.manifest.responses if each.response == origin)
        return not accepted.files.keys().isdisjoint(task.files)
