"""A file as selection sees it: what takes effect on import, and each function's body apart."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from twinrun.checks.tests.selection import flow
from twinrun.checks.tests.selection.state import KeptState, KeptStates
from twinrun.source import python as syntax
from twinrun.system import store

_DOTTED_NAME = re.compile(r"[^\W\d][\w.]*")
_COMMENT_LINE = re.compile(r"^ *# [^\n{]*$", re.MULTILINE)
_YIELD = re.compile(r"\byield\b")
# What these decorate is read as data on import, and need never be called.
_COMPILES_ITS_BODY = re.compile(r"jit|vectorize|compile|script|kernel|cfunc|cython|stencil")


class Function(Struct, frozen=True, array_like=True, gc=False):
    digest: str
    # The words of its body, between spaces.
    mentions: str
    # The state that it leaves behind for later calls.
    states: tuple[KeptState, ...]
    decorators: tuple[str, ...]


class Binding(Struct, frozen=True, array_like=True, gc=False):
    """A statement outside the functions, by which one may get another name or go in a table."""

    names: tuple[str, ...]
    uses: tuple[str, ...]
    calls: tuple[str, ...] = ()


class Outline(Struct, frozen=True, array_like=True):
    # A digest of all but the functions' bodies, and one that also leaves out test functions.
    skeleton: str
    frame: str
    # The words of the code outside functions.
    mentions: str
    functions: dict[str, Function]
    # The first and last line of each function.
    spans: list[tuple[int, int, str]]
    bindings: list[Binding]
    # Whether its import may change anything outside it.
    has_effects: bool

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)


def outline(data: bytes, earlier: Outline | None = None) -> Outline:
    """An earlier outline of the file saves the analysis of the functions that are as they were."""
    module = syntax.parse(data)
    lines = ["", *module.text.split("\n")]
    functions = [each for each in module.definitions if each.kind != "class"]
    scopes = [module.tree, *(each.node for each in module.definitions if each.kind == "class")]
    simple = [s for each in scopes for s in syntax.statements(each.body) if not hasattr(s, "body")]
    on_import = _code_on_import(lines, simple, functions) if module.ok else dict(enumerate(lines))
    skeleton = _digest(on_import.values())
    headers = {each.start for each in functions}
    tests = {each.start for each in functions if each.node.name.startswith("test")}
    standard = _standard_modules(module)
    known = earlier.functions if earlier and earlier.skeleton == skeleton else {}
    return Outline(
        skeleton=skeleton,
        frame=_digest(code for line, code in on_import.items() if line not in tests),
        mentions=_words((on_import[line] for line in on_import.keys() - headers), standard),
        functions=_functions(functions, lines, KeptStates(module, simple), standard, known),
        spans=[(each.start, each.end, each.name) for each in functions],
        bindings=[binding for each in simple for binding in _bindings(each, standard)],
        has_effects=any(map(_has_effect, simple)),
    )


def _code_on_import(
    lines: list[str], simple: list[ast.stmt], functions: list[syntax.Definition]
) -> dict[int, str]:
    """By line, in order. A function's header stands at its first line."""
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


def _functions(
    definitions: list[syntax.Definition],
    lines: list[str],
    kept: KeptStates,
    standard: set[str],
    known: dict[str, Function],
) -> dict[str, Function]:
    """Overloads, and a property with its setter, share a name and count as one."""
    by_name: dict[str, list[syntax.Definition]] = defaultdict(list)
    for each in definitions:
        by_name[each.name].append(each)
    functions = {}
    for name, forms in by_name.items():
        bodies = [_body(each, lines) for each in forms]
        digest = _digest(bodies)
        if name in known and known[name].digest == digest:
            functions[name] = known[name]
            continue
        states = tuple({state for each in forms for state in kept.of(each)})
        decorators = tuple(d.rpartition(".")[2] for each in forms for d in each.decorators)
        functions[name] = Function(digest, _words(bodies, standard), states, decorators)
    return functions


def _standard_modules(module: syntax.Module) -> set[str]:
    """The names of the standard library's modules, whose attributes are not the project's."""
    whole = (each for each in module.imports if not (each.level or each.name))
    return {each.binds for each in whole if each.module.split(".")[0] in sys.stdlib_module_names}


def _body(function: syntax.Definition, lines: list[str]) -> str:
    body = lines[_body_start(function, lines) : function.end + 1]
    return "\n".join(body or lines[function.line : function.end + 1])


def _bindings(node: ast.stmt, standard: set[str]) -> list[Binding]:
    if isinstance(node, ast.ImportFrom):
        renamed = (each for each in node.names if each.asname not in (None, each.name))
        return [Binding((each.asname or "",), (each.name,)) for each in renamed]
    parts = list(ast.walk(value)) if (value := getattr(node, "value", None)) else []
    uses = {each.id for each in parts if isinstance(each, ast.Name)} - standard
    uses |= {
        each.attr
        for each in parts
        if isinstance(each, ast.Attribute) and syntax.dotted(each).partition(".")[0] not in standard
    }
    calls = {syntax.dotted(each).rpartition(".")[2] for each in parts if isinstance(each, ast.Call)}
    names = flow.bound(node).union(*(path[-1:] for path in flow.changed_places(node)))
    return [Binding(tuple(names), tuple(uses), tuple(calls))] if uses else []


def _has_effect(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return not syntax.dotted(node.value).startswith("pytest.")
    return bool(flow.changed_places(node))


def _body_start(function: syntax.Definition, lines: list[str]) -> int:
    """The first line that runs only in a call. Docstrings are read on import, as by doctest."""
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


def _words(texts: Iterable[str], standard: set[str]) -> str:
    """Those of the strings too, which may name what `getattr` fetches."""
    code = _COMMENT_LINE.sub("", "\n".join(texts))
    words = {
        word
        for first, *rest in (name.split(".") for name in set(_DOTTED_NAME.findall(code)))
        for word in (rest[1:] if first in standard else (first, *rest))
    }
    return f" {' '.join(words)} "
