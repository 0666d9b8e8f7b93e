"""What a statement changes, and which values of its function can flow into it."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twinrun.source import python as syntax

_MUTATORS = {"add", "append", "clear", "extend", "insert", "put", "register", "set", "setdefault"}
_MUTATORS |= {"update", "pop", "remove", "discard"}
_JUMPS = (ast.Return, ast.Continue, ast.Break)


class Inflow(NamedTuple):
    # Every variable, attribute and function that has a part in it.
    names: set[str]
    # The variables among them, and those of these that choose where it is stored.
    values: set[str]
    keys: set[str]
    calls: list[ast.Call]


def into(write: ast.stmt, body: list[ast.stmt]) -> Inflow:
    """Follow a statement back through all that may give its variables their values, in any order.

    `body` lists every statement of the function, nested ones too.
    """
    pending = {each: _changed_names(each) for each in body if each is not write}
    found = [write, *(each for each in body if _decides(each, write))]
    names: set[str] = set()
    parts: list[ast.AST] = []
    while found:
        expressions = [part for each in found for part in _own_parts(each)]
        parts += expressions
        names |= words(expressions)
        found = [each for each, changed in pending.items() if changed & names]
        for each in found:
            del pending[each]
    nodes = [node for part in parts for node in ast.walk(part)]
    # `self.size` uses one attribute, where a bare `self` hands over all of them.
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    values = {
        node.id
        for node in nodes
        if isinstance(node, ast.Name) and not (node in owners and node.id in ("self", "cls"))
    }
    keys = words(each.slice for each in targets(write) if isinstance(each, ast.Subscript))
    for each in body:
        keys |= words(_own_parts(each)) if bound(each) & keys else set()
    return Inflow(names, values, keys, [node for node in nodes if isinstance(node, ast.Call)])


def targets(node: ast.stmt) -> list[ast.expr]:
    found = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    found += [item.optional_vars for item in getattr(node, "items", ())]
    return [part for each in found if each for part in getattr(each, "elts", [each])]


def bound(node: ast.stmt) -> set[str]:
    """The variables that a statement gives a value."""
    return {each.id for each in targets(node) if isinstance(each, ast.Name)}


def changed_places(node: ast.stmt) -> list[list[str]]:
    """The objects and attributes that a statement changes, each as a path of names."""
    places = [each for each in targets(node) if not isinstance(each, ast.Name)]
    call = getattr(node, "value", None)
    while isinstance(call, ast.Call):
        if isinstance(call.func, ast.Name) and call.func.id == "setattr":
            places += call.args[:1]
        if not isinstance(call.func, ast.Attribute) or call.func.attr not in _MUTATORS:
            break
        # In `table.setdefault(key, []).append(item)`, what changes is `table`.
        call = call.func.value
        if not isinstance(call, ast.Call) or _method(call) not in _MUTATORS:
            places.append(call)
    return [path for path in map(_path, places) if path]


def words(nodes: Iterable[ast.AST]) -> set[str]:
    """Names, attributes and strings, since `getattr` takes those."""
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(p, "id", None) or getattr(p, "attr", getattr(p, "value", "")) for p in parts)
    return {word for word in found if isinstance(word, str) and word.isidentifier()}


def holds(outer: ast.stmt, inner: ast.stmt) -> bool:
    return outer.lineno <= inner.lineno <= (outer.end_lineno or 0)


def _changed_names(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    names = bound(node).union(*changed_places(node))
    parts = [each for part in _own_parts(node) for each in ast.walk(part)]
    names |= {each.target.id for each in parts if isinstance(each, ast.NamedExpr)}
    if isinstance(node, ast.Expr):
        # A call that is made for its effect may change whatever it is given.
        names |= {each.id for each in parts if isinstance(each, ast.Name)}
    return names - {"self", "cls"}


def _decides(node: ast.stmt, write: ast.stmt) -> bool:
    """Whether a compound statement has a say in whether another runs."""
    if not isinstance(node, ast.If | ast.While | ast.For | ast.With | ast.Match | ast.Try):
        return False
    inside = syntax.statements([node])
    return holds(node, write) or (
        node.lineno < write.lineno and any(isinstance(each, _JUMPS) for each in inside)
    )


def _own_parts(node: ast.stmt) -> Iterator[ast.AST]:
    """The expressions that stand for a statement: for a block, its header."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node
    elif isinstance(node, ast.Try):
        # Whether it raises decides what runs.
        yield from node.body if node.handlers else ()
    else:
        children = ast.iter_child_nodes(node)
        yield from (each for each in children if not isinstance(each, ast.stmt | ast.match_case))


def _method(call: ast.Call) -> str | None:
    return call.func.attr if isinstance(call.func, ast.Attribute) else None


def _path(node: ast.expr) -> list[str]:
    """Through calls and subscripts: `type(self).a[0].b` is ["type", "a", "b"]."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id, *parts[::-1]] if isinstance(node, ast.Name) else []
