"""Helpers that make untrusted text safe to show, and lay it out."""

import re
from collections.abc import Iterable, Sequence

from twinrun.system.escaping import printable

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# A CI runner obeys these wherever they appear in a log.
_WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE)


def plain(text: str) -> str:
    """Return the text without terminal escapes and workflow commands. Line breaks stay."""
    text = printable(_COLOURS.sub("", text).replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(lambda match: f"{match[0]} ", text)


def one_line(text: str) -> str:
    lines = (line.strip() for line in text.split("\n"))
    return plain(" ".join(filter(None, lines)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dotted(parts: Iterable[str | None]) -> str:
    """Join the parts that are not empty on one line, with dots between them."""
    return one_line(" · ".join(filter(None, parts)))


def location(path: str | None, line: int | None) -> str:
    return f"{path}:{line}" if path and line else path or ""


def columns(rows: Sequence[Sequence[str]], widest: int = 100) -> list[str]:
    """Align the rows. A cell longer than `widest` pushes out only its own row."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [
        max((len(cell) for cell in column if len(cell) <= widest), default=0)
        for column in zip(*cells, strict=True)
    ]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
