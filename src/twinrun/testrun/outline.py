"""A file as selection sees it: what takes effect on import, and each function's body apart."""

import ast
import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from twinrun import store, syntax
from twinrun.testrun import flow
from twinrun.testrun.memory import Memories, Memory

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
    memories: tuple[Memory, ...]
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

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)


@functools.lru_cache(maxsize=32)
def outline(data: bytes) -> Outline:
    module = syntax.parse(data)
    lines = ["", *module.text.split("\n")]
    definitions = [each for each in module.definitions if each.kind != "class"]
    bodies: dict[str, list[str]] = defaultdict(list)
    memories: dict[str, set[Memory]] = defaultdict(set)
    decorators: dict[str, list[str]] = defaultdict(list)
    # By line. Comments and blank lines count only inside a statement, where they may be text.
    kept = {n: line for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")}
    scopes = [module.tree, *(each.node for each in module.definitions if each.kind == "class")]
    simple = [
        s for scope in scopes for s in syntax.statements(scope.body) if not hasattr(s, "body")
    ]
    kept |= {n: lines[n] for each in simple for n in _lines_of(each)}
    state = Memories(module, simple)
    for each in definitions:
        start = _body_start(each, lines)
        body = "\n".join(lines[start : each.end + 1])
        bodies[each.name].append(body or "\n".join(lines[each.line : each.end + 1]))
        memories[each.name] |= state.of(each)
        decorators[each.name] += (name.rpartition(".")[2] for name in each.decorators)
        for number in each.lines:
            kept.pop(number, None)
        kept[each.start] = "\n".join(lines[each.start : start]) + "*" * bool(_YIELD.search(body))
    tests = {each.start for each in definitions if each.node.name.startswith("test")}
    headers = {each.start for each in definitions}
    standard = {
        each.binds
        for each in module.imports
        if not (each.level or each.name)
        and each.module.partition(".")[0] in sys.stdlib_module_names
    }
    return Outline(
        skeleton=_digest(kept[n] for n in sorted(kept)) if module.ok else _digest(lines),
        frame=_digest(kept[n] for n in sorted(kept.keys() - tests))
        if module.ok
        else _digest(lines),
        mentions=_words((kept[n] for n in kept.keys() - headers), standard),
        functions={
            name: Function(
                _digest(texts),
                _words(texts, standard),
                tuple(memories[name]),
                tuple(decorators[name]),
            )
            for name, texts in bodies.items()
        },
        spans=[(each.start, each.end, each.name) for each in definitions],
        bindings=[binding for each in simple for binding in _bindings(each, standard)],
    )


def _bindings(node: ast.stmt, standard: set[str]) -> list[Binding]:
    """`standard` has the names of the standard modules, whose attributes are not the project's."""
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
