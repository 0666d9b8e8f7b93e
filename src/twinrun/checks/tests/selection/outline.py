"""Divide a file into what takes effect on import, and the body of each function."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from twinrun.source import python as syntax
from twinrun.system import store

_WORD = re.compile(r"\w+")
_COMMENT_LINE = re.compile(r"^ *# [^\n{]*$", re.MULTILINE)
_YIELD = re.compile(r"\byield\b")
# What these decorate is read as data on import, and need never be called.
_COMPILES_ITS_BODY = re.compile(r"jit|vectorize|compile|script|kernel|cfunc|cython|stencil")


class Function(Struct, frozen=True, array_like=True, gc=False):
    digest: str
    # The words of its body, between spaces.
    mentions: str


class Outline(Struct, frozen=True, array_like=True):
    # A digest of all but the functions' bodies, and one that also leaves out test functions.
    skeleton: str
    frame: str
    # The words of the code outside functions.
    mentions: str
    functions: dict[str, Function]
    # The first and last line of each function.
    spans: list[tuple[int, int, str]]
    # Whether its import may change anything outside it.
    has_effects: bool

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)


def outline(data: bytes) -> Outline:
    module = syntax.parse(data)
    lines = ["", *module.text.split("\n")]
    functions = [each for each in module.definitions if each.kind != "class"]
    scopes = [module.tree, *(each.node for each in module.definitions if each.kind == "class")]
    simple = [s for each in scopes for s in syntax.statements(each.body) if not hasattr(s, "body")]
    on_import = _code_on_import(lines, simple, functions) if module.ok else dict(enumerate(lines))
    headers = {each.start for each in functions}
    tests = {each.start for each in functions if each.node.name.startswith("test")}
    return Outline(
        skeleton=_digest(on_import.values()),
        frame=_digest(code for line, code in on_import.items() if line not in tests),
        mentions=_words(on_import[line] for line in on_import.keys() - headers),
        functions=_functions(functions, lines),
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
        start = _body_start(each, lines)
        for number in each.lines:
            kept.pop(number, None)
        # Decorators and pytest treat a generator differently, without calling it.
        is_generator = _YIELD.search("\n".join(lines[start : each.end + 1]))
        kept[each.start] = "\n".join(lines[each.start : start]) + ("*" if is_generator else "")
    return dict(sorted(kept.items()))


def _functions(definitions: list[syntax.Definition], lines: list[str]) -> dict[str, Function]:
    """Return each function by name. Overloads, and a property with its setter, count as one."""
    bodies: dict[str, list[str]] = defaultdict(list)
    for each in definitions:
        bodies[each.name].append(_body(each, lines))
    return {name: Function(_digest(forms), _words(forms)) for name, forms in bodies.items()}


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


def _digest(texts: Iterable[str]) -> str:
    return store.digest("\0".join(texts).encode(errors="replace"))[:20]


def _words(texts: Iterable[str]) -> str:
    """Return the words of some code between spaces, with those of its strings."""
    words = set(_WORD.findall(_COMMENT_LINE.sub("", "\n".join(texts))))
    return f" {' '.join(words)} "
