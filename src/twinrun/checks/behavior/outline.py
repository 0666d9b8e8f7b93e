"""A module as named parts, each a list of statements reduced to what a caller could notice."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from twinrun.checks.behavior.patterns import samples
from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS, FUNCTIONS

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
NOT_CODE = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}
_PLAIN = ast.Name | ast.Attribute | ast.Constant | ast.BinOp | ast.UnaryOp | ast.Subscript


class FlatStatement(NamedTuple):
    """One statement without its blocks."""

    code: str
    lines: range
    nodes: list[ast.AST]
    # The number of blocks around it.
    depth: int
    # False for a declaration, which a tracer never sees.
    runs: bool


@dataclass(frozen=True, eq=False)
class Part:
    """A function, a class's heading, one imported name, or another statement outside functions."""

    name: str
    node: ast.stmt

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, FUNCTIONS)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def binds(self) -> list[str]:
        return _bound_names(self.node)

    @cached_property
    def span(self) -> range:
        span = syntax.span(self.node)
        is_class = isinstance(self.node, ast.ClassDef)
        return range(span.start, self.rows[0].lines.stop) if is_class else span

    @cached_property
    def rows(self) -> list[FlatStatement]:
        return list(_rows(self.node))

    @cached_property
    def mentions(self) -> dict[str, list[int]]:
        """Return the lines on which each name is used."""
        found: dict[str, list[int]] = {}
        for row in self.rows:
            for word in words(row.nodes):
                found.setdefault(word, []).extend(row.lines)
        return found

    @property
    def parameters(self) -> list[str]:
        arguments = ast.walk(self.node.args) if isinstance(self.node, FUNCTIONS) else ()
        return [each.arg for each in arguments if isinstance(each, ast.arg)]

    @property
    def annotations(self) -> dict[str, str]:
        """The annotation of each parameter that has one."""
        arguments = ast.walk(self.node.args) if isinstance(self.node, FUNCTIONS) else ()
        named = (each for each in arguments if isinstance(each, ast.arg))
        return {each.arg: syntax.unparse(each.annotation) for each in named if each.annotation}

    @property
    def docstring(self) -> str | None:
        return ast.get_docstring(self.node) if isinstance(self.node, DEFINITIONS) else None


def parts(scope: ast.AST, prefix: str = "") -> dict[str, Part]:
    """Return a scope's parts by qualified name. A name gets a `#` each time it is bound again."""
    found: dict[str, Part] = {}
    for node in _flattened(scope):
        name = prefix + next(iter(_bound_names(node)), "")
        members = parts(node, f"{name}.") if isinstance(node, ast.ClassDef) else {}
        for key, part in {name: Part(name, node), **members}.items():
            while key in found:
                key += "#"
            found[key] = part
    return found


def words(nodes: Iterable[ast.AST]) -> set[str]:
    found = (
        getattr(inner, "id", None) or getattr(inner, "attr", None) or getattr(inner, "arg", None)
        for node in nodes
        for inner in ast.walk(node)
    )
    return {word for word in found if word}


def literals(rows: Iterable[FlatStatement]) -> tuple[Any, ...]:
    """Return the numbers and short texts in these statements, and matches of their patterns."""
    nodes = (node for row in rows if "Raise(" not in row.code for node in row.nodes)
    values = (n.value for node in nodes for n in ast.walk(node) if isinstance(n, ast.Constant))
    kept = (
        value
        for literal in values
        for value in (*samples(literal), literal)
        if (isinstance(value, str | bytes) and len(value) < 200 and value[:2] != "__")
        or (type(value) in (int, float) and abs(value) < 1e30)  # type: ignore[arg-type]
    )
    return tuple(dict.fromkeys(kept))


