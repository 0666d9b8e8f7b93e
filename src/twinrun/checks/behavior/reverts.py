"""Take a change back in the smallest pieces, to see what each piece is responsible for."""

import ast
import copy
import difflib
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.outline import NOT_CODE
from twinrun.source import python as syntax

# A function that differs in more places was rewritten, and its pieces do not work apart.
_MOST_PIECES = 8


class Revert(NamedTuple):
    """A file of head, with something in it as it was on base."""

    path: str
    text: str
    # Where the piece is on head, if less than a whole unit is taken back.
    line: int | None = None


class _Piece(NamedTuple):
    owner: ast.AST
    field: str
    # What the field holds once this piece is taken back.
    value: Any
    line: int


def whole(unit: Unit) -> Revert | None:
    """Return head's file with base's text for one unit, if that can be written."""
    if not unit.file or not unit.new or unit.new.is_import:
        return None
    old = syntax.parse(unit.file.old).text.split("\n")
    if unit.old:
        return _with_text(unit, "\n".join(old[unit.old.span.start - 1 : unit.old.span.stop - 1]))
    return _with_text(unit, " " * unit.new.node.col_offset + "pass")


def pieces(unit: Unit) -> list[Revert]:
    """Return a revert for each place where a unit differs, if it does in several."""
    if not (unit.old and unit.new) or unit.new.is_import or isinstance(unit.new.node, ast.ClassDef):
        return []
    if unit.old.node._fields != unit.new.node._fields:
        return []
    node = copy.deepcopy(unit.new.node)
    found = list(_pieces(unit.old.node, node, node.lineno))
    reverts = []
    for owner, field, value, line in found if 1 < len(found) <= _MOST_PIECES else ():
        own = getattr(owner, field)
        setattr(owner, field, value)
        text = textwrap.indent(syntax.unparse(node), " " * node.col_offset)
        setattr(owner, field, own)
        reverts.append(_with_text(unit, text)._replace(line=line))
    return reverts


def _with_text(unit: Unit, text: str) -> Revert:
    assert unit.file
    assert unit.new
    lines, span = syntax.parse(unit.file.new).text.split("\n"), unit.new.span
    return Revert(unit.path, "\n".join([*lines[: span.start - 1], text, *lines[span.stop - 1 :]]))


def _pieces(old: ast.AST, new: ast.AST, line: int) -> Iterator[_Piece]:
    """Yield the differences between two nodes of one type."""
    line = getattr(new, "lineno", line)
    for field, now in ast.iter_fields(new):
        was: Any = getattr(old, field, None)
        if field in NOT_CODE or _code(was) == _code(now):
            continue
        if isinstance(now, list) and all(isinstance(each, ast.stmt) for each in [*was, *now]):
            yield from _in_block(new, field, was, line)
        elif isinstance(now, list) and len(was) == len(now):
            for index, pair in enumerate(zip(was, now, strict=True)):
                yield from _in_item(new, field, index, pair, line)
        elif _is_alike(was, now):
            yield from _pieces(was, now, line)
        else:
            yield _Piece(new, field, was, getattr(now, "lineno", line))


def _in_block(owner: ast.AST, field: str, old: list[Any], line: int) -> Iterator[_Piece]:
    new = getattr(owner, field)
    matcher = difflib.SequenceMatcher(None, [*map(_code, old)], [*map(_code, new)], False)
    for action, old_start, old_end, start, end in matcher.get_opcodes():
        removed, added = old[old_start:old_end], new[start:end]
        if action == "equal" or all(map(syntax.is_inert, removed + added)):
            continue
        if len(removed) == len(added):
            for index, pair in enumerate(zip(removed, added, strict=True), start):
                yield from _in_item(owner, field, index, pair, line)
        else:
            block = [*new[:start], *removed, *new[end:]] or [ast.Pass()]
            yield _Piece(owner, field, block, next((n.lineno for n in new[start:]), line))


def _in_item(
    owner: ast.AST, field: str, index: int, pair: tuple[Any, Any], line: int
) -> Iterator[_Piece]:
    (was, now), items = pair, getattr(owner, field)
    if _is_alike(was, now):
        yield from _pieces(was, now, line)
    elif _code(was) != _code(now):
        value = [*items[:index], was, *items[index + 1 :]]
        yield _Piece(owner, field, value, getattr(now, "lineno", line))


def _is_alike(old: object, new: object) -> bool:
    """Tell whether the parts of two nodes can be exchanged one at a time."""
    if type(old) is not type(new) or not isinstance(old, ast.AST):
        return False
    if isinstance(old, ast.Compare) and isinstance(new, ast.Compare):
        return len(old.ops) == len(new.ops)
    return not isinstance(old, ast.Constant | ast.JoinedStr | ast.Dict | ast.arguments | ast.Raise)


def _code(value: object) -> str:
    return syntax.fingerprint([value])
