"""Find the functions that leave state behind, such as a cache, a registry or a lazy attribute.

A later test gets their result without running the code that made it, so no trace links the two.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from twinrun import syntax

# State in a closure, which a decorator may keep for any function at all.
ANY_CALLEE = "<any callee>"
# State that only the function itself can reach.
_PRIVATE = "<private>"

_CACHING = re.compile(r"cache|memo|lazy|once|singleton|reify", re.IGNORECASE)
_MUTATORS = {"add", "append", "clear", "extend", "insert", "put", "register", "set", "setdefault"}
_MUTATORS |= {"update", "pop", "remove", "discard"}

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Memories:
    """Of one module."""

    def __init__(self, module: syntax.Module, statements: list[ast.stmt]) -> None:
        """`statements` are those of the module and of its classes."""
        self._variables = {name for node in statements for name in _bound(node)}
        self._variables |= {each.name for each in module.definitions}
        self._modules: set[str] = set()
        for each in module.imports:
            if each.level or each.module.partition(".")[0] not in sys.stdlib_module_names:
                (self._variables if each.name else self._modules).add(each.binds)
        self._class_level = {
            name
            for each in module.definitions
            if each.kind == "class"
            for node in each.node.body
            if getattr(node, "value", None)
            for name in _bound(node)
        }
        # For `fast = lru_cache()(slow)`: {"slow": {"fast"}}.
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for node in statements:
            if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call):
                for argument in call.args if _CACHING.search(syntax.dotted(call)) else ():
                    self._aliases[syntax.dotted(argument)].update(_bound(node))

    def of(self, function: syntax.Definition) -> set[str]:
        """The names by which other code reaches the state that a function leaves."""
        node = function.node
        assert not isinstance(node, ast.ClassDef)
        names = {node.name} if any(map(_CACHING.search, function.decorators)) else set()
        return names | self._aliases.get(node.name, set()) | set(self._written(node, set()))

    def _written(self, function: _Function, outer: set[str]) -> Iterator[str]:
        statements = list(syntax.statements(function.body))
        given = function.args
        named = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
        local = {each.arg for each in named if each}.union(*map(_bound, statements))
        for node in statements:
            if isinstance(node, ast.Global):
                yield from node.names
            elif isinstance(node, ast.Nonlocal):
                yield ANY_CALLEE if _has_result(statements) else _PRIVATE
            elif isinstance(node, _Function):
                yield from self._written(node, outer | local)
            for root, *attributes in _changed_places(node):
                name = next((each for each in attributes[::-1] if each[:2] != "__"), root)
                if root == "self" and attributes:
                    if self._is_shared(attributes, node) or _is_lazy(name, node, statements):
                        yield name
                elif root in outer - local:
                    yield ANY_CALLEE if isinstance(node, ast.Assign) else _PRIVATE
                elif root in ("cls", "mcs", "type", *self._modules):
                    yield from [name] if attributes else []
                elif root in self._variables and root not in local:
                    yield name

    def _is_shared(self, attributes: list[str], write: ast.stmt) -> bool:
        """Whether a change through `self` is to something that the class holds."""
        rebinds = len(attributes) == 1 and any(
            isinstance(t, ast.Attribute) for t in _targets(write)
        )
        return attributes[0] == "__class__" or (attributes[0] in self._class_level and not rebinds)


def _is_lazy(attribute: str, write: ast.stmt, statements: list[ast.stmt]) -> bool:
    """Whether a method looks for an attribute, and fills it in only when it is not there."""
    if not isinstance(write, ast.Assign | ast.AnnAssign):
        return False
    for node in statements:
        if isinstance(node, ast.If) and node.lineno < write.lineno:
            looks: list[ast.AST] = [node.test]
            # `found = self.table.get(key)`, then `if found is None`.
            looks += [each for each in statements if _bound(each) & _words([node.test])]
            is_guard = _holds(node, write) or isinstance(node.body[-1], ast.Return)
        elif isinstance(node, ast.Try) and node.lineno < write.lineno:
            looks, is_guard = [*node.body], not _holds(node.body[-1], write)
        else:
            continue
        if is_guard and attribute in _words([each for each in looks if each is not write]):
            return True
    return False


def _has_result(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Return) and node.value for node in statements)


def _holds(outer: ast.stmt, inner: ast.stmt) -> bool:
    return outer.lineno <= inner.lineno <= (outer.end_lineno or 0)


def _words(nodes: list[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(p, "id", None) or getattr(p, "attr", getattr(p, "value", "")) for p in parts)
    return {word for word in found if isinstance(word, str)}


def _targets(node: ast.stmt) -> list[ast.expr]:
    found = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    found += [item.optional_vars for item in getattr(node, "items", ())]
    return [part for each in found if each for part in getattr(each, "elts", [each])]


def _bound(node: ast.stmt) -> set[str]:
    return {each.id for each in _targets(node) if isinstance(each, ast.Name)}


def _changed_places(node: ast.stmt) -> Iterator[list[str]]:
    """The objects and attributes that a statement changes."""
    places = [each for each in _targets(node) if not isinstance(each, ast.Name)]
    call = getattr(node, "value", None)
    if isinstance(call, ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr in _MUTATORS:
            places.append(call.func.value)
        elif isinstance(call.func, ast.Name) and call.func.id == "setattr":
            places += call.args[:1]
    return filter(None, map(_path, places))


def _path(node: ast.expr) -> list[str]:
    """Through calls and subscripts: `type(self).a[0].b` is ["type", "a", "b"]."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        parts += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id, *parts[::-1]] if isinstance(node, ast.Name) else []
