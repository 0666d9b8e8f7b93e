"""What the search aims at: the lines that show a change at work, and the code that leads there."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from twinrun.checks.behavior.changes import Edit, Unit, UnitKind
from twinrun.checks.behavior.outline import Part, comparisons, literals, parts
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.guest.behavior.tracing import FILE_STRIDE
from twinrun.source import python as syntax

# A name that more functions than this use says little about which of them lead to the change.
_MOST_CALLERS = 12
_MOST_READERS = 60
_MOST_TRACED = 40

# A file, and the line on which the function starts.
Function = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Target:
    """One edit, with the hints that its surroundings give."""

    unit: Unit
    edit: Edit
    literals: tuple[Any, ...]
    words: frozenset[str]

    @property
    def line(self) -> int | None:
        if self.edit.new_lines:
            return min(self.edit.new_lines.values())
        file, old = self.unit.file, self.edit.old_lines
        hunks = (
            (hunk for hunk in file.hunks if hunk.old.stop > old[0]) if file and old else iter(())
        )
        return next((max(1, hunk.new.start) for hunk in hunks), None)


class Spot(NamedTuple):
    """The edit that a traced line stands for, and the changed line to show for it."""

    target: Target
    line: int | None

    @property
    def in_head(self) -> tuple[int | None, str]:
        """The line, if head has it, and the text from which a finding's id is made."""
        unit, line = self.target.unit, self.line
        text = unit.file.new.splitlines()[line - 1 : line] if unit.file and line else []
        words = b"".join(text).decode(errors="replace").split()
        return line if text else None, " ".join(words) or unit.name


