"""The arguments of `setup()`, as far as they can be known without running setup.py."""

import ast
import warnings
from typing import Any

UNKNOWN = object()


def setup_arguments(data: bytes) -> dict[str, Any]:
    """Return the arguments. A computed one is UNKNOWN, as is the key "**" if any are hidden."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return {"**": UNKNOWN}
    names: dict[str, Any] = {}
    nodes = [node for node in ast.walk(module) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(nodes, key=lambda node: node.lineno):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]):
                names[name] = _value(node.value, names)
            case ast.Assign(targets=[ast.Subscript(ast.Name(id=name), ast.Constant(value=key))]):
                if isinstance(names.get(name), dict):
                    names[name][key] = _value(node.value, names)
            case ast.Call(func=ast.Name(id="setup") | ast.Attribute(attr="setup")):
                return _keywords(node, names)
    return {"**": UNKNOWN}


def _keywords(call: ast.Call, names: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keyword in call.keywords:
        value = _value(keyword.value, names)
        spread = keyword.arg is None and isinstance(value, dict)
        found |= value if spread else {keyword.arg or "**": value}
    return found


def _value(node: ast.expr | None, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names.get(name, UNKNOWN)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item, names) for item in items]
        case ast.Dict(keys=keys, values=values):
            pairs = zip((_value(key, names) for key in keys), values, strict=True)
            return {key: _value(value, names) for key, value in pairs if isinstance(key, str)}
        case ast.Call(func=ast.Name(id="dict")):
            return _keywords(node, names)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            parts = [_value(left, names), _value(right, names)]
            return [item for part in parts for item in (part if type(part) is list else [UNKNOWN])]
    return UNKNOWN
