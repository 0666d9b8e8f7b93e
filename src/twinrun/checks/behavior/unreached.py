"""The changed lines that neither the search nor the replay ran."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.targets import Spot, Targets


def unreached_lines(
    targets: Targets, units: Collection[Unit], searched: Iterable[int], replayed: Iterable[Spot]
) -> dict[str, tuple[int, ...]]:
    """Return the lines of head, by file. `searched` are lines as the tracer numbers them."""
    ran = [*replayed, *(spot for n in searched if n > 0 for spot in targets.spots.get(n, ()))]
    reached = {(spot.target.unit.path, spot.line) for spot in ran}
    lines: dict[str, set[int]] = defaultdict(set)
    entered = {spot.target.unit for spot in ran}
    # No seed can compare a new function that no old code calls.
    for unit in (unit for unit in units if unit.old or unit in entered):
        rows = unit.new.rows if unit.new and unit.kind is UnitKind.FUNCTION else ()
        for row in (row for row in rows if row.runs):
            shown = {edit.new_lines.get(row.lines[0]) for edit in unit.edits}
            lines[unit.path] |= {n for n in shown if n and (unit.path, n) not in reached}
    return {path: tuple(sorted(found)) for path, found in sorted(lines.items()) if found}
