"""Fill in tox's substitutions, such as `{toxinidir}` and `{posargs:tests}`."""

import re
from collections.abc import Callable

from twinrun.project.shell import UNKNOWN

_INNERMOST = re.compile(r"(?<![\\$])\{([^{}]*)\}")
_DEEPEST = 10
_LONGEST = 100_000
_VALUES = {"toxinidir": ".", "toxroot": ".", "/": "/", "envpython": "python", "envbindir": "bin"}


def substitute(text: str, look_up: Callable[[str, str], str]) -> str:
    """Return text as tox reads it with no arguments given. `look_up` gets a section and a key."""

    def value(match: re.Match[str]) -> str:
        kind, _, rest = match[1].partition(":")
        if reference := re.fullmatch(r"\[(.+)\](.+)", match[1]):
            return look_up(reference[1], reference[2])
        if kind == "posargs":
            return rest
        if kind == "env" and ":" in rest:
            return rest.partition(":")[2]
        return _VALUES.get(kind.replace("_", ""), UNKNOWN)

    for _ in range(_DEEPEST):
        text, count = _INNERMOST.subn(value, text[:_LONGEST])
        if not count:
            break
    return text
