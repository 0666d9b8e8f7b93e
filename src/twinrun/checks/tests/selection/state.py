"""Find the functions that leave state behind, such as a cache, a registry or a lazy attribute.

A later test gets their result without running the code that made it, so no trace links the two.
"""

import ast
import re
import sys
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from twinrun.checks.tests.selection import flow
from twinrun.source import python as syntax

CACHING = re.compile(r"cache|memo|lazy|once|singleton|reify", re.IGNORECASE)

CONSTRUCTORS = ("__init__", "__post_init__")

# Tracing sees which tests these prepare for.
_CLASS_FIXTURES = ("setup_class", "setUpClass", "setUpTestData")
# These declare what each instance has for itself.
_FIELDS = {"field", "Field", "ib", "attrib", "Factory", "PrivateAttr", "property"}
_WRAPPING_METHODS = ("__call__", "__get__")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class KeptState(Struct, frozen=True, array_like=True, gc=False):
    """One piece of state that a function leaves."""

    # By which other code reaches it. None for a variable of a closure.
    name: str | None
    # The names whose values can flow into it. None where all that the function does can.
    sources: frozenset[str] | None = None
    # Whether it is an attribute of one object, and so lasts no longer than that.
    is_of_instance: bool = False
    # Whether a caller's argument can flow into it, other than as the key of a cache.
    keeps_argument: bool = False
    # Whether it holds the result of a function that was handed in, as a decorator's cache does.
    keeps_result: bool = False


class _Owner(Enum):
    # Or a class, which lasts as long.
    MODULE = auto()
    INSTANCE = auto()
    CLOSURE = auto()
    # The object that a wrapper or a descriptor was called for.
    ARGUMENT = auto()


class _Write(NamedTuple):
    statement: ast.stmt
    variable: str
    owner: _Owner


class _Scope(NamedTuple):
    """A function, or one that is nested in it."""

    node: _Function
    statements: list[ast.stmt]
    local: set[str]
    # The variables and the parameters of the functions around it, the latter with its own.
    outer: set[str]
    parameters: set[str]


class KeptStates:
    """Of one module."""

    def __init__(self, module: syntax.Module, statements: list[ast.stmt]) -> None:
        """`statements` are those of the module and of its classes."""
        self._variables = {name for node in statements for name in flow.bound(node)}
        self._variables |= {each.name for each in module.definitions}
        self._modules: set[str] = set()
        for each in module.imports:
            if each.level or each.module.partition(".")[0] not in sys.stdlib_module_names:
                (self._variables if each.name else self._modules).add(each.binds)
        self._class_level = _held_by_classes(module)

    def of(self, function: syntax.Definition) -> set[KeptState]:
        node = function.node
        assert not isinstance(node, ast.ClassDef)
        scopes = list(_scopes(node, set(), set()))
        body = [statement for scope in scopes for statement in scope.statements]
        found = set()
        for scope in scopes:
            for write in self._writes(scope):
                state = _describe(write, scope, body)
                is_kept = state.keeps_result or write.owner is not _Owner.ARGUMENT
                if is_kept and not _is_restored(write.variable, scope.statements):
                    found.add(state)
        for decorator in filter(CACHING.search, function.decorators):
            found.add(KeptState(node.name, is_of_instance=decorator.endswith("cached_property")))
        return found

    def _writes(self, scope: _Scope) -> Iterator[_Write]:
        declared = {
            name: _Owner.MODULE if isinstance(node, ast.Global) else _Owner.CLOSURE
            for node in scope.statements
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }
        for node in scope.statements:
            for name in declared.keys() & flow.bound(node) if declared else ():
                yield _Write(node, name, declared[name])
            for root, *attributes in flow.changed_places(node):
                name = next((each for each in attributes[::-1] if each[:2] != "__"), root)
                if root == "self" and attributes:
                    if self._is_shared(attributes, node):
                        yield _Write(node, name, _Owner.MODULE)
                    elif _is_lazy(name, node, scope):
                        yield _Write(node, name, _Owner.INSTANCE)
                elif root in declared:
                    yield _Write(node, name, declared[root])
                elif root in scope.outer - scope.local:
                    yield _Write(node, name, _Owner.CLOSURE)
                elif root in ("cls", "mcs", "type", *self._modules):
                    if attributes and not (root == "cls" and scope.node.name in _CLASS_FIXTURES):
                        yield _Write(node, name, _Owner.MODULE)
                elif root in self._variables and root not in scope.local:
                    yield _Write(node, name, _Owner.MODULE)
                elif (
                    root in scope.parameters
                    and _may_wrap(scope)
                    and not isinstance(node, ast.Delete)
                ):
                    yield _Write(node, name, _Owner.ARGUMENT)

    def _is_shared(self, attributes: list[str], write: ast.stmt) -> bool:
        """Whether a change through `self` is to something that the class holds."""
        rebinds = len(attributes) == 1 and any(
            isinstance(target, ast.Attribute) for target in flow.targets(write)
        )
        return attributes[0] == "__class__" or (attributes[0] in self._class_level and not rebinds)


