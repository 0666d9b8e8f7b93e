"""Describe an argument, and make the variation of it that a review asks for."""

from __future__ import annotations

import ast
import os
import tempfile
from typing import Any


def is_frame(value: object) -> bool:
    return type(value).__name__ == "DataFrame" and hasattr(value, "iloc")


def describe(value: Any) -> list[Any] | None:
    """Return the kind of an argument with its content, if it is one that can be varied."""
    if is_frame(value):
        return ["frame", [str(label) for label in value.columns[:12]]]
    if type(value) in (bool, int, float, str, bytes, list, tuple, set, dict) and is_plain(value):
        return ["literal", repr(value)[:2000]]
    return None


def is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) in (list, tuple, set, dict):
        items = [*value, *value.values()] if type(value) is dict else value
        return depth < 4 and len(value) < 50 and all(is_plain(each, depth + 1) for each in items)
    return value is None or type(value) in (bool, int, float, str, bytes)


def varied(value: Any, how: str, detail: Any = None) -> Any:
    """Return an argument, changed in the way that `how` names."""
    if how == "literal":
        return ast.literal_eval(detail)
    if how == "grown":
        return grown(value, detail)
    if how == "word added":
        return [*value, detail]
    if how.startswith("word"):
        return [*value[:detail], *other_words(value[detail], how), *value[detail + 1 :]]
    if how == "no rows":
        return value.iloc[:0].copy()
    if how == "row repeated":
        return value.iloc[[*range(len(value)), 0]].reset_index(drop=True)
    frame = value.copy()
    label = frame.columns[detail]
    frame[label] = frame[label].mask([row == 0 for row in range(len(frame))])
    return frame


def other_words(word: Any, how: str) -> list[str]:
    if how == "word dropped":
        return []
    path = os.path.join(tempfile.mkdtemp(), os.path.basename(word))
    if how == "word for an empty file":
        open(path, "w").close()
    return [path]


def grown(value: Any, size: int) -> Any:
    """Return a value of the same form with `size` items, which all differ."""
    if isinstance(value, (str, bytes)):
        return (value * size)[:size]
    if is_frame(value):
        return value.iloc[[n % len(value) for n in range(size)]].reset_index(drop=True)
    items = list(value.items() if isinstance(value, dict) else value)
    return type(value)(numbered(items[n % len(items)], n) for n in range(size))


def numbered(item: Any, number: int) -> Any:
    if isinstance(item, dict):
        return {key: numbered(each, number) for key, each in item.items()}
    if isinstance(item, (list, tuple)):
        return type(item)(numbered(each, number) for each in item)
    if type(item) in (int, float):
        return type(item)(number + 1)
    return f"{item}{number}" if isinstance(item, str) else item
