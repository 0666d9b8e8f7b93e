"""The changed statements that a test ought to run, and which of them ran."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from twinrun.checks.tests.head import HeadRun
from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS

_NO_COVER = re.compile(r"#\s*pragma[:\s]?\s*no\s*cover", re.IGNORECASE)
_NEVER_IN_TESTS = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'|False|0")
_CLAUSE = re.compile(r"\s*(elif|else|except|finally|case)\b")
_PLACEHOLDERS = ("NotImplementedError", "AssertionError")
# The compiler may leave these with no instruction of their own.
_WITHOUT_CODE = (ast.Pass, ast.Global, ast.Nonlocal, ast.Try, ast.TryStar)


class Statement(NamedTuple):
    node: ast.stmt
    # Of a compound statement, those of its header.
    lines: range

    @property
    def telling_lines(self) -> range:
        """Its lines, and for a header that may have no instruction those of its block."""
        is_bare = isinstance(self.node, ast.While | ast.If) and isinstance(
            self.node.test, ast.Constant
        )
        return range(self.lines.start, _end(self.node) + 1) if is_bare else self.lines

    def ran(self, seen: Collection[int]) -> bool:
        # `while True:` has no instruction either, but whatever runs inside shows that it ran.
        return any(line in seen for line in range(self.lines.start, _end(self.node) + 1))


def statements_of(module: syntax.Module) -> list[Statement]:
    """Return the statements in order, without those commonly left out of coverage."""
    lines = ["", *module.text.split("\n")]
    return sorted(_statements(module.tree.body, lines), key=lambda each: each.lines.start)


def lines_run(result: HeadRun, path: str) -> set[int] | None:
    """Return the lines of a file that ran, or None if another tool held Python's trace hook."""
    run = result.run
    if run is None:
        return set()
    sources = [trace.lines for trace in run.traces]
    measured = run.coverage.lines if run.coverage else {}
    if path not in measured and not (sources and all(path in each for each in sources)):
        return None
    return {line for each in (*sources, measured) for line in each.get(path, ())}


def _statements(body: list[ast.stmt], lines: list[str]) -> Iterator[Statement]:
    pending = list(body)
    while pending:
        node = pending.pop()
        inner = [*getattr(node, "body", ()), *getattr(node, "cases", ())]
        last = max(node.lineno, _start(inner[0]) - 1) if inner else _end(node)
        while last > node.lineno and lines[last].strip()[:1] in ("", "#"):
            last -= 1
        header = range(_start(node), last + 1)
        if _is_left_out(node) or any(_NO_COVER.search(lines[number]) for number in header):
            pending += node.orelse if isinstance(node, ast.If) else []
            continue
        if _has_code(node):
            yield Statement(node, header)
        for block in _blocks(node):
            above = lines[max(_start(block[0]) - 1, 0)]
            if not (_CLAUSE.match(above) and _NO_COVER.search(above)):
                pending += block


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    own = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    return [block for block in (*own, *(clause.body for clause in clauses)) if block]


def _is_left_out(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return bool(_NEVER_IN_TESTS.fullmatch(syntax.unparse(node.test)))
    if isinstance(node, ast.Raise):
        return node.exc is not None and syntax.dotted(node.exc) in _PLACEHOLDERS
    if isinstance(node, DEFINITIONS):
        return any(syntax.dotted(each).endswith("overload") for each in node.decorator_list)
    return isinstance(node, ast.Expr) and syntax.dotted(node.value).endswith("assert_never")


def _has_code(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    is_bare_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    return not (is_bare_annotation or isinstance(node, _WITHOUT_CODE))


def _start(node: ast.stmt | ast.match_case) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
