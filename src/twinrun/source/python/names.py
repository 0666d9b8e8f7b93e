"""The names that statements bind and read."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from twinrun.source.python.nodes import DEFINITIONS

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*DEFINITIONS, ast.Lambda, *_COMPREHENSIONS)


class Names(NamedTuple):
    # In the order of the source. A star import binds "*".
    bound: list[str]
    # With those that inner functions, classes and comprehensions take from outside themselves.
    read: set[str]


def alias_name(alias: ast.alias) -> str:
    """Return the name that one item of an import binds."""
    return alias.asname or alias.name.partition(".")[0]


def bound_names(node: ast.AST) -> list[str]:
    """Return the names that a statement and its blocks bind in the statement's own scope."""
    return [node.name] if isinstance(node, DEFINITIONS) else names_in([node]).bound


def assigned_names(node: ast.stmt) -> list[str]:
    """Return the targets of an assignment or a `type` statement, and none for any other."""
    if isinstance(node, ast.Assign):
        return names_in(node.targets).bound
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return bound_names(node.target)
    return bound_names(vars(node)["name"]) if type(node).__name__ == "TypeAlias" else []


def names_in(nodes: Iterable[ast.AST]) -> Names:
    """Return the names that some code binds in its scope, and those that it reads."""
    bound: dict[str, None] = {}
    read: set[str] = set()
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(getattr(node, "ctx", None), ast.Store):
            read.add(node.id)
            continue
        if name := _own_name(node):
            bound[name] = None
        if isinstance(node, _SCOPES):
            inner = names_in(ast.iter_child_nodes(node))
            read |= inner.read.difference(inner.bound) | names_in(_evaluated_outside(node)).read
        elif not isinstance(node, ast.Constant):
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                read.add(node.target.id)
            pending += reversed(list(ast.iter_child_nodes(node)))
    return Names(list(bound), read)


def _own_name(node: ast.AST) -> str | None:
    match node:
        case ast.alias():
            return alias_name(node)
        case ast.Name(name) | ast.arg(name) | ast.MatchMapping(rest=str(name)):
            return name
    # Definitions, `except` clauses, capture patterns and type parameters.
    own = getattr(node, "name", None)
    return own if isinstance(own, str) else None


def _evaluated_outside(scope: ast.AST) -> list[ast.expr]:
    if isinstance(scope, _COMPREHENSIONS):
        return [scope.generators[0].iter]
    found = [*getattr(scope, "decorator_list", ()), *getattr(scope, "bases", ())]
    if arguments := getattr(scope, "args", None):
        found += filter(None, [*arguments.defaults, *arguments.kw_defaults])
    return found
