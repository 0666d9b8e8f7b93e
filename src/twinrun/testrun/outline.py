"""A file as selection sees it: what takes effect on import, and each function's body apart."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from twinrun import store, syntax
from twinrun.testrun.memory import Memories

_NAME = re.compile(r"[^\W\d]\w*")
_YIELD = re.compile(r"\byield\b")
# What these decorate is read as data on import, and need never be called.
_COMPILES_ITS_BODY = re.compile(r"jit|vectorize|compile|script|kernel|cfunc|cython|stencil")


class Function(Struct, frozen=True, array_like=True, gc=False):
    digest: str
    # The words of its body, between spaces.
    mentions: str
    # The names under which it leaves state behind for later calls.
    memories: tuple[str, ...]


class Outline(Struct, frozen=True, array_like=True):
    # A digest of all but the functions' bodies, and one that also leaves out test functions.
    skeleton: str
    frame: str
    # The words of the code outside functions.
    mentions: str
    functions: dict[str, Function]
    # The first and last line of each function.
    spans: list[tuple[int, int, str]]

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)


def outline(data: bytes) -> Outline:
    module = syntax.parse(data)
    lines = ["", *module.text.split("\n")]
    definitions = [each for each in module.definitions if each.kind != "class"]
    bodies: dict[str, list[str]] = defaultdict(list)
    memories: dict[str, set[str]] = defaultdict(set)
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
        for number in each.lines:
            kept.pop(number, None)
        kept[each.start] = "\n".join(lines[each.start : start]) + "*" * bool(_YIELD.search(body))
    tests = {each.start for each in definitions if each.node.name.startswith("test")}
    headers = {each.start for each in definitions}
    return Outline(
        skeleton=_digest(kept[n] for n in sorted(kept)) if module.ok else _digest(lines),
        frame=_digest(kept[n] for n in sorted(kept.keys() - tests))
        if module.ok
        else _digest(lines),
        mentions=_words(kept[n] for n in kept.keys() - headers),
        functions={
            name: Function(_digest(texts), _words(texts), tuple(sorted(memories[name])))
            for name, texts in bodies.items()
        },
        spans=[(each.start, each.end, each.name) for each in definitions],
    )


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


def _words(texts: Iterable[str]) -> str:
    return f" {' '.join(set(_NAME.findall(' '.join(texts))))} "
