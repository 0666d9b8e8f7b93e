"""Say what a replay watches for a change, which tests it plays, and which edit an event ran."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.replay.player import Watched
from twinrun.checks.behavior.replay.transcripts import Event
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Spot, Target, Targets
from twinrun.checks.tests.callers import KnownCallers
from twinrun.checks.tests.events import Test
from twinrun.source import python as syntax
from twinrun.source.python.nodes import FUNCTIONS
from twinrun.source.routes import route_pattern
from twinrun.system.turns import in_turn

_MOST_TESTS = 60


class Aims:
    def __init__(self, targets: Targets, base: SideFiles, head: SideFiles) -> None:
        self.targets = targets
        self._base, self._head = base, head
        self._paths = {name: path for path, name in (base.modules | head.modules).items()}

    @cached_property
    def data(self) -> dict[str, Unit]:
        """The changed data files, by their last two names."""
        files = (
            u for u in self.targets.units if u.kind is UnitKind.OUTSIDE and u.path.endswith(u.name)
        )
        return {"/".join(unit.path.split("/")[-2:]): unit for unit in files}

    def watched(self, *, on_base: bool) -> Watched:
        """Return the functions that lead to the change, the same on both sides, and its lines."""
        functions: dict[str, set[str]] = defaultdict(set)
        lines: dict[str, set[int]] = defaultdict(set)
        for (path, _), part in self.targets.near.items():
            functions[path].add(part.name)
        for target in self.targets.all:
            if target.unit.kind is UnitKind.FUNCTION:
                functions[target.unit.path].add(target.unit.name)
        for unit in self.targets.units:
            # The unchanged lines show which variations come nearer to the changed ones.
            if unit.kind is UnitKind.FUNCTION and (own := unit.old if on_base else unit.new):
                lines[unit.path].update(row.lines[0] for row in own.rows)
        for path in functions:
            offset = self.targets.number(path, 0)
            signed = (-number if on_base else number for number in self.targets.spots)
            lines[path] |= {n - offset for n in signed if 0 < n - offset < 10**6}
        modules = self._base.modules | self._head.modules
        return {
            modules[p]: (sorted(functions[p]), sorted(lines[p])) for p in functions if p in modules
        }

    def tests(self, known: KnownCallers) -> list[Test]:
        """Return some tests for each change in turn: those that run it, or else any."""
        groups = []
        for unit in self.targets.units:
            places = chain.from_iterable(self.targets.places_around(unit))
            reaching = known.reaching(
                [(unit.path, ""), *places]
                if unit.kind is not UnitKind.FUNCTION
                else [(unit.path, unit.name)]
            )
            is_unplaced = unit.kind is not UnitKind.FUNCTION and not unit.is_added_or_removed_name
            groups.append(_spread(reaching or (known.tests if is_unplaced else [])))
        chosen = dict.fromkeys(in_turn(groups))
        wanted = set(list(chosen)[:_MOST_TESTS])
        return [test for test in known.tests if test in wanted]

    def spots(self, base: Event, head: Event) -> list[Spot]:
        """Return the edits that may have made an event differ, the likeliest first."""
        for old, new in ((base.marks, head.marks), (base.earlier_marks, head.earlier_marks)):
            found = [*self.lines_run(new, 1), *self.lines_run(old, -1)]
            units = {each.target.unit for each in found}
            found += [each for each in self._entered({*old, *new}) if each.target.unit not in units]
            if found:
                return list(dict.fromkeys(found))
        return []

    def distance(self, head: Event) -> int | None:
        """Return how near to a changed line an event came, in lines, if it ran any near one."""
        ran = [mark.partition(":") for mark in head.marks]
        gaps = (
            abs(int(line) - target.line)
            for target in self.targets.all
            for module, _, line in ran
            if target.line and module == target.unit.module and line.isdigit()
        )
        return min(gaps, default=None)

    def may_be_routed(self, event: Event) -> bool:
        """Tell whether a request fits the route in a decorator of the code that changed."""
        method, _, address = event.label.partition(" ")
        return any(
            re.search(route, address.partition("?")[0]) and verb in (method.lower(), "route")
            for verb, route in self._routes
        )

    @cached_property
    def is_all_handlers(self) -> bool:
        """Whether each edit is under a route's decorator, or in a function that uses a request."""
        return all(
            _routes_around(each) or (each.unit.new and "request" in each.unit.new.mentions)
            for each in self.targets.all
        )

    @cached_property
    def _routes(self) -> list[tuple[str, str]]:
        return [route for target in self.targets.all for route in _routes_around(target)]

    def unplaced(self) -> list[Spot]:
        """Return the edits that act without running a line of their own, such as a route's."""
        targets = (t for t in self.targets.unplaced if not t.unit.is_added_or_removed_name)
        return [Spot(target, target.line) for target in targets]

    def lines_run(self, marks: Iterable[str], sign: int) -> Iterator[Spot]:
        for module, _, line in (mark.partition(":") for mark in marks):
            if line.isdigit() and module in self._paths:
                number = self.targets.number(self._paths[module], int(line))
                yield from self.targets.spots.get(sign * number, ())

    def _entered(self, marks: set[str]) -> Iterator[Spot]:
        for target in self.targets.all:
            unit = target.unit
            is_read = any(self.data.get(mark) is unit for mark in marks)
            if is_read or any(
                f"{mark}.".startswith(f"{unit.module}:{unit.name}.") for mark in marks
            ):
                yield Spot(target, target.line)


def _routes_around(target: Target) -> list[tuple[str, str]]:
    """Return each route's decorator around an edit, with a pattern for the end of its path."""
    return [
        (syntax.dotted(call).rpartition(".")[2], f"{route_pattern(path)}$")
        for node in (ast.walk(target.unit.new.node) if target.unit.new else ())
        if isinstance(node, FUNCTIONS) and target.line in syntax.span(node)
        for call in node.decorator_list
        if isinstance(call, ast.Call) and call.args
        if (path := str(getattr(call.args[0], "value", ""))).startswith("/")
    ]


def _spread(tests: list[Test]) -> list[Test]:
    """Return tests with one case of each function first."""
    by_function = defaultdict(list)
    for test in tests:
        by_function[re.sub(r"\[.*", "", test.id)].append(test)
    return list(in_turn(by_function.values()))
