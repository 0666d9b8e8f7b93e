"""How much of the change has run, and whether the search still learns anything about it."""

from collections.abc import Container, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.fit import ArgumentTypes, Fit
from twinrun.checks.behavior.outline import FlatStatement
from twinrun.checks.behavior.targets import Target, Targets
from twinrun.checks.behavior.wire import Raised, Run, Step
from twinrun.guest.behavior.observe import VALUE
from twinrun.guest.behavior.tracing import line_of
from twinrun.model.check import Unchecked

# Of one program. A few slow ones say no more about a change than a few quick ones.
_MOST_WORK_COUNTED = 1_500
# Why a function that base does not have is not compared.
NEW = "new"


class ChangeCoverage(NamedTuple):
    """The changed functions and their changed lines, and how much of them ran."""

    # Those that were not compared, each with the cause.
    unreached: dict[Unit, Unchecked]
    lines: int
    lines_run: int


class Progress:
    def __init__(self, targets: Targets, own_targets: Sequence[Target]) -> None:
        # The lines that ran in a statement that ended on both sides, and not in a crash.
        self.compared: set[int] = set()
        # By file and line of head, an error with which a sound call crashed on both sides.
        self._crashes: dict[tuple[str, int], str] = {}
        # The work on programs that ran a changed line, since one last showed something new.
        self.quiet_work = 0
        self._spots, self._own_targets = targets.spots, set(own_targets)
        self._functions = {
            t.unit: None for t in own_targets if t.unit.kind is UnitKind.FUNCTION and t.unit.new
        }
        self._goals = {aim: _goals(aim, targets) for aim in own_targets}
        self._own_lines = {line for aim in own_targets for line in next(targets.approaches(aim))}
        self._features: set[int] = set()

    @property
    def is_covered(self) -> bool:
        """Return whether every changed statement has run, with the block that it governs."""
        return not any(map(self.compared.isdisjoint, chain(*self._goals.values())))

    def keep_to(self, targets: Sequence[Target]) -> None:
        """Ask no more of the other targets."""
        self._goals = {each: self._goals[each] for each in targets}

    def note(self, base: Run, head: Run, lines: set[int], work: int) -> None:
        """Count one program's work, or start the count again if it took a new path."""
        own = {each for each in head.features if line_of(each) in self._own_lines}
        features = own | {~each for each in base.features}
        if not features <= self._features:
            self._features |= features
            self.quiet_work = 0
        elif not base.stopped and not self._spots.keys().isdisjoint(lines):
            self.quiet_work += min(work, _MOST_WORK_COUNTED)

    def note_compared(self, base: Run, head: Run, usage: ArgumentTypes) -> None:
        self.compared.update(head.last_lines)
        pairs = list(zip(base.steps, head.steps, strict=False))
        pairs += [
            (old, head.variables[n]) for n, old in base.variables.items() if n in head.variables
        ]
        for old, new in pairs:
            if not (_crash(old) and (error := _crash(new))):
                self.compared.update(new.lines, (-line for line in old.lines))
            elif usage.fit(base.steps) is Fit.RIGHT:
                self._crashes = dict.fromkeys(error.stack, error.name) | self._crashes

    def reach(self, import_errors: Mapping[str, str]) -> ChangeCoverage:
        spots = [
            (number, spot.target.unit, spot.line)
            for number, some in self._spots.items()
            for spot in some
            if spot.target in self._own_targets and spot.target.unit in self._functions
        ]
        reached = {unit for number, unit, _ in spots if number in self.compared}
        on_head = [each for each in spots if each[0] > 0]
        return ChangeCoverage(
            unreached={
                u: self._unchecked(u, import_errors) for u in self._functions if u not in reached
            },
            lines=len({(unit, line) for _, unit, line in on_head}),
            lines_run=len({(unit, line) for n, unit, line in on_head if n in self.compared}),
        )

    def _unchecked(self, unit: Unit, import_errors: Mapping[str, str]) -> Unchecked:
        lines = unit.new.span if unit.new else ()
        crashes = (self._crashes.get((unit.path, line)) for line in lines)
        if not unit.old:
            return Unchecked(unit.name, NEW)
        if error := import_errors.get(unit.module):
            remedy = f"{unit.module} raises {error}. Set what it needs in [checks.behavior] `env`."
            return Unchecked(unit.name, "no import in the sandbox", remedy)
        if name := next(filter(None, crashes), None):
            return Unchecked(unit.name, f"{name} on both sides")
        return Unchecked(unit.name, "no call reached the change")


def _crash(step: Step) -> Raised | None:
    """Return the error of a statement, or of its iterator, unless the project meant to raise it."""
    *first, last = step.values.values() or [""]
    error = step.values.get(VALUE) if len(first) != 1 or first[0] != "<Iterator>" else last
    return error if isinstance(error, Raised) and not error.deliberate else None


def _goals(aim: Target, targets: Targets) -> list[set[int]]:
    """Return sets of lines, of each of which one must run. An empty set is never met."""
    unit = aim.unit
    if unit.kind is not UnitKind.FUNCTION or not unit.new:
        # No line shows all that a constant, a data file or a removal does.
        return [set()]
    goals = []
    for part, changed, sign in (
        (unit.new, aim.edit.new_lines, 1),
        (unit.old, aim.edit.old_lines, -1),
    ):
        for row in _rows_to_run(part.rows if part else [], changed):
            goals.append({sign * targets.number(unit.path, line) for line in row.lines})
    return goals


def _rows_to_run(rows: Sequence[FlatStatement], changed: Container[int]) -> list[FlatStatement]:
    wanted = []
    for row, following in zip_longest(rows, rows[1:]):
        if row.lines[0] in changed:
            wanted.append(row)
            if following and following.depth > row.depth:
                wanted.append(following)
    return [row for row in wanted if row.runs]
