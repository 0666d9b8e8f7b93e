"""What a handler's own code shows, where no framework describes it. In doubt it says nothing."""

import ast
from collections.abc import Iterator
from typing import Any

from twinrun.checks.http_api.operation import HttpParameter
from twinrun.checks.http_api.schema import Node
from twinrun.source import python as syntax

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_QUERY = ("args", "GET", "query_params")
_JSON_RESPONSES = ("jsonify", "JsonResponse", "JSONResponse", "Response")


def parse_handler(source: str) -> _Function | None:
    whole = f"if 1:\n{source}" if source[:1].isspace() else source
    node = next(iter(syntax.parse(whole.encode(errors="replace")).tree.body), None)
    node = node.body[0] if isinstance(node, ast.If) else node
    return node if isinstance(node, _Function) else None


def query_parameters(handler: _Function) -> list[HttpParameter]:
    """Return the parameters that are required, since `request.args[name]` always runs."""
    names = []
    for statement in handler.body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
            break
        for node in _walk(statement, ast.IfExp | ast.BoolOp | ast.Lambda):
            match node:
                case ast.Subscript(
                    ast.Attribute(ast.Name("request"), holder), ast.Constant(str(name))
                ) if holder in _QUERY:
                    names.append(name)
    return [HttpParameter("query", name, True, Node({})) for name in names]


def response_schema(handler: _Function) -> Node | None:
    """Return the fields of a success, if every `return` lists them."""
    fields: dict[str, Any] = {}
    for statement in handler.body:
        for node in _walk(statement, _Function):
            if isinstance(node, ast.Return) and not _is_error(node.value):
                shape = _shape(_payload(node.value))
                if "properties" not in shape:
                    return None
                for name, schema in shape["properties"].items():
                    fields[name] = schema if fields.get(name, schema) == schema else {}
    return Node({"properties": fields}) if fields else None


def _walk(node: ast.AST, closed: Any) -> Iterator[ast.AST]:
    if not isinstance(node, closed):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _walk(child, closed)


def _is_error(value: ast.expr | None) -> bool:
    match value:
        case ast.Tuple([_, status, *_]):
            statuses = [status]
        case ast.Call(keywords=keywords):
            statuses = [word.value for word in keywords if word.arg in ("status", "status_code")]
        case _:
            return False
    # A status that is not plainly a success may be an error, whose fields are no promise.
    successes = ("20", "OK", "CREATED", "ACCEPTED")
    return any(not any(mark in syntax.unparse(status) for mark in successes) for status in statuses)


def _payload(value: ast.expr | None) -> ast.expr | None:
    match value:
        case ast.Tuple([first, *_]):
            return _payload(first)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args, keywords):
            if name in _JSON_RESPONSES and args:
                return args[0]
            if name in ("jsonify", "dict") and not args:
                keys: list[ast.expr | None] = [ast.Constant(word.arg) for word in keywords]
                return ast.Dict(keys, [word.value for word in keywords])
    return value


def _shape(value: ast.expr | None) -> dict[str, Any]:
    match value:
        case ast.Dict(keys, values):
            names = [key.value if isinstance(key, ast.Constant) else None for key in keys]
            if all(isinstance(name, str) for name in names):
                return {"properties": dict(zip(names, map(_shape, values), strict=True))}
        case ast.ListComp(item) | ast.List([item]):
            return {"items": _shape(item)}
    return {}