def _held_by_classes(module: syntax.Module) -> set[str]:
    """The attributes whose one object all instances share."""
    descriptors = {
        each.parent.name
        for each in module.definitions
        if each.parent and each.node.name == "__set__"
    }
    held: set[str] = set()
    own: set[str] = set()
    for each in module.definitions:
        for node in each.node.body if each.kind == "class" else ():
            if (value := getattr(node, "value", None)) is None or isinstance(value, ast.Constant):
                continue
            maker = syntax.dotted(value).rpartition(".")[2]
            (own if maker in _FIELDS | descriptors | own else held).update(flow.bound(node))
    # What a constructor sets is each object's own, though the class has a default.
    return held - {
        target.attr
        for each in module.definitions
        if each.node.name in CONSTRUCTORS
        for node in syntax.statements(each.node.body)
        for target in flow.targets(node)
        if isinstance(target, ast.Attribute)
    }


def _scopes(function: _Function, outer: set[str], parameters: set[str]) -> Iterator[_Scope]:
    statements = list(syntax.statements(function.body))
    given = function.args
    named = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    own = {each.arg for each in named if each}
    nested = [node for node in statements if isinstance(node, _Function)]
    local = own.union(*map(flow.bound, statements), (node.name for node in nested))
    yield _Scope(function, statements, local, outer, parameters | own)
    for node in nested:
        yield from _scopes(node, outer | local, parameters | own)


def _describe(write: _Write, scope: _Scope, body: list[ast.stmt]) -> KeptState:
    inflow = flow.into(write.statement, body)
    called = {syntax.dotted(call.func) for call in inflow.calls}
    calls_attribute = any(re.fullmatch(r"self\.\w+", each) for each in called)
    keeps_result = bool(called & scope.parameters) or (
        calls_attribute and scope.node.name in _WRAPPING_METHODS
    )
    # What a function does only until it has filled in its state, later calls skip.
    is_guarded = _is_guarded(write.variable, write.statement, scope.statements)
    stored = inflow.values - inflow.keys if is_guarded else inflow.values
    is_of_instance = write.owner is _Owner.INSTANCE
    return KeptState(
        None if write.owner is _Owner.CLOSURE else write.variable,
        None if is_guarded or "self" in inflow.values else frozenset(inflow.names),
        is_of_instance=is_of_instance,
        keeps_argument=keeps_result or (not is_of_instance and bool(stored & scope.parameters)),
        keeps_result=keeps_result,
    )


def _may_wrap(scope: _Scope) -> bool:
    return bool(scope.outer) or scope.node.name == "__get__"


def _is_lazy(attribute: str, write: ast.stmt, scope: _Scope) -> bool:
    """Whether a method fills in an attribute only when it is not there yet."""
    return (
        scope.node.name not in CONSTRUCTORS
        and isinstance(write, ast.Assign | ast.AnnAssign)
        and _is_guarded(attribute, write, scope.statements)
    )


def _is_guarded(variable: str, write: ast.stmt, statements: list[ast.stmt]) -> bool:
    """Whether a look at a variable decides if it is written."""
    for node in statements:
        if isinstance(node, ast.If) and node.lineno < write.lineno:
            # `found = self.table.get(key)`, then `if found is None`.
            tested = flow.words([node.test])
            looks: list[ast.AST] = [node.test, *(s for s in statements if flow.bound(s) & tested)]
            is_guard = flow.holds(node, write) or isinstance(node.body[-1], ast.Return)
        elif isinstance(node, ast.Try | ast.With) and node.lineno < write.lineno:
            # `with suppress(KeyError): return table[key]` is a `try` too.
            looks = [*node.body]
            is_guard = write.lineno > (node.body[-1].end_lineno or 0)
        else:
            continue
        if is_guard and variable in flow.words(each for each in looks if each is not write):
            return True
    return False


def _is_restored(variable: str, statements: list[ast.stmt]) -> bool:
    """As in `old = module.x`, and in a `finally` block `module.x = old`."""
    saved = {
        name
        for node in statements
        if isinstance(node, ast.Assign) and _last_name(node.value) == variable
        for name in flow.bound(node)
    }
    return any(
        isinstance(last, ast.Assign)
        and _last_name(last.targets[0]) == variable
        and _last_name(last.value) in saved
        for node in statements
        if isinstance(node, ast.Try)
        for last in node.finalbody
    )


def _last_name(node: ast.expr) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
