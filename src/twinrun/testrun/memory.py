"""Find the functions that leave state behind, such as a cache, a registry or a lazy attribute.

A later test gets their result without running the code that made it, so no trace links the two.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator

from twinrun import syntax

# State in a closure, which a decorator may keep for any function at all.
ANY_CALLEE = "<closure>"

_CACHING = re.compile(r"cache|memo|lazy|once|singleton|reify", re.IGNORECASE)
_MUTATORS = {"add", "append", "clear", "extend", "insert", "put", "register", "set", "setdefault"}
_MUTATORS |= {"update", "pop", "remove", "discard"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def cached_aliases(statements: Iterable[ast.stmt]) -> dict[str, set[str]]:
    """For `fast = lru_cache()(slow)`: {"slow": {"fast"}}."""
    aliases: dict[str, set[str]] = defaultdict(set)
    for node in statements:
        if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call):
            for argument in call.args if _CACHING.search(syntax.dotted(call)) else ():
                aliases[syntax.dotted(argument)] |= {syntax.dotted(each) for each in node.targets}
    return aliases


def remembered_by(function: syntax.Definition, lines: list[str]) -> set[str]:
    """The names by which other code reaches what a function leaves. `lines` count from 1."""
    assert not isinstance(function.node, ast.ClassDef)
    names = {function.node.name} if any(map(_CACHING.search, function.decorators)) else set()
    return names | set(_written(function.node, lines, frozenset()))


def _written(
    function: ast.FunctionDef | ast.AsyncFunctionDef, lines: list[str], outer: frozenset[str]
) -> Iterator[str]:
    statements = list(syntax.statements(function.body))
    arguments = function.args
    local = {each.arg for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)}
    local |= {each.arg for each in (arguments.vararg, arguments.kwarg) if each}
    local |= {each.id for s in statements for each in _targets(s) if isinstance(each, ast.Name)}
    for node in statements:
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Nonlocal):
            yield "<nonlocal>"
        elif isinstance(node, _FUNCTIONS):
            yield from _written(node, lines, outer | local)
        for place in _changed_places(node):
            root, *attributes = place.split(".")
            if root == "self" and attributes:
                if attributes[0] == "__class__" or _is_lazy(attributes[0], node, function, lines):
                    yield attributes[-1]
            elif root in ("cls", "mcs", "type") and attributes:
                yield attributes[-1]
            elif root in outer - local:
                yield ANY_CALLEE if isinstance(node, ast.Assign) else "<nonlocal>"
            elif root not in local and root not in sys.stdlib_module_names:
                yield next((name for name in attributes[::-1] if name[:2] != "__"), root)


def _targets(node: ast.stmt) -> list[ast.expr]:
    found = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    found += [item.optional_vars for item in getattr(node, "items", ())]
    return [part for each in found if each for part in getattr(each, "elts", [each])]


def _changed_places(node: ast.stmt) -> Iterator[str]:
    """The dotted names of the objects and attributes that a statement changes."""
    places: list[ast.expr] = [
        each for each in _targets(node) if isinstance(each, ast.Attribute | ast.Subscript)
    ]
    call = getattr(node, "value", None)
    if isinstance(call, ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr in _MUTATORS:
            places += [call.func.value]
        elif syntax.dotted(call.func) == "setattr" and call.args:
            places += [call.args[0]]
    return filter(None, map(_path, places))


def _path(node: ast.expr) -> str:
    """As `syntax.dotted`, but through calls and subscripts: `type(self).a[0].b` is "type.a.b"."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        parts += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id, *parts[::-1]]) if isinstance(node, ast.Name) else ""


def _is_lazy(
    attribute: str,
    write: ast.stmt,
    function: ast.FunctionDef | ast.AsyncFunctionDef,
    lines: list[str],
) -> bool:
    """Whether a method looks for an attribute before it fills it in."""
    if function.name == "__init__":
        return False
    before = "\n".join(lines[function.lineno + 1 : write.lineno])
    name = re.escape(attribute)
    return bool(re.search(rf"\b(if|return)\b.*\b{name}\b|= self\.{name}(\.get\(|\[)", before))
