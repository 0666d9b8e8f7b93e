"""Make untrusted text safe to show."""

import re

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, lone surrogates, and the marks that reorder text on screen.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A CI runner obeys these wherever they appear in a log.
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)


def plain(text: str) -> str:
    """The text with no terminal escape or workflow command left in it. Line breaks stay."""
    text = _COLOURS.sub("", text).replace("\r\n", "\n")
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return _WORKFLOW_COMMAND.sub(lambda match: f"{match[0]} ", text)


def one_line(text: str) -> str:
    return plain(re.sub(r"\s*\n\s*", " ", text.strip()))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