class Targets:
    """The edits of a change, with the lines to trace for each.

    A line of head is a positive number, as the tracer counts, and one of base is its negative.
    """

    def __init__(self, units: Sequence[Unit], base: SideFiles, head: SideFiles) -> None:
        self.units = units
        self.all: list[Target] = []
        self.spots: dict[int, list[Spot]] = defaultdict(list)
        # The functions that are changed, read something changed, or call one of those.
        self.near: dict[Function, Part] = {}
        self._base, self._head = base, head
        self._parts: dict[str, list[Part]] = {}
        self._indexes: dict[str, int] = {}
        self._homes: dict[Unit, list[Function]] = defaultdict(list)
        self._callers: dict[Function, list[Function]] = defaultdict(list)
        self._rings: dict[Unit, list[list[Function]]] = {}
        self._compared: list[tuple[int, str]] = []
        for unit in units:
            self._add(unit)
        callers = list(self.near)
        for _ in range(3):
            callers = list(self._add_callers(callers))

    def number(self, path: str, line: int) -> int:
        return self._indexes.setdefault(path, len(self._indexes)) * FILE_STRIDE + line

    @cached_property
    def unplaced(self) -> list[Target]:
        """Return the edits that may act without running any line of their own."""
        return [t for t in self.all if t.unit.kind is not UnitKind.FUNCTION or not t.unit.new]

    @cached_property
    def lines_in_code(self) -> frozenset[int]:
        """Return the lines that are in a changed function, and do not only read a changed name."""
        return frozenset(
            line
            for line, spots in self.spots.items()
            if any(spot.target.unit.new and spot.target.unit.new.is_function for spot in spots)
        )

    @cached_property
    def guarded_lines(self) -> frozenset[int]:
        """Return the changed lines of base that run only for some inputs, as under a guard."""
        return frozenset(
            -self.number(unit.path, row.lines[0])
            for unit in self.units
            for row in (unit.old.rows if unit.old else ())
            if row.depth > 1 and any(row.lines[0] in edit.old_lines for edit in unit.edits)
        )

    def spot_at(self, unit: Unit, line: int) -> Spot:
        """Return the edit of a unit that is nearest to a line of head."""
        own = (target for target in self.all if target.unit is unit)
        return Spot(min(own, key=lambda each: abs((each.line or 0) - line)), line)

    @cached_property
    def names(self) -> frozenset[str]:
        """Return the words by which tests and documents would refer to the changed code."""
        qualified = [unit.name for unit in self.units] + [part.name for part in self.near.values()]
        return frozenset(w for name in qualified for w in name.split(".") if w[:2] != "__") - {""}

    def approaches(self, target: Target) -> Iterator[list[int]]:
        """Yield the lines of the target's own function, then those of its callers, and so on."""
        for ring in self._around(target.unit):
            yield [self.number(key[0], line) for key in ring for line in self.near[key].span]

    def lines_of(self, unit: Unit) -> set[int]:
        """Return the lines, on both sides, of a changed function or of a changed name's readers."""
        old = unit.old.span if unit.old and unit.kind is UnitKind.FUNCTION else ()
        new = (self.number(key[0], n) for key in self._homes[unit] for n in self.near[key].span)
        return {*new, *(-self.number(unit.path, line) for line in old)}

    def places_around(self, unit: Unit) -> Iterator[list[tuple[str, str]]]:
        """Yield the file and name of a changed function, then those of its callers, and so on."""
        yield [(unit.path, unit.name)]
        for ring in self._around(unit)[1:]:
            yield [(key[0], self.near[key].name) for key in ring]

    def callers(self, target: Target) -> Iterator[set[str]]:
        """Yield the name of the target's function, then those of its callers, and so on."""
        unit = target.unit
        own, *outer = ({self.near[key].name for key in ring} for ring in self._around(unit))
        is_heading = unit.kind is UnitKind.STATEMENT
        yield own | {unit.name.partition(".")[0] if is_heading else unit.name}
        yield from outer
        yield {unit.name.partition(".")[0]}

    def for_head(self) -> dict[str, Any]:
        homes = {key for keys in self._homes.values() for key in keys}
        # Following every caller line by line would halve the calls that a large change gets.
        traced = homes if len(self.near) > _MOST_TRACED else self.near.keys()
        spans = [
            (key[0], key[0], part.span if key in traced else range(0))
            for key, part in self.near.items()
        ]
        entries = [self.number(*key) for key in self.near if key not in traced]
        return self._setup(self._head, spans) | {"comparisons": self._compared, "entries": entries}

    def for_base(self) -> dict[str, Any]:
        spans = [
            (unit.file.old_path or "", unit.path, unit.old.span)
            for unit in self.units
            if unit.file and unit.old and unit.kind is UnitKind.FUNCTION
        ]
        compared = [
            (self.number(unit.path, line), pair)
            for unit in self.units
            if unit.old and unit.kind is UnitKind.FUNCTION
            for line, pair in comparisons(unit.old.rows)
            if any(line in edit.old_lines for edit in unit.edits)
        ]
        return self._setup(self._base, spans) | {"comparisons": compared, "entries": []}

    def _setup(self, files: SideFiles, spans: list[tuple[str, str, range]]) -> dict[str, Any]:
        watch: dict[str, Any] = {}
        for path, head_path, span in spans:
            index = self.number(head_path, 0) // FILE_STRIDE
            file = watch.setdefault(path, {"index": index, "spans": []})
            file["spans"].append((span.start, span.stop - 1))
        changed = [unit.path for unit in self.units if unit.path in files.modules]
        names = {files.modules.get(path) for path in [*changed, *(p for p, _ in self.near)]}
        if any(unit.kind is UnitKind.OUTSIDE for unit in self.units):
            names.update(list(files.modules.values())[:200])
        return {
            "roots": files.roots,
            "modules": {name: (p, files.from_root(p)) for p, name in files.modules.items()},
            "changed": sorted(set(changed)),
            "load": sorted(filter(None, names)),
            "watch": watch,
        }

    def _add(self, unit: Unit) -> None:
        runs = unit.kind is UnitKind.FUNCTION and unit.new
        readers = (
            []
            if runs or unit.is_added_or_removed_name
            else list(self._readers(unit))[:_MOST_READERS]
        )
        own = [part for part in (unit.old, unit.new) if part]
        context = own + [part for _, part, _ in readers[:5]]
        around = literals(row for part in context for row in part.rows)
        if runs and unit.new:
            around += self._constants(unit.path, unit.new)
            self._homes[unit].append(self._watch(unit.path, unit.new, compare=True))
        self._homes[unit] += [self._watch(path, part, compare=True) for path, part, _ in readers]
        for edit in unit.edits:
            hints = edit.words | {each for each in edit.literals if isinstance(each, str)}
            target = Target(unit, edit, edit.literals * 3 + around, hints)
            self.all.append(target)
            if unit.kind is UnitKind.FUNCTION:
                for line, shown in edit.new_lines.items():
                    self.spots[self.number(unit.path, line)].append(Spot(target, shown))
                for line in edit.old_lines:
                    self.spots[-self.number(unit.path, line)].append(Spot(target, target.line))
            for path, _, lines in readers if unit.kind is not UnitKind.FUNCTION else ():
                for line in lines:
                    self.spots[self.number(path, line)].append(Spot(target, target.line))

    def _watch(self, path: str, part: Part, *, compare: bool) -> Function:
        key = (path, part.span.start)
        if key not in self.near:
            self.near[key] = part
            pairs = comparisons(part.rows) if compare else ()
            self._compared += [(self.number(path, line), pair) for line, pair in pairs]
        return key

    def _constants(self, path: str, function: Part) -> tuple[Any, ...]:
        """Return the literals of the constants and short helpers that a function uses."""
        used = [
            part
            for each in self._head.modules
            if each == path or len(self._head.modules) < 30
            for part in self._parts_of(each)
            if part.name in function.mentions
            or (each == path and function.mentions.keys() & part.binds and not part.is_function)
        ]
        return literals(row for part in used if len(part.rows) < 12 for row in part.rows)[:80]

    def _readers(self, unit: Unit) -> Iterator[tuple[str, Part, list[int]]]:
        part = unit.new or unit.old
        names = list(part.binds) if part else self._imported_from(unit.name)
        is_local = bool(part and part.is_import)
        for name in names:
            for path, user in self._users(name, [unit.path] if is_local else self._head.modules):
                if user.is_function:
                    yield path, user, user.mentions[name]
                elif len(names) < 20:
                    names += [each for each in user.binds if each not in names]

    def _imported_from(self, distribution: str) -> list[str]:
        """Return the names imported from what looks like a distribution's package."""
        stems = {distribution.replace("-", "_"), *distribution.split("-")}
        stems |= {stem.removeprefix("py") for stem in stems}
        pattern = re.compile(rf"(?:import|from) +(?:{'|'.join(map(re.escape, stems))})\b".encode())
        files = (self._head.read(path) for path in self._head.modules)
        imports = (i for data in files if pattern.search(data) for i in syntax.parse(data).imports)
        return sorted({each.binds for each in imports if each.module.partition(".")[0] in stems})

    def _add_callers(self, functions: Iterable[Function]) -> Iterator[Function]:
        for function in functions:
            owner, _, name = self.near[function].name.rpartition(".")
            users = [] if name.startswith("__") and owner else self._functions_using(name)
            if owner and all(user.name.startswith(f"{owner}.") for _, user in users):
                # Python or a base class calls it, so whatever makes such an object leads here.
                users += self._functions_using(owner.rpartition(".")[2])[: _MOST_CALLERS // 2]
            for path, user in users if len(users) <= _MOST_CALLERS else ():
                key = (path, user.span.start)
                if key not in self.near and len(self.near) < 600:
                    yield self._watch(path, user, compare=False)
                if key in self.near:
                    self._callers[function].append(key)

    def _functions_using(self, name: str) -> list[tuple[str, Part]]:
        return [pair for pair in self._users(name, self._head.modules) if pair[1].is_function]

    def _around(self, unit: Unit) -> list[list[Function]]:
        if unit not in self._rings:
            rings = self._rings[unit] = [self._homes[unit]]
            for _ in range(3):
                rings.append([caller for each in rings[-1] for caller in self._callers[each]][:40])
        return self._rings[unit]

    def _users(self, name: str, paths: Iterable[str]) -> Iterator[tuple[str, Part]]:
        for path in paths:
            if name in self._head.vocabulary.get(path, ()):
                yield from ((path, part) for part in self._parts_of(path) if name in part.mentions)

    def _parts_of(self, path: str) -> list[Part]:
        if path not in self._parts:
            self._parts[path] = list(parts(syntax.parse(self._head.read(path)).tree).values())
        return self._parts[path]
