"""Markdown and Mermaid in which text from source or from a response stays text."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from twinrun.codemap.location import MAP_FOLDER
from twinrun.codemap.notes import NOTICE
from twinrun.system import escaping


def text(words: str) -> str:
    return escaping.markdown(_one_line(words))


def code(words: str) -> str:
    """Return a code span, or escaped text if the words could end a span, a cell or a note."""
    line = _one_line(words)
    return f"`{line}`" if re.fullmatch(r"[\w ./:,()*^$?+=-]+", line) else text(line)


def signature(words: str) -> str:
    """Return a code span that may hold an annotation's marks, and so cannot stand in a table."""
    line = _one_line(words)
    return text(line) if re.search(r"[`<]|\{[{%]", line) else f"`{line}`"


def flowchart(labels: dict[str, str], arrows: Iterable[tuple[str, str, str]]) -> str:
    """Return a Mermaid chart. An arrow is its start's key, its label and its end's key."""
    ids = {key: f"n{position}" for position, key in enumerate(labels)}
    lines = [f'  {ids[key]}["{_label(label)}"]' for key, label in labels.items()]
    lines += [f'  {ids[start]} -->|"{_label(label)}"| {ids[end]}' for start, label, end in arrows]
    return "\n".join(["```mermaid", "flowchart LR", *lines, "```"])


class Page(Struct):
    # Within the map's folder.
    name: str
    title: str
    blocks: list[str] = []

    def add(self, *blocks: str) -> None:
        self.blocks += filter(None, blocks)

    def section(self, heading: str, *blocks: str) -> None:
        """Add a section, unless it would be empty."""
        if any(blocks):
            self.add(f"## {heading}", *blocks)

    def link(self, label: str, page: str) -> str:
        return f"[{label}]({self._route(f'{MAP_FOLDER}/{page}')})"

    def source(self, path: str, start: int = 0, end: int = 0, label: str = "") -> str:
        lines = anchor = ""
        if end > start:
            lines, anchor = f":{start}-{end}", f"#L{start}-L{end}"
        elif start:
            lines, anchor = f":{start}", f"#L{start}"
        return f"[{label or code(path + lines)}]({self._route(path)}{anchor})"

    def render(self) -> bytes:
        return (
            "\n\n".join([f"# {text(self.title)}", NOTICE.decode(), *self.blocks]) + "\n"
        ).encode()

    def _route(self, path: str) -> str:
        here = posixpath.dirname(f"{MAP_FOLDER}/{self.name}")
        if path.startswith(f"{MAP_FOLDER}/"):
            return quote(posixpath.relpath(f"/{path}", f"/{here}"))
        return "../" * (here.count("/") + 1) + quote(path)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    head = [f"| {' | '.join(headings)} |", "|" + " --- |" * len(headings)]
    return "\n".join([*head, *body]) if body else ""


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _one_line(words: str) -> str:
    return escaping.printable(" ".join(words.split()))


def _label(words: str) -> str:
    return re.sub(r"[^\w .,/-]", lambda mark: f"#{ord(mark[0])};", _one_line(words))
