"""Programs to start from: what the project's tests and documents do, on either side."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from twinrun import syntax
from twinrun.differential.layout import Layout
from twinrun.differential.program import Program
from twinrun.differential.seeds.examples import docstring_programs, document_programs
from twinrun.differential.seeds.scope import Scopes
from twinrun.differential.seeds.tests import programs_in_tests
from twinrun.differential.targets import Targets
from twinrun.differential.wire import Entry
from twinrun.differential.workers import Worker
from twinrun.redact import redact

# Of each kind of file. The files that name the changed code most come first.
_MOST_BYTES = 900_000
_RECORDER_STEPS = 2_500_000
_RECORDER_SECONDS = 12


def written_seeds(
    base: Layout, head: Layout, targets: Targets, catalog: Sequence[Entry]
) -> list[Program]:
    programs: dict[bytes, list[tuple[str, ...]]] = {}
    sides: list[dict[tuple[str, ...], None]] = []
    for layout in (base, head):
        scopes = Scopes(layout, catalog)
        sides.append({})
        for paths, read in (
            (layout.tests, programs_in_tests),
            (list(layout.modules), docstring_programs),
            (layout.documents, document_programs),
        ):
            for path in likeliest(layout, paths, targets):
                if (data := layout.read(path)) not in programs:
                    programs[data] = []
                    with contextlib.suppress(RecursionError):
                        programs[data] += read(path, scopes)
                sides[-1] |= dict.fromkeys(programs[data])
    old, new = sides
    found = (
        Program(lines, (lines in old) != (lines in new), lines not in old) for lines in old | new
    )
    return list(_without_secrets(found))


def recorded_seeds(
    worker: Worker,
    base: Layout,
    head: Layout,
    targets: Targets,
    pytest_args: Sequence[str],
    timeout: float,
) -> list[Program]:
    """The calls that head's tests make. They run in the sandbox, where there is no secret."""
    if not head.tests:
        return []
    setup = {
        "pytest_args": pytest_args,
        "likely_tests": [head.local(path) for path in likeliest(head, head.tests, targets)],
        "steps": _RECORDER_STEPS,
        "seconds": _RECORDER_SECONDS,
    }
    programs = []
    for line in worker.run_once("record", setup, timeout=timeout).splitlines():
        with contextlib.suppress(msgspec.DecodeError):
            test, lines = msgspec.json.decode(line, type=tuple[str, tuple[str, ...]])
            # A path of this run would mean nothing in a reproduction.
            if not any(place in line.decode() for place in [*worker.places, "'/tmp/"]):
                is_edited = _is_edited(test, base, head)
                programs.append(Program(lines, is_edited, is_new=is_edited))
    return list(_without_secrets(programs))


def likeliest(layout: Layout, paths: Sequence[str], targets: Targets) -> list[str]:
    layout.side.source.prefetch(paths)
    changed = {name.encode() for unit in targets.units for name in unit.symbol.split(".")}
    near = {name.encode() for name in targets.names}

    def relevance(path: str) -> int:
        found = set(re.findall(rb"\w+", layout.read(path)))
        return 3 * len(found & changed) + len(found & near)

    chosen, room = [], _MOST_BYTES
    for path in sorted(paths, key=relevance, reverse=True):
        if (size := len(layout.read(path))) <= room:
            chosen.append(path)
            room -= size
    return chosen


def _is_edited(test: str, base: Layout, head: Layout) -> bool:
    path, _, name = test.partition("[")[0].partition("::")
    old, new = (layout.side.read(path) or b"" for layout in (base, head))
    if old == new:
        return False
    was, now = (syntax.parse(data).definition(name.replace("::", ".")) for data in (old, new))
    return bool(now) and (was and was.fingerprint) != (now and now.fingerprint)


def _without_secrets(programs: Iterable[Program]) -> Iterator[Program]:
    programs = list(programs)
    masked = redact([program.lines for program in programs])
    return (each for each, lines in zip(programs, masked, strict=True) if lines == each.lines)
