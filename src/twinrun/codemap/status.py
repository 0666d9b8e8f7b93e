"""What a command tells its caller about the map."""

from collections import Counter

from msgspec import Struct

from twinrun.codemap.changes import Changes
from twinrun.codemap.claims import Status
from twinrun.codemap.gaps import MapGap
from twinrun.codemap.location import MAP_FOLDER, Location, WriteMode
from twinrun.codemap.plan import ReadingTask
from twinrun.codemap.records import task_file_name
from twinrun.codemap.state import MapState


class Doubt(Struct, frozen=True):
    id: str
    status: Status
    reason: str


class TaskSummary(Struct, frozen=True, omit_defaults=True):
    id: str
    role: str
    files: int
    task_file: str | None = None


class MapStatus(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    folder: str
    write_mode: WriteMode
    # Whether the map is of the source as it is now, and as it was generated.
    fresh: bool
    # Since the map was last written, before this command.
    changes: Changes
    edits: dict[str, str]
    # Where a write put the edited files that it replaced.
    edits_saved_in: str | None = None
    files: int
    claims: dict[str, int]
    in_doubt: tuple[Doubt, ...]
    focus: str | None
    tasks: tuple[TaskSummary, ...]
    backlog: tuple[TaskSummary, ...]
    gaps: tuple[MapGap, ...]


class Verification(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    ok: bool
    problems: tuple[str, ...] = ()
    in_doubt: tuple[Doubt, ...] = ()
    remedy: str = ""


def verify(status: MapStatus, *, strict: bool) -> Verification:
    problems = [
        *status.changes.describe(),
        *(f"{MAP_FOLDER}/{name} {what}" for name, what in status.edits.items()),
    ]
    if not status.fresh:
        remedy = "Run `twinrun map update`."
        if status.edits:
            remedy += " First move what you wrote between a page's note marks."
        return Verification(
            ok=False,
            problems=tuple(problems or ["the manifest is for other source"]),
            in_doubt=status.in_doubt,
            remedy=remedy,
        )
    if strict and status.in_doubt:
        remedy = "Answer the reconciler tasks that `twinrun map status` lists."
        return Verification(ok=False, in_doubt=status.in_doubt, remedy=remedy)
    return Verification(ok=True, in_doubt=status.in_doubt)


def describe(
    state: MapState, location: Location, gaps: list[MapGap], changes: Changes, edits: dict[str, str]
) -> MapStatus:
    claims, plan = state.claims, state.plan

    def summary(task: ReadingTask) -> TaskSummary:
        file = str(location.folder / task_file_name(task)) if task in plan.tasks else None
        return TaskSummary(task.id, task.role, len(task.files), file)

    return MapStatus(
        folder=str(location.folder),
        write_mode=location.mode,
        fresh=state.stored.manifest.snapshot == state.listing.snapshot and not edits,
        changes=changes,
        edits=edits,
        files=len(state.listing.blobs),
        claims=dict(Counter(map(claims.confidence, claims.live))),
        in_doubt=tuple(Doubt(name, s.status, s.reason) for name, s in claims.troubled.items()),
        focus=plan.focus,
        tasks=tuple(map(summary, plan.pending)),
        backlog=tuple(map(summary, plan.backlog)),
        gaps=tuple(gaps),
    )
