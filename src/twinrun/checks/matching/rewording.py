"""Tell when two messages describe one fault, though a rename or a grown type reworded it."""

import ast
import re

from twinrun.model.finding import Observation
from twinrun.source import python as syntax
from twinrun.source.git import Diff

_QUOTED = re.compile(r"""("[^"]*"|`[^`]*`|(?<!\w)'[^']*')""")
_COMPOUND_TYPE = re.compile(r"[\[|({]")


class Rewording:
    def __init__(self, diff: Diff) -> None:
        self._gone: set[str] = set()
        self._fresh: set[str] = set()
        for change in diff:
            if change.path.endswith((".py", ".pyi")):
                old, new = _defined(change.old), _defined(change.new)
                self._gone |= {name for _, name in old - new}
                self._fresh |= {name for _, name in new - old}

    def says_the_same(self, old: Observation, new: Observation) -> bool:
        before, after = (_QUOTED.split(each.message.partition("\n")[0]) for each in (old, new))
        return len(before) == len(after) and all(
            self._is_renamed(was, now) or (position % 2 and _COMPOUND_TYPE.search(was + now))
            for position, (was, now) in enumerate(zip(before, after, strict=True))
        )

    def _is_renamed(self, was: str, now: str) -> bool:
        before, after = re.split(r"(\w+)", was), re.split(r"(\w+)", now)
        return len(before) == len(after) and all(
            old == new or (old in self._gone and new in self._fresh)
            for old, new in zip(before, after, strict=True)
        )


def _defined(data: bytes) -> set[tuple[str, str]]:
    """Return each function, class, parameter and variable of a file, with where it is defined."""
    module, found = syntax.parse(data), set()
    for node in ast.walk(module.tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.arg(arg=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(attr=name, ctx=ast.Store())
            ):
                holder = module.definition_at(node.lineno)
                found.add((holder.name if holder else "", name))
    return found
