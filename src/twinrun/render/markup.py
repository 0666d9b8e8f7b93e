"""Markdown for untrusted text, escaped so that it cannot format, mention or link."""

import html
import re

from twinrun.render.text import one_line, plain
from twinrun.system import escaping

# A forge finds mentions, references, links and emoji after it has undone every escape.
_LIVE = re.compile(r"@|[#!](?=\d)|(?<=GH)-(?=\d)|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"
_LONGEST_LINE = 600
_LONGEST_BLOCK = 3000


def text(raw: str, longest: int = _LONGEST_LINE) -> str:
    """Escape text for use anywhere but at the start of a line."""
    parts = re.split(f"({_LIVE.pattern})", _cut(one_line(raw), longest), flags=_LIVE.flags)
    return "".join(
        part + _ZERO_WIDTH_SPACE if index % 2 else escaping.markdown(part)
        for index, part in enumerate(parts)
    )


def code(raw: str) -> str:
    return f"<code>{text(raw)}</code>"


def prose(raw: str, longest: int = _LONGEST_LINE) -> str:
    """Escape text, and show its `quoted` parts as code."""
    parts = re.split(r"`([^`]+)`", _cut(one_line(raw), longest))
    return "".join(
        code(part) if index % 2 else re.sub(r"\S(.*\S)?", lambda m: text(m[0], longest), part)
        for index, part in enumerate(parts)
    )


def block(raw: str, attributes: str = "", longest: int = _LONGEST_BLOCK) -> str:
    """Return a preformatted block. It is HTML, because content could close a fence."""
    shown = html.escape(_cut(plain(raw).strip("\n"), longest), quote=False)
    return f"<pre{attributes}>{shown.replace('@', '&#64;')}</pre>"


def folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def _cut(raw: str, longest: int) -> str:
    return raw if len(raw) <= longest else f"{raw[: longest - 1]}…"
