"""Text from a repository or a tool, made harmless on a screen and in Markdown."""

import re

# Control characters, lone surrogates, and the marks that reorder text on screen.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Besides Markdown's own marks: autolinks, mentions, math, and the tags of site generators.
_MARKDOWN = (
    r"(?i)[\\`*\[\]|~#&<>$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(|:(?=//)|(?<=www)\.|\{(?=[{%])"
    r"|@(?=\w)|^[-+=:]|(?:(?<=^\d)|(?<=^\d\d))[.)]"
)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;", "@": "@&#8203;"}


def printable(text: str) -> str:
    """Spell out each character that a screen would obey. Line breaks and tabs stay."""
    if text.replace("\n", "").isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown(line: str) -> str:
    """Escape text as one line, which then reads as itself wherever it stands."""
    return re.sub(_MARKDOWN, lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), line)
