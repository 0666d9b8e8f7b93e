"""Turn a value into fields: a text for each part that can differ by itself."""

from __future__ import annotations

import datetime
import enum
import io
import itertools
import os
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Any

MOST_ITEMS = 40
MOST_FIELDS = 1500
LONGEST_TEXT = 60_000
SHOWN_AS_TEXT = ("datetime", "decimal", "fractions", "uuid", "ipaddress", "pathlib")
MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?|\b1\d{9}\b(?:\.\d+)?")
ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")
# Read now, since a test may replace the clock or move to another folder.
STARTED, TODAY, FOLDER = time.time(), datetime.date.today(), os.getcwd()
NEAR_DAYS = {str(TODAY + datetime.timedelta(days)) for days in (-1, 0, 1)}
# Under a sandbox that cannot remap paths, each run has its home at a path of its own.
HOME = re.compile(rf"(?<![\w.]){re.escape(os.path.expanduser('~').rstrip('/') or '~')}(?![\w.-])")
TEMPORARY = re.compile(
    rf"(?:{re.escape(tempfile.gettempdir())}|/[^\s'\"]*/pytest-\d+)/(?:[^\s'\"/]+/)*(?:tmp\w{{8}}\b)?"
)


def steady(text: str) -> str:
    """Mask the parts of a text that depend on when and where the test runs."""

    def masked(moment: re.Match[str]) -> str:
        is_now = moment[1] in NEAR_DAYS if moment[1] else abs(float(moment[0]) - STARTED) < 86400
        return "<now>" if is_now else moment[0]

    text = text[:LONGEST_TEXT].replace(sys.prefix, "<environment>").replace(FOLDER, ".")
    text = TEMPORARY.sub("<tmp>/", HOME.sub("~", text))
    return ADDRESS.sub("<address>", MOMENT.sub(masked, text))


def flatten(value: Any, name: str, fields: dict[str, str], depth: int = 0) -> None:
    """Add a value's fields. None of its properties is read, and no iterator is advanced."""
    if len(fields) > MOST_FIELDS:
        return
    if (text := as_text(value)) is not None:
        fields[name] = text
    elif depth > 6:
        fields[name] = "<deeper>"
    else:
        for suffix, part in parts_of(value, depth):
            flatten(part, name + suffix, fields, depth + 1)


def as_text(value: Any) -> str | None:
    """Return the text of a value that has no parts."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if issubclass(kind, (bytes, bytearray)):
        return "b" + str(as_text(bytes(value).decode(errors="backslashreplace")))
    if issubclass(kind, str):
        return f"'{steady(str.__str__(value))}'"
    if issubclass(kind, (io.StringIO, io.BytesIO)):
        return "<closed>" if value.closed else as_text(value.getvalue())
    if issubclass(kind, float):
        return steady(f"{float(value):.12g}")
    if value is None or issubclass(kind, int) or kind.__module__.partition(".")[0] in SHOWN_AS_TEXT:
        return steady(str(value))
    if kind.__name__ in ("Timestamp", "Timedelta", "NAType", "NaTType"):
        return steady(str(value))
    return "<mock>" if hasattr(kind, "_extract_mock_name") else None


def parts_of(value: Any, depth: int) -> list[tuple[str, Any]]:
    kind = type(value)
    package, classes = kind.__module__.partition(".")[0], {each.__name__ for each in kind.__mro__}
    if package in ("pandas", "polars") and classes & {"DataFrame", "Series"}:
        return parts_of_frame(value.to_frame() if "Series" in classes else value)
    if package == "numpy" and hasattr(value, "tolist"):
        shape = [(" shape", str(value.shape)), (" type", str(value.dtype))] if value.shape else []
        return [*shape, ("", value[:MOST_ITEMS].tolist() if value.shape else value.item())]
    if "QuerySet" in classes and package != "builtins":
        return [("", list(value.all()[:MOST_ITEMS]))]
    if issubclass(kind, Mapping):
        items = itertools.islice(value.items(), 5 * MOST_ITEMS)
        return [(key_suffix(key), item) for key, item in items] or [(" length", 0)]
    if issubclass(kind, (set, frozenset)):
        return [("", sorted(as_text(each) or "" for each in value))]
    if issubclass(kind, (list, tuple)):
        return [
            *((f"[{n}]", item) for n, item in enumerate(value[:MOST_ITEMS])),
            (" length", len(value)),
        ]
    attributes = getattr(value, "__dict__", {}) if depth < 3 and not callable(value) else {}
    return [(f"->{name}", each) for name, each in attributes.items() if name[:1] != "_"]


def key_suffix(key: object) -> str:
    return f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{as_text(key)}]"


def parts_of_frame(frame: Any) -> list[tuple[str, Any]]:
    labels, top = [str(label) for label in frame.columns], frame.head(MOST_ITEMS)
    is_pandas = hasattr(top, "iloc")
    parts: list[tuple[str, Any]] = [(" columns", ", ".join(labels)), (" rows", len(frame))]
    for number, label in enumerate(labels[:MOST_ITEMS]):
        column = top.iloc[:, number] if is_pandas else top.to_series(number)
        parts += [(f"[{label!r}][{row}]", cell) for row, cell in enumerate(column.to_list())]
        parts.append((f"[{label!r}] type", str(column.dtype)))
    return [*parts, (" index", [str(each) for each in top.index])] if is_pandas else parts
