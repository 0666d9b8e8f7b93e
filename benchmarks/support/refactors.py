"""Rewrites of one function that leave its behavior as it was."""

import ast
import copy
from collections.abc import Callable, Iterator

Rewrite = Callable[[ast.FunctionDef], bool]


def _blocks(function: ast.FunctionDef) -> Iterator[tuple[list[ast.stmt], int, ast.stmt]]:
    for node in ast.walk(function):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(block, list):
                yield from ((block, place, each) for place, each in enumerate(block))


def _not(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


def rename_locals(function: ast.FunctionDef) -> bool:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own -= {getattr(node, "arg", None) or getattr(node, "name", None) for node in nodes}
    if any(isinstance(node, ast.Global | ast.Nonlocal | ast.ClassDef) for node in nodes):
        return False
    for name in names:
        name.id += "_value" * (name.id in own)
    return bool(own) and "locals" not in {name.id for name in names}


def swap_branches(function: ast.FunctionDef) -> bool:
    for _, _, node in _blocks(function):
        if isinstance(node, ast.If) and node.orelse:
            node.test, node.body, node.orelse = _not(node.test), node.orelse, node.body
            return True
    return False


def apply_de_morgan(function: ast.FunctionDef) -> bool:
    for _, _, node in _blocks(function):
        if isinstance(node, ast.If) and isinstance(node.test, ast.BoolOp):
            other = ast.Or() if isinstance(node.test.op, ast.And) else ast.And()
            node.test = _not(ast.BoolOp(other, [_not(each) for each in node.test.values]))
            return True
    return False


def name_result(function: ast.FunctionDef) -> bool:
    for block, place, node in _blocks(function):
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Call | ast.BinOp):
            text = f"the_result = {ast.unparse(node.value)}\nreturn the_result"
            block[place : place + 1] = ast.parse(text).body
            return True
    return False


def unfold_comprehension(function: ast.FunctionDef) -> bool:
    for block, place, node in _blocks(function):
        value = getattr(node, "value", None)
        if isinstance(node, ast.Assign | ast.Return) and isinstance(value, ast.ListComp):
            body = ast.parse(f"yield {ast.unparse(value.elt)}").body
            for loop in reversed(value.generators):
                for test in reversed(loop.ifs):
                    body = [ast.If(test, body, [])]
                body = [ast.For(loop.target, loop.iter, body, [])]
            # A generator of its own keeps the loop's variables out of the function's scope.
            helper = ast.parse("def each_item(): pass").body[0]
            helper.body = body
            node.value = ast.parse("list(each_item())", mode="eval").body
            block.insert(place, helper)
            return True
    return False


def extract_body(function: ast.FunctionDef) -> bool:
    """Into an inner function, which adds a frame and a closure."""
    nodes = list(ast.walk(function))
    names = ", ".join(each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg))
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
        return False
    start = int(ast.get_docstring(function) is not None)
    inner, call = ast.parse(f"def perform({names}): pass\nreturn perform({names})").body
    inner.body, function.body[start:] = function.body[start:], [inner, call]
    return bool(inner.body) and not {"super", "locals"} & {getattr(n, "id", "") for n in nodes}


REWRITES: list[Rewrite] = [
    unfold_comprehension,
    apply_de_morgan,
    swap_branches,
    rename_locals,
    name_result,
    extract_body,
]


def rewritten(function: ast.FunctionDef, rewrite: Rewrite) -> str | None:
    """The function's new source, without indentation. None if the rewrite does not apply."""
    changed = copy.deepcopy(function)
    if not rewrite(changed):
        return None
    return ast.unparse(ast.fix_missing_locations(changed))
