"""Make untrusted text safe to show."""

import re

from twinrun.system.escaping import printable

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# A CI runner obeys these wherever they appear in a log.
_WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE)


def plain(text: str) -> str:
    """The text with no terminal escape or workflow command left in it. Line breaks stay."""
    text = printable(_COLOURS.sub("", text).replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(lambda match: f"{match[0]} ", text)


def one_line(text: str) -> str:
    lines = (line.strip() for line in text.split("\n"))
    return plain(" ".join(filter(None, lines)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
