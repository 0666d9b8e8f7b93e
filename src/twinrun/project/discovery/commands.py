"""Recognise the tools in a command line, behind whatever launches them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.project.discovery.tools import ANALYZERS

# Stands for a substitution whose value only the task runner knows.
UNKNOWN = "\ue000"

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PYTHON = re.compile(r"(python|pypy)[\d.]*|py")
_RUNNERS = {"uv", "poetry", "pdm", "pipenv", "hatch", "rye", "pixi", "pipx", "coverage"}
_LAUNCHER_VALUES = re.compile(
    r"--(with|from|spec|group|only-group|extra|python|source|rcfile|include|omit|data-file"
    r"|concurrency|context)|-[WX]"
)
_ALIASES = {"py.test": "pytest", "pflake8": "flake8", "flake8p": "flake8"}
# With these a tool does something other than check the project.
_OTHER_JOBS = re.compile(
    r"-h|-V|--(help|version|verifytypes|createstub|watch|add-noqa|show-files|show-settings"
    r"|generate-rcfile|bug-report|collect-only|writebaseline)(=.*)?"
)
_RUFF_OTHER_JOBS = {"clean", "rule", "config", "linter", "server", "version", "analyze", "help"}
_FLAG = re.compile(r".*=.*|--(check|diff|fix|strict|no-|(dis)?allow-|warn-|ignore-missing|show-).*")
_SHELL_VALUE = re.compile(r"\$\{\{.*?\}\}|\$\([^)]*\)|\$\{[^}]*\}|\$[\w@*]+|`[^`]*`")


class Call(NamedTuple):
    tool: str
    words: tuple[str, ...]
    program: tuple[str, ...] = ()
    # The tool's own requirement, where the launcher names one: `uvx ruff@0.6.9`.
    requirements: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()


def calls_in_script(script: str) -> Iterator[Call]:
    """The tools that shell text runs from its own folder, and whose failure it heeds."""
    for line in _SHELL_VALUE.sub(UNKNOWN, script).replace("\\\n", " ").splitlines():
        if re.match(r"\s*(cd|pushd)\s", line) and "&&" not in line:
            return
        if re.search(r"\|\|\s*(true|:|echo|exit 0)", line):
            continue
        for words in _simple_commands(line):
            if words[0] in ("cd", "pushd"):
                break
            if call := recognise(words):
                yield call


def split_words(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return []


def recognise(command: Sequence[str]) -> Call | None:
    words = list(command)
    variables = []
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        variables.append((assignment[1], assignment[2]))
        del words[0]
    words = _past_launchers(words)
    if not words or any(_OTHER_JOBS.fullmatch(word) for word in words[1:]):
        return None
    call = _identify(words[0], _known_words(words[1:]))
    known = tuple(pair for pair in variables if UNKNOWN not in pair[1])
    return call._replace(variables=known) if call else None


def _identify(program: str, words: tuple[str, ...]) -> Call | None:
    name, _, version = posixpath.basename(program).replace("==", "@").partition("@")
    name = name.lstrip(UNKNOWN)
    name = _ALIASES.get(name, name)
    pinned = (f"{name}=={version}",) if version[:1].isdigit() else ()
    first = words[0] if words else ""
    if name == "unittest":
        return Call("unittest", words, ("-m", "unittest"))
    if first == "test" and name in ("django", "django-admin", "django-admin.py"):
        return Call("unittest", words[1:], ("-m", "django", "test"))
    if first == "test" and name == "manage.py":
        return Call("unittest", words[1:], (posixpath.normpath(program), "test"))
    if name == "hatch" and first in ("fmt", "check"):
        return Call("hatch", words)
    if name == "ruff" and first == "format":
        return Call("ruff-format", words[1:], requirements=pinned)
    if (name == "ruff" and first in _RUFF_OTHER_JOBS) or (name == "ty" and first != "check"):
        return None
    if name in ("ruff", "ty") and first == "check":
        return Call(name, words[1:], requirements=pinned)
    return Call(name, words, requirements=pinned) if name in (*ANALYZERS, "pytest") else None


def _past_launchers(words: list[str]) -> list[str]:
    while words:
        name = posixpath.basename(words[0])
        if name in _RUNNERS and words[1:2] == ["run"]:
            words = words[2:]
        elif name in ("uvx", "env", "time", "exec", UNKNOWN) or _PYTHON.fullmatch(name):
            words = words[1:]
        else:
            break
        while words and (words[0].startswith("-") or _ASSIGNMENT.fullmatch(words[0])):
            words = words[2 if _LAUNCHER_VALUES.fullmatch(words[0]) else 1 :]
    return words


def _known_words(words: Sequence[str]) -> tuple[str, ...]:
    """Without the unresolved words, and the options that they may be values of."""
    kept = []
    for word, following in zip(words, (*words[1:], ""), strict=False):
        may_take_value = word.startswith("-") and not _FLAG.fullmatch(word)
        is_unknown_value = UNKNOWN in following and not following.startswith("-")
        if UNKNOWN not in word and not (may_take_value and is_unknown_value):
            kept.append(word)
    return tuple(kept)


def _simple_commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(re.sub(r"\s\d>", " >", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    words: list[str] = []
    for token in tokens:
        if token and not token.strip("();<>|&"):
            if words:
                yield words
            words = []
        else:
            words.append(token)
