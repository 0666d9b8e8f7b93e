"""A program: a few statements that use public names only.

The same text runs on both sides, and is the reproduction if they differ.
"""

import ast
import builtins
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS, parse_natively

BUILTINS = frozenset(dir(builtins)) - {"__file__", "__doc__", "_", "help", "exit", "quit"}

# A file, and the name of a test function in it.
Origin = tuple[str, str]


class Fragment(NamedTuple):
    """An expression, with the import statements that it needs."""

    text: str
    imports: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Statement:
    text: str
    node: ast.stmt

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_expression(self) -> bool:
        return isinstance(self.node, ast.Expr)

    @property
    def binds(self) -> frozenset[str]:
        return self._names[0]

    @property
    def reads(self) -> frozenset[str]:
        return self._names[1]

    def source(self, node: ast.expr | ast.keyword | ast.stmt) -> str:
        start, end = self._span(node)
        return self._bytes[start:end].decode()

    def with_replaced(self, node: ast.expr | ast.keyword | ast.stmt, text: str) -> str:
        start, end = self._span(node)
        return self._bytes[:start].decode() + text + self._bytes[end:].decode()

    def _span(self, node: ast.expr | ast.keyword | ast.stmt) -> tuple[int, int]:
        end = self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return self._line_starts[node.lineno - 1] + node.col_offset, end

    @cached_property
    def _bytes(self) -> bytes:
        return self.text.encode()

    @cached_property
    def _line_starts(self) -> list[int]:
        starts = [0]
        for line in self._bytes.split(b"\n"):
            starts.append(starts[-1] + len(line) + 1)
        return starts

    @cached_property
    def _names(self) -> tuple[frozenset[str], frozenset[str]]:
        binds, reads = syntax.names_in([self.node])
        if isinstance(self.node, ast.For | ast.With | ast.Try):
            reads -= set(binds)
        return frozenset(binds), frozenset(reads)


@functools.lru_cache(maxsize=12_000)
def statement(text: str) -> Statement:
    """Parse one statement. Any other text reads as `pass`."""
    try:
        (node,) = parse_natively(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Statement("pass", ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=4))
    return Statement(text, node)


@dataclass(frozen=True)
class Program:
    lines: tuple[str, ...]
    # It comes from a test or example that the change adds, edits or removes.
    is_edited: bool = False
    # And base does not have it.
    is_new: bool = False
    # How many mutations lie between it and something that a person wrote.
    distance: int = 0
    # It began with a call that was made from a signature alone.
    is_invented: bool = field(default=False, compare=False)
    origin: Origin | None = field(default=None, compare=False)

    @cached_property
    def statements(self) -> list[Statement]:
        return [statement(line) for line in self.lines]

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.lines))

    def with_lines(self, lines: Iterable[str]) -> Self:
        return replace(self, lines=tuple(lines))

    def spliced(
        self, start: int, stop: int, lines: Sequence[str], imports: Iterable[str] = ()
    ) -> Self:
        """Return the program with some lines replaced, and the imports whose names are free."""
        kept = [*self.lines[:start], *lines, *self.lines[stop:]]
        wanted = [line for line in dict.fromkeys(imports) if line not in kept]
        if wanted:
            taken = {name for line in kept for name in statement(line).binds}
            wanted = [line for line in wanted if not statement(line).binds & taken]
        return self.with_lines([*wanted, *kept])

    def slice(self, index: int, *, keep_calls: bool = True, also: Iterable[str] = ()) -> Self:
        """Return one statement with those that define, or may change, what it uses."""
        statements = self.statements[: index + 1]
        imported = {name for each in statements if each.is_import for name in each.binds}
        kept, needed = {index}, {*statements[index].reads, *also}
        for _ in range(2):
            for place in range(index - 1, -1, -1):
                each = statements[place]
                if place not in kept and _matters(each, needed, imported, keep_calls):
                    kept.add(place)
                    needed |= each.reads
        return self.with_lines(self.lines[place] for place in sorted(kept))

    def without_unused_imports(self) -> Self:
        statements = self.statements
        used = {"*"}.union(*(each.reads for each in statements))
        return self.with_lines(s.text for s in statements if not s.is_import or s.binds & used)

    def fresh_name(self, name: str) -> str:
        taken = BUILTINS.union(*(each.binds | each.reads for each in self.statements))
        return next(n for n in (name, *(f"{name}{i}" for i in range(2, 999))) if n not in taken)


def _matters(each: Statement, needed: set[str], imported: set[str], keep_calls: bool) -> bool:
    if each.binds & needed or "*" in each.binds:
        return True
    if not (each.reads & needed) - imported - BUILTINS:
        return False
    node = each.node
    if isinstance(node, ast.Expr):
        return keep_calls and isinstance(node.value, ast.Call | ast.Subscript)
    if isinstance(node, ast.Assign):
        return not each.binds
    return bool(node.decorator_list) if isinstance(node, DEFINITIONS) else True
