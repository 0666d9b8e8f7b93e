"""The changes that could alter behavior: of code, of a package's data, of a dependency."""

import ast
import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from twinrun.checks.behavior.outline import FlatStatement, Part, literals, parts, words
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange

_METADATA = re.compile(r"__(?!slots|hash|match_args)\w+__|_*(version|VERSION)(_\w+)?")


class UnitKind(Enum):
    FUNCTION = auto()
    # A constant, a table, a class's heading or an import.
    STATEMENT = auto()
    # A data file or a dependency: no line of the project's shows where it is used.
    OUTSIDE = auto()


@dataclass(frozen=True, eq=False)
class Edit:
    """One run of changed statements."""

    old_lines: tuple[int, ...] = ()
    # For each line of head that belongs to it, the line to show.
    new_lines: Mapping[int, int] = field(default_factory=dict)
    literals: tuple[Any, ...] = ()
    words: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Unit:
    """A changed thing with a name."""

    kind: UnitKind
    name: str
    path: str
    edits: tuple[Edit, ...] = (Edit(),)
    file: FileChange | None = None
    module: str = ""
    old: Part | None = None
    new: Part | None = None

    @property
    def symbol(self) -> str:
        return f"{self.module}.{self.name}".strip(".")

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def spoken_names(self) -> tuple[str, ...]:
        """The names by which prose would speak of it. A special method goes by its class's."""
        owner, _, name = self.name.rpartition(".")
        return (name, owner.rpartition(".")[2]) if name.startswith("__") else (name,)

    @property
    def keeps_signature(self) -> bool:
        return not (self.old and self.new) or self.old.parameters == self.new.parameters

    @property
    def is_added_or_removed_name(self) -> bool:
        """Return whether this only adds or removes a name, so that its users changed too."""
        part = self.old or self.new
        if not part or (self.old and self.new) or "." in self.name:
            return False
        target = getattr(part.node, "targets", [None])[0]
        return not isinstance(part.node, ast.Expr) and not isinstance(target, ast.Subscript)


def changed_units(base: SideFiles, head: SideFiles, diff: Diff) -> list[Unit]:
    units: list[Unit] = []
    for change in diff:
        module = head.modules.get(change.path) or base.modules.get(change.path)
        if module:
            units += _in_module(change, module)
        elif change.status == "modified" and (
            head.is_data(change.path) or head.is_template(change.path)
        ):
            units.append(Unit(UnitKind.OUTSIDE, change.path.rpartition("/")[2], change.path))
    return units + _dependencies(base, head)


def _dependencies(base: SideFiles, head: SideFiles) -> list[Unit]:
    old, new = base.side.plan.pins, head.side.plan.pins
    moved = [name for name in new if name in old and old[name] != new[name]]
    if not moved:
        return []
    before, after = base.side.environment.packages(), head.side.environment.packages()
    return [
        Unit(UnitKind.OUTSIDE, name, new[name].file)
        for name in sorted(moved)
        if before.get(name) != after.get(name) and name.replace("-", "_") not in head.packages
    ]


def _in_module(change: FileChange, module: str) -> Iterator[Unit]:
    old, new = syntax.parse(change.old), syntax.parse(change.new)
    if not old.ok or not new.ok:
        yield Unit(UnitKind.OUTSIDE, module, change.path)
        return
    if not syntax.differences(old, new):
        return
    before, after = parts(old.tree), parts(new.tree)
    old_text, new_text = old.text.split("\n"), new.text.split("\n")
    for key, part in {**before, **after}.items():
        was, now = before.get(key), after.get(key)
        if was and now and _text(was, old_text) == _text(now, new_text):
            continue
        owner = key.rpartition(".")[0]
        # The members of a class go with it, and only the code of a new one can run.
        if owner and (owner not in after or (owner not in before and not part.is_function)):
            continue
        is_added_import = part.is_import and not was
        if (
            is_added_import
            or (not now and _is_idle_import(part, old, new))
            or (not part.is_function and _METADATA.fullmatch(part.name))
        ):
            continue
        edits = tuple(_edits(was.rows if was else [], now.rows if now else [], old_text, new_text))
        if edits:
            kind = UnitKind.FUNCTION if part.is_function else UnitKind.STATEMENT
            yield Unit(kind, part.name, change.path, edits, change, module, was, now)


def _is_idle_import(part: Part, old: syntax.Module, new: syntax.Module) -> bool:
    """Tell whether an import that is gone was of the standard library, and has no use left."""
    sources = [each for each in old.imports if part.is_import and each.binds == part.name]
    is_standard = all(
        not each.level and each.module.partition(".")[0] in sys.stdlib_module_names
        for each in sources
    )
    return bool(sources) and is_standard and part.name not in syntax.names_in([new.tree]).read


def _text(part: Part, lines: list[str]) -> list[str]:
    return lines[part.span.start - 1 : part.span.stop - 1]


def _edits(
    old: list[FlatStatement], new: list[FlatStatement], old_text: list[str], new_text: list[str]
) -> Iterator[Edit]:
    matcher = difflib.SequenceMatcher(None, [r.code for r in old], [r.code for r in new], False)
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if action == "equal":
            continue
        removed, added = old[old_start:old_end], new[new_start:new_end]
        known = {old_text[line - 1].strip() for row in removed for line in row.lines}
        shown: dict[int, int] = {}
        # Where lines were only removed, the statement that stands there now takes their place.
        for row in added or new[new_start : new_start + 1] or new[-1:]:
            fresh = (line for line in row.lines if new_text[line - 1].strip() not in known)
            shown |= dict.fromkeys(row.lines, next(fresh, row.lines[0]))
        yield Edit(
            tuple(line for row in removed for line in row.lines),
            shown,
            literals(removed + added),
            frozenset(words(node for row in removed + added for node in row.nodes)),
        )
