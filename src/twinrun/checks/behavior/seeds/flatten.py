"""Rewrite a test's statements so that they stand alone and show values in place of judging them."""

import ast
from collections.abc import Iterable
from typing import Any

from twinrun.source import python as syntax
from twinrun.source.python.nodes import parse_natively

# What an assertion in a loop or a callback looked at is gathered here.
SEEN = "seen"
# `self.cache` becomes `self_cache`.
MEMBER = "self_"
_EXPECTATIONS = ("raises", "warns", "deprecated_call", "catch_warnings", "subTest", "subtests")


def flatten(body: Iterable[ast.stmt], helpers: Iterable[str] = ()) -> list[str]:
    """Return the source of the rewritten statements, changing `body` in place.

    `helpers` are the assertions that the tests define.
    """
    flat = _Flattener(frozenset(helpers)).block(body)
    return [syntax.unparse(ast.fix_missing_locations(node)) for node in flat]


def is_literal(node: ast.AST) -> bool:
    return not any(isinstance(inner, ast.Name | ast.Call) for inner in ast.walk(node))


class _Flattener(ast.NodeTransformer):
    def __init__(self, helpers: frozenset[str]) -> None:
        self._helpers = helpers
        self._blocks = self._functions = 0
        self._has_own_self = False

    def block(self, body: Iterable[ast.stmt]) -> list[ast.stmt]:
        results = (self.visit(node) for node in body)
        return [node for each in results for node in (each if isinstance(each, list) else [each])]

    def generic_visit(self, node: Any) -> Any:
        outer = self._blocks
        if isinstance(node, ast.stmt) and hasattr(node, "body"):
            self._blocks += 1
        super().generic_visit(node)
        self._blocks = outer
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Any:
        outer = self._has_own_self
        self._has_own_self |= any(each.arg in ("self", "cls") for each in node.args.args)
        self._functions += 1
        node.returns = None
        self.generic_visit(node)
        self._functions -= 1
        self._has_own_self = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if getattr(node.value, "id", "") in ("self", "cls") and not self._has_own_self:
            return ast.Name(MEMBER + node.attr, node.ctx)
        return self.generic_visit(node)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        return ast.Global(node.names) if self._functions == 1 else node

    def visit_Await(self, node: ast.Await) -> Any:
        self.generic_visit(node)
        return node if self._functions else _call("asyncio.run", node.value)

    def visit_Return(self, node: ast.Return) -> Any:
        return self.generic_visit(node) if self._functions else []

    def visit_Import(self, node: ast.Import) -> Any:
        return [ast.Import([name]) for name in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        return [ast.ImportFrom(node.module, [name], node.level) for name in node.names]

    def visit_Assert(self, node: ast.Assert) -> Any:
        return self._show(_judged(node.test))

    def visit_Expr(self, node: ast.Expr) -> Any:
        call = node.value
        if isinstance(call, ast.Constant):
            return []
        name = syntax.dotted(call).rpartition(".")[2]
        is_assertion = name.startswith("assert") or name in _EXPECTATIONS
        if not isinstance(call, ast.Call) or not is_assertion or name in self._helpers:
            return self.generic_visit(node)
        if "raises" in name.lower() or "warns" in name.lower():
            start = 2 if "Regex" in name else 1
            if len(call.args) <= start:
                return []
            attempt = ast.Call(call.args[start], call.args[start + 1 :], call.keywords)
            return self._tolerate([ast.Expr(self.visit(attempt))])
        if name in ("assertIn", "assertNotIn") and len(call.args) > 1:
            return self._show([ast.Compare(call.args[0], [ast.In()], [call.args[1]])])
        count = 1 if "Instance" in name or name in ("assertTrue", "assertFalse") else 2
        return self._show(part for each in call.args[:count] for part in _judged(each))

    def visit_With(self, node: ast.With) -> Any:
        names = [syntax.dotted(item.context_expr).rpartition(".")[2] for item in node.items]
        expected = [name.startswith("assert") or name in _EXPECTATIONS for name in names]
        node.items = [item for item, drop in zip(node.items, expected, strict=True) if not drop]
        body = [self.generic_visit(node)] if node.items else self.block(node.body)
        return self._tolerate(body) if any("raises" in name.lower() for name in names) else body

    def visit_Try(self, node: ast.Try) -> Any:
        return self.generic_visit(node) if self._blocks else self.block(node.body)

    def _tolerate(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Suppress errors within a block. At the top level, none stops the next statement."""
        if not self._blocks or not body:
            return body
        return [ast.With([ast.withitem(_call("contextlib.suppress", ast.Name("Exception")))], body)]

    def _show(self, values: Iterable[ast.expr]) -> list[ast.stmt]:
        shown = (self.visit(value) for value in values if not isinstance(value, ast.Starred))
        return [ast.Expr(_call(f"{SEEN}.append", v) if self._blocks else v) for v in shown]


def _call(name: str, argument: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), [argument], [])


def _judged(test: ast.expr) -> list[ast.expr]:
    """Return the values that a condition is about."""
    if isinstance(test, ast.BoolOp):
        return [part for value in test.values for part in _judged(value)]
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _judged(test.operand)
    if isinstance(test, ast.Call) and syntax.dotted(test.func) == "isinstance":
        return test.args[:1]
    if not isinstance(test, ast.Compare):
        return [] if is_literal(test) or syntax.dotted(test).endswith("approx") else [test]
    sides = [part for side in (test.left, *test.comparators) for part in _judged(side)]
    if isinstance(test.ops[0], ast.In | ast.NotIn):
        return sides[-1:] if isinstance(test.comparators[0], ast.Attribute) else [test]
    if len(sides) < 2:
        return sides
    # The comparison may itself be the project's code. Its operands are copied, to be visited once.
    first = ast.Expression(sides[0])
    copied = parse_natively(f"({syntax.unparse(first)})").body[0]
    return [copied.value, test] if isinstance(copied, ast.Expr) else [test]


def method_as_function(node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
    """Turn a helper method of a test class into a function that needs no `self`."""
    decorators = {syntax.dotted(each) for each in node.decorator_list}
    if "staticmethod" not in decorators:
        node.args.args = node.args.args[1:]
    node.name, node.decorator_list = MEMBER + node.name, []
    return node
