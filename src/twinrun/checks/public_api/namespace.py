"""The names that a module or a class body binds."""

import ast
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from twinrun.source import python as syntax
from twinrun.source.python import Definition

# What these make serves the module itself, whatever it is called.
_FOR_OWN_USE = ("TypeVar", "ParamSpec", "TypeVarTuple", "getLogger", "get_logger")


class Binding(Struct, frozen=True, eq=False):
    """One name in a scope. `alias` is the dotted name that an assignment copies, if any."""

    module: str
    name: str
    kind: Literal["definition", "variable", "field", "import", "incidental"]
    line: int
    definition: Definition | None = None
    # What an import takes: a module, and the name in it if any.
    source: tuple[str, str | None] | None = None
    alias: str | None = None
    # Written `import x as x`, which marks a re-export.
    redundant: bool = False
    # Bound in several branches, so which one holds is known only when the module runs.
    varies: bool = False


class Namespace(Struct):
    bindings: dict[str, Binding] = {}
    stars: list[tuple[str, int]] = []
    # The literal names in `__all__`, if there is one.
    exports: list[str] | None = None
    exports_computed: bool = False
    # More names may appear when it runs.
    is_open: bool = False


def read_module(module: syntax.Module, name: str, is_package: bool) -> Namespace:
    space = read_body(module, name, module.tree.body, "")
    for each in module.imports:
        if each.in_function or each.type_checking:
            continue
        origin = each.absolute(name, is_package=is_package)
        if each.name == "*":
            space.stars.append((origin, each.line))
            continue
        if not each.name and not each.alias:
            origin = each.binds
        redundant = each.alias is not None and each.alias == (each.name or each.module)
        source = (origin, each.name)
        earlier = space.bindings.get(each.binds)
        # A definition beside an import of the same name is its fallback.
        if earlier is None or earlier.kind in ("import", "incidental"):
            space.bindings[each.binds] = Binding(
                name, each.binds, "import", each.line, source=source, redundant=redundant
            )
    for node in _running(module.tree.body):
        _read_exports(node, space)
    dynamic = ("globals()", "locals()", "vars()", "sys.modules[", "exec(")
    space.is_open = "__getattr__" in space.bindings or any(w in module.text for w in dynamic)
    return space


def read_body(module: syntax.Module, name: str, body: list[ast.stmt], prefix: str) -> Namespace:
    space = Namespace()
    definitions = {id(each.node): each for each in module.definitions}
    loops = [node for node in _running(body) if isinstance(node, ast.For | ast.While)]
    in_loop = set(map(id, syntax.statements(loops)))
    for node in _running(body):
        if definition := definitions.get(id(node)):
            own = definition.node.name
            earlier = space.bindings.get(own)
            is_accessor = any(each.startswith(f"{own}.") for each in definition.decorators)
            if not (is_accessor and earlier):
                varies = earlier is not None and node not in body
                space.bindings[own] = Binding(
                    name, prefix + own, "definition", node.lineno, definition, varies=varies
                )
        elif isinstance(node, ast.Delete):
            for target in node.targets:
                space.bindings.pop(syntax.dotted(target), None)
        else:
            for own, binding in _assigned(node, name, prefix, space).items():
                if id(node) in in_loop:
                    space.bindings.setdefault(own, replace(binding, kind="incidental"))
                else:
                    space.bindings[own] = binding
    return space


def _running(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements that run on import."""
    skipped: set[int] = set()
    for node in syntax.statements(body):
        if isinstance(node, ast.If):
            test = syntax.unparse(node.test)
            if test == "__name__ == '__main__'" or syntax.dotted(node.test).endswith("CHECKING"):
                skipped.update(map(id, syntax.statements(node.body)))
        if id(node) not in skipped:
            yield node


def _assigned(node: ast.stmt, module: str, prefix: str, space: Namespace) -> dict[str, Binding]:
    value = getattr(node, "value", None)
    names = syntax.assigned_names(node)
    kind: Literal["variable", "field", "incidental"] = "variable" if value else "field"
    if isinstance(node, ast.For):
        names, kind = syntax.bound_names(node.target), "incidental"
    elif isinstance(node, ast.AugAssign):
        return {}
    if isinstance(value, ast.Call) and syntax.dotted(value).endswith(_FOR_OWN_USE):
        kind = "incidental"
    alias = syntax.dotted(value) if isinstance(value, ast.Name | ast.Attribute) else None
    return {
        name: Binding(
            module, prefix + name, kind, node.lineno, alias=alias, varies=name in space.bindings
        )
        for name in names
    }


def _read_exports(node: ast.stmt, space: Namespace) -> None:
    match node:
        case (
            ast.Assign([ast.Name("__all__")], value)
            | ast.AnnAssign(ast.Name("__all__"), _, ast.expr() as value)
            | ast.AugAssign(ast.Name("__all__"), _, value)
            | ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__"), "extend" | "append"), [value]))
        ):
            parts = list(ast.walk(value))
            if any(isinstance(part, ast.Name) for part in parts):
                space.exports_computed = True
            space.exports = (space.exports or []) + [
                part.value
                for part in parts
                if isinstance(part, ast.Constant) and str(part.value).isidentifier()
                if isinstance(part.value, str)
            ]