def comparisons(rows: Iterable[FlatStatement]) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each pair of operands that is safe to evaluate again."""
    for node in (inner for row in rows for top in row.nodes for inner in ast.walk(top)):
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.Is | ast.IsNot):
            for pair in zip([node.left, *node.comparators], node.comparators, strict=False):
                if all(_is_plain(inner) for side in pair for inner in ast.walk(side)):
                    yield node.lineno, syntax.unparse(ast.Tuple(list(pair)))


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return syntax.dotted(node.func) in ("len", "abs")
    containers = ast.Tuple | ast.List | ast.Set
    return not isinstance(node, ast.expr) or isinstance(node, _PLAIN | containers)


def _flattened(scope: ast.AST) -> Iterator[ast.stmt]:
    for node in (child for field in _BLOCKS for child in getattr(scope, field, ())):
        if isinstance(node, ast.If) and words([node.test]) & {"TYPE_CHECKING", "__name__"}:
            yield from _flattened(ast.Module(node.orelse, []))
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler) and any(
            isinstance(inner, DEFINITIONS) for inner in ast.walk(node)
        ):
            if isinstance(node, ast.If):
                yield ast.copy_location(ast.Expr(node.test), node.test)
            yield from _flattened(node)
        elif isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([name]), node) for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in node.names:
                yield ast.copy_location(ast.ImportFrom(node.module, [name], node.level), node)
        elif "overload" not in words(getattr(node, "decorator_list", [])) and not syntax.is_inert(
            node
        ):
            yield node


def _bound_names(node: ast.stmt) -> list[str]:
    names = syntax.bound_names(node)
    # `TABLE[key] = value` and `TABLE.update(...)` change what the first name holds.
    return names or [inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)][:1]


def _rows(node: Any, place: str = "") -> Iterator[FlatStatement]:
    blocks = [(field, child) for field in _BLOCKS for child in getattr(node, field, ())]
    fields = (v for name, v in ast.iter_fields(node) if name not in (*_BLOCKS, *NOT_CODE))
    listed = (item for value in fields for item in (value if isinstance(value, list) else [value]))
    nodes = [item for item in listed if isinstance(item, ast.AST)]
    placed: list[Any] = [n for top in nodes for n in ast.walk(top) if hasattr(n, "lineno")]
    starts = [each.lineno for each in [node, *placed] if hasattr(each, "lineno")]
    ends = [each.end_lineno or 0 for each in (placed if blocks else [node])]
    if isinstance(node, FUNCTIONS):
        # A new default or decorator takes effect wherever the function starts.
        ends.append(next((s for s in node.body if not syntax.is_inert(s)), node.body[-1]).lineno)
    code = _code(node)
    if isinstance(node, ast.AnnAssign) and not place:
        code += _code(node.annotation)  # Dataclasses and models act on it.
    is_annotation = isinstance(node, ast.AnnAssign) and not node.value
    runs = not is_annotation and not isinstance(node, ast.Global | ast.Nonlocal)
    lines = range(min(starts), max(starts + ends) + 1)
    yield FlatStatement(place + code, lines, nodes, place.count("/"), runs)
    if place or not isinstance(node, ast.ClassDef):
        for field, child in blocks:
            if not syntax.is_inert(child):
                yield from _rows(child, f"{place}{field}/")


def _code(node: object) -> str:
    if isinstance(node, list):
        return f"[{','.join(map(_code, node))}]"
    if not isinstance(node, ast.AST):
        return hex(node) if type(node) is int else repr(node)
    if isinstance(node, ast.AnnAssign):
        return f"Assign([{_code(node.target)}],{_code(node.value)})"
    if isinstance(node, ast.Call) and len(node.args) == 2 and "cast" in words([node.func]):
        return _code(node.args[1])
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        # The wording of an error is not behavior.
        rest = [each for each in node.exc.args if not _is_wording(each)]
        return f"Raise({_code([node.exc.func, rest, node.exc.keywords])})"
    unseen = NOT_CODE if isinstance(node, ast.expr) else (*NOT_CODE, *_BLOCKS)
    fields = (_code(value) for field, value in ast.iter_fields(node) if field not in unseen)
    return f"{type(node).__name__}({','.join(fields)})"


def _is_wording(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


def parameter_names(part: Part) -> list[str]:
    """Return the parameters of a function, and of those inside it."""
    names = (each.arg for each in ast.walk(part.node) if isinstance(each, ast.arg))
    return [name for name in names if name not in ("self", "cls", "request")]
