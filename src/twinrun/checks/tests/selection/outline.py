"""Divide a file into what takes effect on import, and the body of each function."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from twinrun.checks.tests.selection.bindings import Binding, BindingReader, Kind, digest
from twinrun.checks.tests.selection.mentions import MentionReader
from twinrun.source import python as syntax

_YIELD = re.compile(r"\byield\b")
# What these decorate is read as data on import, and need never be called.
_COMPILES_ITS_BODY = re.compile(r"jit|vectorize|compile|script|kernel|cfunc|cython|stencil")


class Function(Struct, frozen=True, array_like=True, gc=False):
    # Digests of its three parts.
    body: str
    signature: str
    docstring: str
    # The words of its body.
    mentions: str


class Outline(Struct, frozen=True, array_like=True):
    bindings: list[Binding] = []
    functions: dict[str, Function] = {}
    # The first and last line of each function.
    spans: list[tuple[int, int, str]] = []
    # Whether its import may change anything outside it.
    has_effects: bool = False

    @property
    def mentions(self) -> Iterator[str]:
        """The words of each of its parts."""
        yield from (each.mentions for each in self.bindings)
        yield from (each.mentions for each in self.functions.values())

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)


def outline(data: bytes) -> Outline:
    module = syntax.parse(data)
    lines, mentions = ["", *module.text.split("\n")], MentionReader(module)
    if not module.ok:
        whole = Binding(Kind.OTHER, (), digest(lines), mentions(lines), is_plain=False)
        return Outline([whole], has_effects=True)
    functions = [each for each in module.definitions if each.kind != "class"]
    scopes = [module.tree, *(each.node for each in module.definitions if each.kind == "class")]
    simple = [s for each in scopes for s in syntax.statements(each.body) if not hasattr(s, "body")]
    bindings = BindingReader(_code_on_import(lines, simple, functions), mentions)
    return Outline(
        bindings=list(bindings(module.tree.body)),
        functions=_functions(functions, lines, mentions),
        spans=[(each.start, each.end, each.name) for each in functions],
        has_effects=any(map(_has_effect, simple)),
    )


def _code_on_import(
    lines: list[str], simple: list[ast.stmt], functions: list[syntax.Definition]
) -> dict[int, str]:
    """Return the code that runs on import, by line. A function's header is at its first."""
    # Comments and blank lines count only inside a statement, where they may be text.
    kept = {n: line for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")}
    kept |= {n: lines[n] for each in simple for n in _lines_of(each)}
    for each in functions:
        for number in each.lines:
            kept.pop(number, None)
        kept[each.start] = _header(each, lines)
    return kept


def _functions(
    definitions: list[syntax.Definition], lines: list[str], mentions: MentionReader
) -> dict[str, Function]:
    """Return each function by name. Overloads, and a property with its setter, count as one."""
    by_name = defaultdict(list)
    for each in definitions:
        by_name[each.name].append(each)
    functions = {}
    for name, forms in by_name.items():
        bodies = [_body(each, lines) for each in forms]
        functions[name] = Function(
            body=digest(bodies),
            signature=digest(_header(each, lines, with_docstring=False) for each in forms),
            docstring=digest(ast.get_docstring(each.node, clean=False) or "" for each in forms),
            mentions=mentions(bodies),
        )
    return functions


def _header(function: syntax.Definition, lines: list[str], *, with_docstring: bool = True) -> str:
    start = end = _body_start(function, lines)
    if not with_docstring and function.docstring is not None:
        end = max(function.node.body[0].lineno, function.line + 1)
    # Decorators and pytest treat a generator differently, without calling it.
    is_generator = _YIELD.search("\n".join(lines[start : function.end + 1]))
    return "\n".join(lines[function.start : end]) + ("*" if is_generator else "")


def _body(function: syntax.Definition, lines: list[str]) -> str:
    body = lines[_body_start(function, lines) : function.end + 1]
    return "\n".join(body or lines[function.line : function.end + 1])


def _has_effect(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return not syntax.dotted(node.value).startswith("pytest.")
    return any(
        isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load)
        for each in ast.walk(node)
    )


def _body_start(function: syntax.Definition, lines: list[str]) -> int:
    """Return the first line that runs only in a call. A docstring is read on import."""
    body = function.node.body
    code = body[1:] if function.docstring is not None else body
    if not code or any(map(_COMPILES_ITS_BODY.search, function.decorators)):
        return function.end + 1
    first = min(each.lineno for each in (code[0], *getattr(code[0], "decorator_list", ())))
    if lines[code[0].lineno].encode(errors="replace")[: code[0].col_offset].strip():
        return function.end + 1
    floor = (body[0].end_lineno or 0) if code is not body else function.line
    while first - 1 > floor and re.fullmatch(r"\s*(#[^'\"]*)?", lines[first - 1]):
        first -= 1
    return first


def _lines_of(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
