"""The places in a statement where another value or another form of call could stand."""

import ast
import functools
from typing import NamedTuple

from twinrun.checks.behavior.program import Statement
from twinrun.source import python as syntax

CONTAINERS = ast.List | ast.Tuple | ast.Set | ast.Dict
_HELPER_CALLS = {
    "seen.append",
    "contextlib.suppress",
    "asyncio.run",
    "super",
    "isinstance",
    "print",
}


class Site(NamedTuple):
    node: ast.expr
    # The keyword, dictionary key or variable that names the value.
    label: str = ""
    # Set for an argument, with its position if it has no keyword.
    call: ast.Call | None = None
    position: int | None = None

    @property
    def kind(self) -> str:
        if isinstance(self.node, ast.Constant | ast.UnaryOp) and constant(self.node) is not ...:
            return "constant"
        return "container" if isinstance(self.node, CONTAINERS) else "computed"


class Sites(NamedTuple):
    values: list[Site]
    calls: list[ast.Call]


def callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def constant(node: ast.AST) -> object:
    """Return the value of a literal that is no container, or `...`."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = constant(node.operand)
        return -value if isinstance(value, int | float) else ...
    return node.value if isinstance(node, ast.Constant) else ...


@functools.lru_cache(maxsize=12_000)
def sites(each: Statement) -> Sites:
    found = Sites([], [])
    pending: list[tuple[ast.AST, Site | None]] = [(each.node, None)]
    while pending:
        node, site = pending.pop()
        if isinstance(node, ast.JoinedStr | ast.pattern) or (
            isinstance(getattr(node, "ctx", None), ast.Store)
            and not isinstance(node, ast.Subscript)
        ):
            continue
        is_constant = constant(node) is not ...
        if isinstance(node, ast.expr) and (is_constant or isinstance(node, CONTAINERS) or site):
            found.values.append(site or Site(node))
        if isinstance(node, ast.Call) and syntax.dotted(node.func) not in _HELPER_CALLS:
            found.calls.append(node)
        if not is_constant:
            named = {id(inner.node): inner for inner in _named_children(node)}
            pending += [(child, named.get(id(child))) for child in _children(node)]
    return found


def _children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call):
        return [node.func, *node.args, *(keyword.value for keyword in node.keywords)]
    return list(ast.iter_child_nodes(node))


def _named_children(node: ast.AST) -> list[Site]:
    if isinstance(node, ast.Call) and syntax.dotted(node.func) not in _HELPER_CALLS:
        plain = (pair for pair in enumerate(node.args) if not isinstance(pair[1], ast.Starred))
        return [
            *(Site(value, "", node, position) for position, value in plain),
            *(Site(keyword.value, keyword.arg, node) for keyword in node.keywords if keyword.arg),
        ]
    if isinstance(node, ast.Dict):
        keys = (constant(key) if key else ... for key in node.keys)
        pairs = zip(keys, node.values, strict=True)
        return [Site(value, key) for key, value in pairs if isinstance(key, str)]
    if isinstance(node, ast.Assign) and not isinstance(node.value, ast.Call):
        return [Site(node.value, getattr(node.targets[0], "id", ""))]
    return []
