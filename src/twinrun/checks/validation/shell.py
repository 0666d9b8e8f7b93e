"""Read shell text well enough to tell which programs it runs. Nothing here runs any."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

# Each has a `run` that means "in the project's environment".
MANAGERS = ("uv", "poetry", "pdm", "hatch", "pipenv", "rye")
# Options of `run` that take a value.
VALUED_OPTIONS = ("--group", "--only-group", "--no-group", "--extra", "--package", "--python", "-p")

_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "}", "$"}
_WRAPPERS = {"env", "time", "nice", "exec", "command", "nohup", "timeout", "xargs", "xvfb-run"}
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")


class Call(Struct, frozen=True):
    """A program and its arguments, with `uv run`, `python -m` and their like taken off."""

    program: str
    args: tuple[str, ...]
    # The program as written, with its folder.
    path: str
    # The words taken off, assignments included.
    prefix: tuple[str, ...] = ()

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.args if not word.startswith("-"))

    def __str__(self) -> str:
        return " ".join((self.program, *self.args))


def calls_in(text: str) -> Iterator[Call]:
    """A redirection of output is given as a call of `>`."""
    for line in text.replace("\\\n", " ").splitlines():
        words: list[str] = []
        tokens = iter(_tokens(line))
        for token in tokens:
            if not token or token.strip("();<>|&"):
                words.append(token)
            elif "(" not in token and token.strip("&|") in ("<", ">", ">>", "<<", "<<<"):
                target = next(tokens, "")
                words = words[:-1] if words and words[-1].isdigit() else words
                if ">" in token and not token.endswith("&"):
                    yield Call(">", (target,), ">")
            else:
                yield from filter(None, [call_of(words)])
                words = []
        yield from filter(None, [call_of(words)])


def call_of(words: Sequence[str]) -> Call | None:
    start = 0
    while start < len(words) and (width := _wrapper_width(words[start:])):
        start += width
    if start >= len(words):
        return None
    program = posixpath.basename(words[start])
    program = "python" if _PYTHON.fullmatch(program) else program
    return Call(program, tuple(words[start + 1 :]), words[start], tuple(words[:start]))


def _wrapper_width(words: Sequence[str]) -> int:
    """How many leading words only say how to run the rest."""
    first, rest = posixpath.basename(words[0]), words[1:]
    if first in _KEYWORDS or _ASSIGNMENT.fullmatch(words[0]):
        return 1
    if first in _WRAPPERS:
        return 1 + _leading(rest, r"-.*|[\d.]+[smh]?", ())
    if first in MANAGERS and rest and rest[0] == "run":
        return 2 + _leading(rest[1:], r"-.*", (*VALUED_OPTIONS, "--with"))
    if first == "coverage" and rest and rest[0] == "run":
        return 2 + _leading(rest[1:], r"-.*", ("--source", "--rcfile", "--omit", "--include"))
    if _PYTHON.fullmatch(first):
        options = _leading(rest, r"-[^cm]*", ("-W", "-X"))
        if options < len(rest) and re.fullmatch(r"-[A-Za-z]*m", rest[options]):
            return 2 + options
    return 0


def _leading(words: Sequence[str], pattern: str, valued: Sequence[str]) -> int:
    count = 0
    while count < len(words) and re.fullmatch(pattern, words[count]):
        count += 2 if words[count] in valued else 1
    return count


def _tokens(line: str) -> list[str]:
    # What stands in backquotes is a command too, and `#` starts a comment only as a word.
    line = re.sub(r"(^|\s)#[^'\"]*$|^\s*#.*", "", line).replace("`", ";")
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # A quotation that goes on in the next line.
        return re.findall(r"[();<>|&]+|[^\s();<>|&'\"]+", line)
