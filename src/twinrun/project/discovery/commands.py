"""Recognise the tool that a command runs."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from twinrun.project.discovery.declaration import ToolRun
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.shell import (
    UNKNOWN,
    ShellCommand,
    command_of,
    commands_in,
    without_substitutions,
)

_ALIASES = {"py.test": "pytest", "pflake8": "flake8", "flake8p": "flake8"}
# With these a tool does something other than check the project.
_OTHER_JOBS = re.compile(
    r"-h|-V|--(help|version|verifytypes|createstub|watch|add-noqa|show-files|show-settings"
    r"|generate-rcfile|bug-report|collect-only|writebaseline)(=.*)?"
)
_RUFF_OTHER_JOBS = {"clean", "rule", "config", "linter", "server", "version", "analyze", "help"}
_FLAG = re.compile(r".*=.*|--(check|diff|fix|strict|no-|(dis)?allow-|warn-|ignore-missing|show-).*")


def runs_in_script(script: str) -> Iterator[ToolRun]:
    """Yield the tools that shell text runs from its own folder, and whose failure it heeds."""
    for command in commands_in(without_substitutions(script)):
        if command.program in ("cd", "pushd"):
            return
        if not command.may_fail and "--exit-zero" not in command.args:
            yield from filter(None, [recognise(command)])


def recognise(command: ShellCommand | None) -> ToolRun | None:
    """Return the check that a command runs, if twinrun knows its tool."""
    if command and command.program == "python" and command.operands:
        script = command_of(command.args[command.args.index(command.operands[0]) :])
        command = script and replace(script, prefix=command.prefix)
    if not command or any(map(_OTHER_JOBS.fullmatch, command.args)):
        return None
    run = _identify(command.path, _known_words(command.args))
    known = {name: value for name, value in command.variables.items() if UNKNOWN not in value}
    return replace(run, env=known) if run else None


def _identify(program: str, words: tuple[str, ...]) -> ToolRun | None:
    name, _, version = posixpath.basename(program).replace("==", "@").partition("@")
    name = name.lstrip(UNKNOWN)
    name = _ALIASES.get(name, name)
    pinned = (f"{name}=={version}",) if version[:1].isdigit() else ()
    first = words[0] if words else ""
    if name == "unittest":
        return ToolRun("unittest", words, ("-m", "unittest"))
    if first == "test" and name in ("django", "django-admin", "django-admin.py"):
        return ToolRun("unittest", words[1:], ("-m", "django", "test"))
    if first == "test" and name == "manage.py":
        return ToolRun("unittest", words[1:], (posixpath.normpath(program), "test"))
    if name == "hatch" and first in ("fmt", "check"):
        return ToolRun("hatch", words)
    if name == "ruff" and first == "format":
        return ToolRun("ruff-format", words[1:], requirements=pinned)
    if (name == "ruff" and first in _RUFF_OTHER_JOBS) or (name == "ty" and first != "check"):
        return None
    if name in ("ruff", "ty") and first == "check":
        return ToolRun(name, words[1:], requirements=pinned)
    return ToolRun(name, words, requirements=pinned) if name in (*ANALYZERS, "pytest") else None


def _known_words(words: Sequence[str]) -> tuple[str, ...]:
    """Return words without the unresolved ones, and the options that those may be values of."""
    kept = []
    for word, following in zip(words, (*words[1:], ""), strict=False):
        may_take_value = word.startswith("-") and not _FLAG.fullmatch(word)
        is_unknown_value = UNKNOWN in following and not following.startswith("-")
        if UNKNOWN not in word and not (may_take_value and is_unknown_value):
            kept.append(word)
    return tuple(kept)
