"""The fenced code blocks of a Markdown text."""

from typing import Any, NamedTuple


class CodeBlock(NamedTuple):
    # In lower case, and empty where the fence names none.
    language: str
    text: str
    # The lines that it takes up, counted from 1. The first is the opening fence.
    lines: range

    @property
    def code_lines(self) -> range:
        """Return the numbers of the lines between the fences."""
        first = self.lines.start + 1
        return range(first, first + len(self.text.splitlines()))


def code_blocks(text: str) -> list[CodeBlock]:
    """Return the fenced blocks, however deeply they are indented, as docstrings indent theirs."""
    if "```" not in text and "~~~" not in text:
        return []
    from markdown_it import MarkdownIt

    parser = MarkdownIt("zero").enable(["fence", "list", "blockquote"]).disable("inline")
    parser.block.ruler.at("paragraph", _skip_line)
    return [
        CodeBlock(_language(token.info), token.content, range(token.map[0] + 1, token.map[1] + 1))
        for token in parser.parse(text)
        if token.type == "fence" and token.map
    ]


def _skip_line(state: Any, line: int, *_: object) -> bool:
    """Pass over one line of prose. A whole paragraph would swallow an indented fence after it."""
    state.line = line + 1
    return True


def _language(info: str) -> str:
    """Return the language from `sh`, `sh title="a"`, `{sh}` or `{.sh}`."""
    return next(iter(info.lower().split()), "").strip("{}.,")
