"""What the map does not know. A gap never means that nothing is there."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from twinrun.codemap import paths
from twinrun.codemap.inventory import BINARY
from twinrun.codemap.roles import roles_for
from twinrun.codemap.schema import OpenQuestion
from twinrun.codemap.state import REAFFIRMATION, Accepted, MapState

GapKind = Literal[
    "excluded", "unread", "heuristic", "unassigned", "pending", "deferred", "reported"
]


class MapGap(Struct, frozen=True, omit_defaults=True):
    kind: GapKind
    summary: str
    path: str | None = None
    files: int | None = None


def find_gaps(state: MapState) -> list[MapGap]:
    return [
        *_reported(state),
        MapGap("excluded", "whatever Git ignores was not looked at"),
        *(
            MapGap("excluded", each.reason, each.path, each.files)
            for each in state.listing.left_out
        ),
        *_in_files(state),
        *_in_plan(state),
    ]


def _in_files(state: MapState) -> Iterator[MapGap]:
    grouped = Counter[tuple[GapKind, str, str]]()
    for path, file in state.files.items():
        top = f"{path.partition('/')[0]}/" if paths.folder_of(path) else "./"
        if file.reading.problem == BINARY:
            grouped["unread", BINARY, top] += 1
        elif file.reading.problem:
            yield MapGap("unread", file.reading.problem, path, 1)
        elif file.reading.precision == "heuristic":
            language = file.language or paths.name_of(path)
            grouped["heuristic", f"{language} was searched by pattern, not parsed", top] += 1
        elif file.reading.lines and not roles_for(file):
            grouped["unassigned", "prose, data or test support that no task covers", top] += 1
    yield from (MapGap(*key, count) for key, count in sorted(grouped.items()))
    context = state.context
    if context.dropped_nodes or context.dropped_links:
        dropped = f"{context.dropped_nodes:,} nodes and {context.dropped_links:,} links"
        yield MapGap("unread", f"{dropped} of the imported graph were not kept")


def _in_plan(state: MapState) -> Iterator[MapGap]:
    waiting = Counter[tuple[GapKind, str]]()
    for task in state.plan.pending:
        waiting["pending", f"planned for the {task.role} role, and not yet read"] += len(task.files)
    for task in state.plan.backlog:
        waiting["deferred", f"in the backlog for the {task.role} role"] += len(task.files)
    yield from (MapGap(*key, files=count) for key, count in waiting.items())


def _reported(state: MapState) -> Iterator[MapGap]:
    """Yield the responses' open questions, until the same role reads those files again."""
    history = state.stored.manifest.responses
    seen = set()
    for position, accepted in enumerate(history):
        for given in state.stored.responses[accepted.response].gaps:
            question = given if isinstance(given, OpenQuestion) else OpenQuestion(summary=given)
            about = {question.path} if question.path else accepted.files.keys()
            answered = _read_again(accepted, history[position + 1 :])
            if question not in seen and not (about and about <= answered):
                seen.add(question)
                yield MapGap("reported", question.summary, question.path)


def _read_again(first: Accepted, later: tuple[Accepted, ...]) -> set[str]:
    skipped = (first.task, REAFFIRMATION)
    again = (each for each in later if each.role == first.role and each.task not in skipped)
    return {path for each in again for path in each.files}
