"""Read shell text well enough to tell which programs it runs. Nothing here runs any."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

# Stands for a substitution whose value is known only when the command runs.
UNKNOWN = "\ue000"
# Each has a `run` that means "in the project's environment".
MANAGERS = ("uv", "poetry", "pdm", "hatch", "pipenv", "pixi", "rye")
# The options of a launcher that take a value.
VALUED_OPTIONS = (
    *("--group", "--only-group", "--no-group", "--extra", "--no-extra", "--package", "--spec"),
    *("--python", "-p", "--python-platform", "--python-preference", "--project", "--directory"),
    *("--with", "-w", "--with-editable", "--with-requirements", "--from", "--env-file"),
    *("--constraints", "-c", "--build-constraints", "-b", "--overrides", "--resolution"),
    *("--prerelease", "--prerelease-package", "--fork-strategy", "--exclude-newer"),
    *("--exclude-newer-package", "--upgrade-package", "-P", "--upgrade-group", "--link-mode"),
    *("--reinstall-package", "--refresh-package", "--no-sources-package", "--no-build-package"),
    *("--no-binary-package", "--no-build-isolation-package", "--no-editable-package"),
    *("--index", "--default-index", "--index-url", "-i", "--extra-index-url", "--index-strategy"),
    *("--find-links", "-f", "--keyring-provider", "--torch-backend", "--allow-insecure-host"),
    *("--config-setting", "-C", "--config-settings-package", "--config-file", "--cache-dir"),
    *("--color", "--preview-features", "--tls-ca-store", "--env", "--environment", "-e"),
)
_COVERAGE_VALUES = (
    "--source",
    "--rcfile",
    "--omit",
    "--include",
    "--data-file",
    "--concurrency",
    "--context",
)
# The programs that run the rest of their line, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("time", "exec", "command", "nohup", "dbus-run-session"), ()),
    "env": ("-u", "--unset"),
    "nice": ("-n",),
    "timeout": ("-k", "--kill-after", "-s", "--signal"),
    "xargs": ("-I", "-n", "-P"),
    "xvfb-run": ("-s", "--server-args", "-n", "--server-num", "-e", "-f", "-p", "-w"),
}

_LONGEST_LINE = 2**14
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "}", "$"}
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")
_SUBSTITUTION = re.compile(r"\$\{\{.*?\}\}|\$\([^)]*\)|\$\{[^}]*\}|\$[\w@*]+|`[^`]*`")
_IGNORES_FAILURE = re.compile(r"\|\|\s*(true|:|echo|exit 0)")


class ShellCommand(Struct, frozen=True):
    """A program and its arguments, with `uv run`, `python -m` and their like taken off."""

    program: str
    args: tuple[str, ...]
    # The program as written, with its folder.
    path: str
    # The words taken off, assignments included.
    prefix: tuple[str, ...] = ()
    # Whether its line goes on when it fails, as with `|| true`, or cannot be read for sure.
    may_fail: bool = False

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.args if not word.startswith("-"))

    @property
    def variables(self) -> dict[str, str]:
        """Return what is assigned in front of the program."""
        return {m[1]: m[2] for m in map(_ASSIGNMENT.fullmatch, self.prefix) if m}

    @property
    def is_fetched(self) -> bool:
        """Return whether a launcher installs the program apart from the project."""
        return bool({"uvx", "pipx", "tool"}.intersection(map(posixpath.basename, self.prefix)))

    def launcher_values(self, *names: str) -> list[str]:
        """Return the values of some options of the launcher, as in `uv run --with NAME`."""
        words = [
            part
            for word in self.prefix
            for part in (word.split("=", 1) if word[:2] == "--" else [word])
        ]
        return [value for name, value in pairwise(words) if name in names]

    def __str__(self) -> str:
        return " ".join((self.program, *self.args))


def commands_in(text: str) -> Iterator[ShellCommand]:
    """Yield each command. A redirection of output is given as a command named `>`."""
    for _, line in joined_lines(text):
        may_fail = bool(_IGNORES_FAILURE.search(line)) or not split_words(line)
        for words in _simple_commands(line):
            if command := command_of(words):
                yield replace(command, may_fail=may_fail)


def command_of(words: Sequence[str]) -> ShellCommand | None:
    """Return the command that a list of words runs, or None if it names no program."""
    start = 0
    while start < len(words) and (width := _launcher_width(words[start:])):
        start += width
    if start >= len(words):
        return None
    program = posixpath.basename(words[start])
    program = "python" if _PYTHON.fullmatch(program) else program
    return ShellCommand(program, tuple(words[start + 1 :]), words[start], tuple(words[:start]))


def after_options(words: Sequence[str]) -> tuple[str, ...]:
    """Return a manager's arguments from its subcommand on."""
    return tuple(words[_leading(words, r"-.*", VALUED_OPTIONS) :])


def without_substitutions(text: str) -> str:
    """Return shell text with its own variables filled in, and UNKNOWN for other substitutions."""
    known: dict[str, str] = {}
    lines = []
    for _, line in joined_lines(text):
        lines.append(_SUBSTITUTION.sub(lambda use: known.get(use[0].strip("${}"), UNKNOWN), line))
        words = [word for word in split_words(lines[-1][:_LONGEST_LINE]) if word != "export"]
        if len(words) == 1 and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            known[assignment[1]] = assignment[2]
    return "\n".join(lines)


def split_words(line: str) -> list[str]:
    """Split a command that no shell runs. One with an open quotation has no words."""
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return []


def joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, those that end in a backslash joined to the next."""
    held, first = "", 0
    for number, line in enumerate(f"{text}\n".split("\n"), start=1):
        held, first = (f"{held} {line.strip()}", first) if held else (line.rstrip(), number)
        if held.endswith("\\") and len(held) < _LONGEST_LINE:
            held = held[:-1].rstrip()
        else:
            yield first, held
            held = ""


def _simple_commands(line: str) -> Iterator[list[str]]:
    words: list[str] = []
    tokens = iter(_tokens(line))
    for token in tokens:
        if not token or token.strip("();<>|&"):
            words.append(token)
        elif "(" not in token and token.strip("&|") in ("<", ">", ">>", "<<", "<<<"):
            target = next(tokens, "")
            words = words[:-1] if words and words[-1].isdigit() else words
            if ">" in token and not token.endswith("&"):
                yield [">", target]
        else:
            yield words
            words = []
    yield words


def _launcher_width(words: Sequence[str]) -> int:
    """Return how many leading words only say how to run the rest."""
    first, rest = posixpath.basename(words[0]), words[1:]
    if first in _KEYWORDS or _ASSIGNMENT.fullmatch(words[0]):
        return 1
    if first in _WRAPPERS:
        return 1 + _leading(rest, r"-.*|[\d.]+[smh]?", _WRAPPERS[first])
    if first in ("uvx", UNKNOWN):
        return 1 + _leading(rest, r"-.*", (*VALUED_OPTIONS, "-W", "-X"))
    if first in (*MANAGERS, "pipx", "coverage"):
        valued = _COVERAGE_VALUES if first == "coverage" else VALUED_OPTIONS
        verb = _leading(rest, r"-.*|tool" if first == "uv" else r"-.*", valued)
        if list(rest[verb : verb + 1]) == ["run"]:
            return 2 + verb + _leading(rest[verb + 1 :], r"-.*", valued)
    if _PYTHON.fullmatch(first):
        options = _leading(rest, r"-[WX].*|-[^cm]*", ("-W", "-X"))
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
