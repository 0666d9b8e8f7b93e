"""The map's commands. Each takes the lock, reads the map, and writes all of it or nothing."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from twinrun.codemap import focus, folder, location, storage
from twinrun.codemap.admission import admit
from twinrun.codemap.audit import audit_instructions
from twinrun.codemap.changes import Changes, changes_since
from twinrun.codemap.evidence import with_ranges_cited
from twinrun.codemap.gaps import find_gaps
from twinrun.codemap.graphify import export_graph, read_graph
from twinrun.codemap.inventory import File, Listing, list_files, take_inventory
from twinrun.codemap.location import WriteMode
from twinrun.codemap.outline import Outline, outline
from twinrun.codemap.pages import render_pages
from twinrun.codemap.plan import ReadingPlan
from twinrun.codemap.reaffirm import Reaffirmation, reaffirm
from twinrun.codemap.records import render_records
from twinrun.codemap.roles import RECONCILER, RoleName
from twinrun.codemap.schema import Response
from twinrun.codemap.state import Accepted, MapState, Stored
from twinrun.codemap.status import MapStatus, Verification, describe, verify
from twinrun.source.git import Repository, Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

_UPDATE = "Run `twinrun map update`, read the files again, and answer the task that it then lists."


@contextlib.contextmanager
def open_map(
    repository: Repository, mode: WriteMode | None = None, *, create: bool = False
) -> Iterator["Map"]:
    """Lock and open the map. Given a mode, read it from wherever it is and write it there."""
    with folder.locked(repository):
        found = location.find_map(repository)
        if not (found or create):
            raise InputError("this repository has no map", "Make one with `twinrun map bootstrap`.")
        target = location.location_for(repository, mode or (found.mode if found else "worktree"))
        yield Map(repository, found or target, target)


class Map:
    def __init__(
        self, repository: Repository, origin: location.Location, target: location.Location
    ) -> None:
        self._repository, self._origin, self._target = repository, origin, target

    def bootstrap(self) -> MapStatus:
        state = self._up_to_date()
        return self._write(state, state.planner.whole())

    def update(self) -> MapStatus:
        state = self._up_to_date()
        return self._write(state, self._replanned(state))

    def focus(self, topic: str, place: str | None) -> MapStatus:
        """Plan the reading of one topic. `place` is the topic as a path, where it can be one."""
        state = self._up_to_date()
        scope = self._scope(state, topic, place)
        name = redact(topic.encode(errors="replace").decode())
        return self._write(state, state.planner.focused(self._replanned(state), name, scope))

    def apply(self, file: Path) -> MapStatus:
        response = _read_response(file)
        self._ignore_new_responses()
        state, stored = self._state_of(self._stored), self._stored
        if response.snapshot != self._listing.snapshot:
            changed = "".join(f": {each}" for each in self._changes.describe()[:1])
            raise InputError(
                f"the response is for another snapshot of the source{changed}", _UPDATE
            )
        planned = (*stored.plan.tasks, *stored.plan.backlog)
        task = next((each for each in planned if each.id == response.task_id), None)
        if task is None or task.snapshot != response.snapshot:
            raise InputError(f"the plan has no task `{response.task_id}` for this source", _UPDATE)
        response = with_ranges_cited(response, self._listing.source)
        if storage.name_of(response) not in stored.responses:
            admit(response, task, state, self._listing.source)
            state = self._with_response(state, response, task.role, task.files)
        return self._write(state, state.planner.answered(stored.plan, task))

    def reaffirm(self, names: Sequence[str], reviewer: str, *, write: bool) -> Reaffirmation:
        state = self._up_to_date() if write else self._with_renames()
        outcome, response = reaffirm(state, names, reviewer)
        if outcome.reaffirmed:
            cited = {each.path for each in response.evidence}
            state = self._with_response(state, response, RECONCILER, cited)
            if write:
                self._write(state, self._replanned(state))
        written = write and bool(outcome.reaffirmed)
        return replace(outcome, written=written, still_in_doubt=tuple(state.claims.troubled))

    def context(self, topic: str, place: str | None, tokens: int) -> Outline:
        """Outline the code around a topic or a path, or with neither, the whole repository."""
        state = self._with_renames()
        scope = self._scope(state, topic, place) if topic.strip() else []
        is_topic = not (place and focus.files_under(state, place))
        return outline(state, scope, topic if is_topic else "", tokens)

    def import_graph(self, file: Path) -> MapStatus:
        context = read_graph(file, self._repository.root, self._listing.blobs)
        state = self._state_of(self._with_renames().stored, context=context)
        return self._write(state, self._replanned(state))

    def export_graph(self) -> dict[str, Any]:
        state = self._with_renames()
        return export_graph(state.files, state.claims)

    def status(self) -> MapStatus:
        state = self._with_renames()
        edits = storage.find_edits(self._files, self._stored.manifest)
        return describe(state, self._origin, find_gaps(state), self._changes, edits)

    def verify(self, *, strict: bool) -> Verification:
        try:
            return verify(self.status(), strict=strict)
        except storage.DamagedMapError as error:
            return Verification(ok=False, problems=(error.message,), remedy=error.remedy)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return folder.read_folder(self._origin)

    @cached_property
    def _stored(self) -> Stored:
        return storage.load(self._files)

    @cached_property
    def _listing(self) -> Listing:
        return list_files(Source.of_working_tree(self._repository))

    @cached_property
    def _inventory(self) -> dict[str, File]:
        return take_inventory(self._listing)

    @cached_property
    def _changes(self) -> Changes:
        mapped = self._stored.blobs
        return changes_since(mapped, self._listing) if mapped else Changes()

    def _scope(self, state: MapState, topic: str, place: str | None) -> list[str]:
        scope = focus.files_under(state, place) if place else []
        if not scope and ("/" in topic or (place and (self._repository.root / place).exists())):
            raise InputError(
                f"no mapped file is at or under {topic}",
                "Name source that Git does not ignore. The map's gaps.md lists what is left out.",
            )
        return scope or focus.files_about(state, self._listing.source, topic)

    def _with_response(
        self, state: MapState, response: Response, role: RoleName, files: Collection[str]
    ) -> MapState:
        name, stored = storage.name_of(response), state.stored
        read = {path: blob for path, blob in self._listing.blobs.items() if path in files}
        history = (*stored.manifest.responses, Accepted(name, response.task_id, role, read))
        return self._state_of(
            stored,
            manifest=replace(stored.manifest, responses=history),
            responses={**stored.responses, name: response},
        )

    def _ignore_new_responses(self) -> None:
        """Leave out new, untracked JSON files, so that saving a response does not outdate it."""
        listing, mapped = self._listing, self._stored.blobs
        blobs = {
            path: blob
            for path, blob in listing.blobs.items()
            if path in mapped or not (path.endswith(".json") and path in listing.source.untracked)
        }
        self._listing = replace(listing, blobs=blobs)

    def _up_to_date(self) -> MapState:
        """Return the map's state after moving its worktree, since HEAD may hold a newer map."""
        if self._target.mode == "worktree":
            location.advance_worktree(self._repository, self._target.checkout)
        return self._with_renames()

    def _with_renames(self) -> MapState:
        """Return the stored map over the present source, with renames followed."""
        manifest, renamed = self._stored.manifest, self._changes.renamed
        read = {path for accepted in manifest.responses for path in accepted.files}
        moves = {old: renamed.get(new, new) for old, new in manifest.moves.items()} | renamed
        kept = {old: new for old, new in sorted(moves.items()) if old in read and old != new}
        return self._state_of(self._stored, manifest=replace(manifest, moves=kept))

    def _state_of(self, stored: Stored, **changes: Any) -> MapState:
        return MapState(self._listing, self._inventory, replace(stored, **changes))

    def _replanned(self, state: MapState) -> ReadingPlan:
        old, changes = state.plan, self._changes
        if old.snapshot == self._listing.snapshot:
            return state.planner.unchanged(old)
        if not (old.snapshot and changes):
            return state.planner.whole()
        unfinished = (changes.renamed.get(p, p) for task in old.pending for p in task.files)
        return state.planner.after_change(old, {*changes.added, *changes.modified, *unfinished})

    def _write(self, state: MapState, plan: ReadingPlan) -> MapStatus:
        manifest = replace(state.stored.manifest, snapshot=self._listing.snapshot)
        state = self._state_of(state.stored, plan=plan, manifest=manifest)
        gaps, audit = find_gaps(state), audit_instructions(self._listing)
        new = render_pages(state, gaps, audit) | render_records(state, gaps, audit)
        if self._target.mode == "worktree" and not (self._target.checkout / ".git").exists():
            location.add_worktree(self._repository, self._target.checkout)
        # Read again: someone may have saved a note while the source was being scanned.
        present = folder.read_folder(self._target)
        old, overwritten = present, {}
        if self._origin != self._target:
            old = storage.without_generated(present) | self._files
            overwritten = {name: data for name, data in present.items() if old.get(name) != data}
        files, displaced = storage.merge(old, self._stored.manifest, new, manifest)
        saved = self._save(overwritten | displaced)
        if files != present:
            folder.replace_folder(self._target, files)
        location.remember(self._repository, self._target)
        status = describe(state, self._target, gaps, self._changes, {})
        return replace(status, edits_saved_in=saved)

    def _save(self, displaced: dict[str, bytes]) -> str | None:
        if not displaced:
            return None
        place = store.repository_data(self._repository.root) / "map-edits"
        place /= store.digest(displaced)[:12]
        for name, data in displaced.items():
            store.publish(place / name, data, durable=True)
        return str(place)


def _read_response(file: Path) -> Response:
    document = userfiles.parse_json(userfiles.read_bytes(file), str(file))
    try:
        response = redact(userfiles.convert(document, Response, str(file)))
        storage.to_lines(response)
    except UnicodeEncodeError:
        raise InputError(f"{file} holds half of a surrogate pair", "Remove that escape.") from None
    return response
