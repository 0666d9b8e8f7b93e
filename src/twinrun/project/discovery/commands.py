"""Recognise the tool that a command runs."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from twinrun.project.discovery.arguments import has_option, values_of
from twinrun.project.discovery.declaration import ToolRun
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.shell import (
    UNKNOWN,
    ShellCommand,
    after_options,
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
_WITH_SUBCOMMANDS = ("ty", "pyrefly", "zuban")
_NAMED = re.compile(r"\w[\w.-]*(\[[\w,-]+\])?(@\d[\w.]*|[=<>~!][^/]+)?")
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
    if command and command.program == "uv":
        return _uv_command(after_options(_known_words(command.args)))
    if not command or any(map(_OTHER_JOBS.fullmatch, command.args)):
        return None
    if not (run := _identify(command.path, _known_words(command.args))):
        return None
    beside = command.launcher_values("--with", "-w", "--from", "--spec")
    return replace(
        run,
        env={name: value for name, value in command.variables.items() if UNKNOWN not in value},
        requirements=(
            *run.requirements,
            *(w.replace("@", "==") for w in beside if _NAMED.fullmatch(w)),
        ),
        directory=next(iter(command.launcher_values("--directory")), "."),
    )


def _uv_command(words: tuple[str, ...]) -> ToolRun | None:
    """Return the tool behind `uv format` or `uv check`. Their other options are uv's own."""

    def pinned(package: str, option: str) -> tuple[str, ...]:
        return tuple(f"{package}=={v}" for v in values_of(words, [option]) if v[:1].isdigit())

    if words[:1] == ("check",) and not has_option(words, "--script", "--help"):
        return ToolRun("ty", (), requirements=pinned("ty", "--ty-version"))
    if words[:1] == ("format",):
        own = (word for word in words if word in ("--check", "--diff"))
        passed_on = words[words.index("--") + 1 :] if "--" in words else ()
        arguments = tuple(dict.fromkeys(own)) + passed_on
        return ToolRun("ruff-format", arguments, requirements=pinned("ruff", "--version"))
    return None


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
    if name == "dmypy" and (verb := next((w for w in words if w in ("run", "check")), None)):
        return ToolRun("mypy", words[words.index("--" if "--" in words else verb) + 1 :])
    if name == "zmypy" or (name, first) == ("zuban", "mypy"):
        return ToolRun("zuban", ("--mode=mypy", *words[name == "zuban" :]), requirements=pinned)
    if name in ("ruff", *_WITH_SUBCOMMANDS) and first == "check":
        return ToolRun(name, words[1:], requirements=pinned)
    if name in _WITH_SUBCOMMANDS or (name == "ruff" and first in _RUFF_OTHER_JOBS):
        return None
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
