"""Small faults to plant in changed lines, the most telling first."""

import ast
import copy
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from twinrun.checks.tests.statements import Statement
from twinrun.source import python as syntax

_COMPARISONS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_OPERATORS: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.LShift: ast.RShift,
}
# Calls whose arguments and effects no good test would pin down.
_UNINTERESTING = re.compile(
    r"(^|\.)_*(log|logger|logging|LOG|LOGGER|warnings|metrics|statsd|gc)(\.|$)"
    r"|(^|\.)(print|warn|sleep|debug|flush|close|cast|TypeVar|lru_cache|getLogger)$"
)
_TUNING = re.compile(r"timeout|stacklevel|maxsize|delay|interval|buffer|chunk|version", re.I)
_NOT_RUN_OR_NOT_OURS = ("annotation", "returns", "decorator_list", "body", "orelse", "cases")


class Mutant(NamedTuple):
    line: int
    before: str
    after: str
    source: bytes


def mutants_of(data: bytes, statement: Statement, lines: Collection[int]) -> Iterator[Mutant]:
    """Return a statement's mutants that start on one of these lines."""
    module = syntax.parse(data)
    if _is_uninteresting(statement.node):
        return
    edits = [
        (rank, node, after)
        for node in _parts(statement.node)
        if node.lineno in lines
        for rank, after in _replacements(node, statement.node)
    ]
    for _, node, after in sorted(edits, key=lambda edit: edit[0]):
        if (source := _spliced(data, module, node, after)) and syntax.parse(source).ok:
            before = " ".join((ast.get_source_segment(module.text, node) or "").split())
            yield Mutant(node.lineno, before, after, source)


def _parts(statement: ast.stmt) -> Iterator[ast.stmt | ast.expr]:
    """Yield a statement and the expressions of its header."""
    yield statement
    fields = [v for name, v in ast.iter_fields(statement) if name not in _NOT_RUN_OR_NOT_OURS]
    pending = [each for value in fields for each in (value if isinstance(value, list) else [value])]
    while pending:
        node = pending.pop(0)
        is_foreign = isinstance(node, ast.stmt | ast.excepthandler | ast.arg | ast.JoinedStr)
        if isinstance(node, ast.AST) and not is_foreign and not _is_uninteresting(node):
            if isinstance(node, ast.expr):
                yield node
            pending += ast.iter_child_nodes(node)


def _is_uninteresting(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Call() as call) | (ast.Call() as call):
            return bool(_UNINTERESTING.search(syntax.dotted(call)))
        case ast.If(test=test, body=body, orelse=[]):
            is_platform = bool(re.search(r"sys\.(version|platform)|os\.name", syntax.unparse(test)))
            return is_platform or all(map(_is_uninteresting, body))
        case ast.keyword(arg=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return bool(_TUNING.search(name or ""))
    return isinstance(node, ast.Raise | ast.Assert | ast.Import | ast.ImportFrom)


def _replacements(node: ast.stmt | ast.expr, statement: ast.stmt) -> Iterator[tuple[int, str]]:
    """Yield replacements with their ranks: boundaries and logic, then values, then statements."""
    match node:
        case ast.Compare(ops=[first, *rest]) if type(first) in _COMPARISONS:
            yield 0, _with(node, ops=[_COMPARISONS[type(first)](), *rest])
        case ast.BoolOp(op=operator):
            yield 1, _with(node, op=ast.Or() if isinstance(operator, ast.And) else ast.And())
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield 1, syntax.unparse(operand)
        case ast.BinOp(op=operator) | ast.AugAssign(op=operator) if type(operator) in _OPERATORS:
            yield 2, _with(node, op=_OPERATORS[type(operator)]())
        case ast.Constant(value=bool(value)):
            yield 3, str(not value)
        case ast.Constant(value=int(value)) if abs(value) < 2**64:
            yield 3, str(value + 1)
        case ast.Expr(value=ast.Call() | ast.Await()) | ast.Break() | ast.Continue():
            yield 4, "pass"
        case ast.Return(value=ast.Call() | ast.Name() | ast.Attribute() | ast.Subscript()):
            yield 5, "return None"
    if isinstance(statement, ast.If) and node is statement.test:
        yield 4, "False"


def _with(node: ast.AST, **fields: object) -> str:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return syntax.unparse(changed)


def _spliced(
    data: bytes, module: syntax.Module, node: ast.stmt | ast.expr, after: str
) -> bytes | None:
    """Return the file with a node replaced, or None if it is not UTF-8, in which columns count."""
    text = module.text.encode(errors="replace")
    if text.splitlines() != data.removeprefix(b"\xef\xbb\xbf").splitlines():
        return None
    lines, last = text.split(b"\n"), node.end_lineno or node.lineno
    new = (f"({after})" if isinstance(node, ast.expr) else after).encode()
    line = lines[node.lineno - 1][: node.col_offset] + new + lines[last - 1][node.end_col_offset :]
    return b"\n".join([*lines[: node.lineno - 1], line, *lines[last:]])
