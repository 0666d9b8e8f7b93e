"""Annotations as plain data, `[kind, *arguments]`, and whether a value fits one."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import enum
import functools
import inspect
import itertools
import typing
from typing import Any, Iterable, Mapping

ANY: list[Any] = ["any"]
_NUMBERS = {float: (int, float), complex: (int, float, complex)}


def shape_of(annotation: Any, namespace: Mapping[str, Any], depth: int = 0) -> list[Any]:
    """Return an annotation as `any`, `union`, `literal`, `tuple` (of fixed length) or `class`."""
    inner = functools.partial(shape_of, namespace=namespace, depth=depth + 1)
    if depth > 6 or annotation in (inspect.Parameter.empty, Any):
        return ANY
    if annotation is None or annotation is type(None):
        return ["literal", None]
    if isinstance(annotation, (str, typing.ForwardRef)):
        text = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        return inner(_evaluate(text, namespace))
    for alias in ("__supertype__", "__value__", "__bound__"):
        if not isinstance(annotation, type) and getattr(annotation, alias, None) is not None:
            return inner(getattr(annotation, alias))
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if hasattr(annotation, "__metadata__"):
        return inner(annotation.__origin__)
    if origin is typing.Union or getattr(origin, "__name__", "") == "UnionType":
        return ["union", *map(inner, arguments)]
    if str(origin).endswith("Literal"):
        return ["literal", *arguments]
    if origin is tuple and arguments and arguments[-1] is not ...:
        return ["tuple", *map(inner, arguments)]
    kind = origin or annotation
    if not isinstance(kind, type):
        return ANY
    if issubclass(kind, enum.Enum):
        return ["literal", *kind]
    if kind in (collections.abc.Callable, type):
        arguments = ()
    return ["class", kind, *(inner(argument) for argument in arguments if argument is not ...)]


def fits(value: Any, shape: list[Any]) -> bool | None:
    """Return whether a value fits a shape, or None where the annotation does not say."""
    kind, *arguments = shape
    if kind == "union":
        verdicts = [fits(value, option) for option in arguments]
        return True if True in verdicts else None if None in verdicts else False
    if kind == "literal":
        return any(type(value) is type(option) and value == option for option in arguments)
    if kind == "tuple":
        same = isinstance(value, tuple) and len(value) == len(arguments)
        return same and _all_fit(zip(value, arguments))
    if kind == "any":
        return None
    expected, *items = arguments
    try:
        if not isinstance(value, _NUMBERS.get(expected, expected)):
            return False
    except TypeError:  # A protocol or a TypedDict.
        return None
    if isinstance(value, dict) and len(items) == 2:
        return _all_fit(pair for entry in value.items() for pair in zip(entry, items))
    if isinstance(value, (list, tuple, set, frozenset, str, bytes, dict)) and len(items) == 1:
        return _all_fit((item, items[0]) for item in value)
    return None if items and isinstance(value, collections.abc.Iterator) else True


def _all_fit(pairs: Iterable[tuple[Any, list[Any]]]) -> bool | None:
    verdicts = [fits(*pair) for pair in itertools.islice(pairs, 40)]
    return False if False in verdicts else None if None in verdicts else True


def _evaluate(text: str, namespace: Mapping[str, Any]) -> Any:
    """Evaluate an annotation leniently: its names or its syntax may not exist at run time."""
    try:
        return _resolve(ast.parse(text, mode="eval").body, namespace)
    except Exception:
        return Any


def _resolve(node: Any, namespace: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.BinOp):
        union: Any = typing.Union
        return union[_resolve(node.left, namespace), _resolve(node.right, namespace)]
    if isinstance(node, ast.Subscript):
        generic = _resolve(node.value, namespace)
        generic = getattr(typing, getattr(generic, "__name__", "").title(), generic)
        try:
            return generic[_resolve(node.slice, namespace)]
        except TypeError:
            return generic
    if isinstance(node, (ast.Tuple, ast.List)):
        items = [_resolve(item, namespace) for item in node.elts]
        return tuple(items) if isinstance(node, ast.Tuple) else items
    if isinstance(node, ast.Name):
        return namespace.get(node.id, getattr(builtins, node.id, getattr(typing, node.id, Any)))
    if isinstance(node, ast.Attribute):
        return getattr(_resolve(node.value, namespace), node.attr, getattr(typing, node.attr, Any))
    return node.value if isinstance(node, ast.Constant) else _resolve(node.value, namespace)
