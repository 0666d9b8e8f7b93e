"""Find the commands of CI that look like checks, so that a review can name those that it omits."""

import re
from collections.abc import Iterator

from twinrun.project.discovery.commands import recognise
from twinrun.project.discovery.declaration import OtherStep
from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.precommit import running_hooks
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.discovery.workflows import Step
from twinrun.project.files import ProjectFiles
from twinrun.project.recipes import Recipes
from twinrun.project.shell import (
    MANAGERS,
    UNKNOWN,
    ShellCommand,
    command_of,
    commands_in,
    without_substitutions,
)
from twinrun.project.tox import read_tox

_CHECK_WORD = re.compile(
    r"check(?!out|sum)|lint|(?<!la)(?<!at)test|verify|validat|audit|spell", re.I
)
_CHECKERS = {
    *("vulture", "deptry", "interrogate", "pydocstyle", "pycodestyle", "pyflakes", "typos"),
    *("zizmor", "refurb", "safety", "semgrep", "tach", "xenon", "pyre", "pytype", "behave"),
    *("doc8", "pyroma", "nose2", "trial", "stestr"),
}
# These set things up, report, or are read in their own right.
_NOT_CHECKS = {
    *MANAGERS,
    *("make", "just", "tox", "nox", "pip", "pipx", "git", "gh", "docker", "coverage", "codecov"),
    *("coveralls", "twine", "build", "echo", "printf", "test", "[", "[[", ">", "cat", "ls", "rm"),
    *(
        "cp",
        "mv",
        "mkdir",
        "cd",
        "export",
        "grep",
        "sed",
        "curl",
        "wget",
        "sudo",
        "apt-get",
        "brew",
    ),
    *("npm", "npx", "pnpm", "yarn", "cargo", "conda", "source", ".", "chmod", "for", "tar", "venv"),
    *("createdb", "psql", "mysql", "touch", "which", "set", "exit", "twinrun"),
}


def steps_like_checks(evidence: Evidence) -> list[OtherStep]:
    """Return one for each name, those that twinrun runs included."""
    found: dict[str, OtherStep] = {}
    for step in evidence.steps:
        files = evidence.files.at(step.folder)
        lines = files.root.lenient_text(step.source).splitlines()
        for command in _commands(step, files):
            if name := _name_as_check(command, step, files):
                launcher = ("uvx",) if command.is_fetched else _python_prefix(command)
                words = (*launcher, command.path, *command.args)
                numbers = (n for n, line in enumerate(lines, 1) if f" {command.path}" in line)
                other = OtherStep(
                    name=name,
                    argv=tuple(word.replace(UNKNOWN, "…") for word in words),
                    source=step.source,
                    line=next((n for n in numbers if "name:" not in lines[n - 1]), None),
                    folder=step.folder,
                )
                found.setdefault(name, other)
    return list(found.values())


def _commands(step: Step, files: ProjectFiles) -> Iterator[ShellCommand]:
    """Yield a step's commands, with those of the scripts and tox environments that it names."""
    recipes = Recipes(files)
    for command in commands_in(without_substitutions(step.script)):
        if command.program in ("cd", "pushd"):
            return
        if recipes.is_script(command):
            texts = recipes.behind(" ".join((*command.prefix, command.path, *command.args)))
            called = (each for text in texts for each in commands_in(text))
            yield from (each for each in called if recipes.steps_of(each) is None)
        elif command.program == "tox" and (tox := read_tox(files)):
            named = re.findall(r"[\w.-]+", " ".join(w.removeprefix("-e") for w in command.args))
            for env in (env for env in tox.environments() if env.name in named):
                yield from filter(None, map(command_of, env.commands))
        elif not command.may_fail and not recipes.steps_of(command):
            yield command


def _name_as_check(command: ShellCommand, step: Step, files: ProjectFiles) -> str | None:
    if run := recognise(command):
        return run.tool if run.tool in ANALYZERS else None
    program = command.program.partition("@")[0].partition("==")[0]
    if program in ("pre-commit", "prek"):
        has_other_hooks = "run" in command.args and running_hooks(files).difference(ANALYZERS)
        return "pre-commit" if has_other_hooks else None
    is_script = program == "python" and command.operands and "-c" not in command.args
    name = command.operands[0].rpartition("/")[2] if is_script else program
    if name in _NOT_CHECKS or name in (*ANALYZERS, "python", "pytest") or UNKNOWN in name:
        return None
    if not re.fullmatch(r"\w[\w.-]*", name) or {"--version", "--help"}.intersection(command.args):
        return None
    verb = command.operands[1 if is_script else 0 :][:1]
    looks_like_one = (
        name in _CHECKERS
        or _CHECK_WORD.search(name)
        or {"check", "lint", "test"}.intersection(verb)
        or {"--check", "--strict", "-W", "doctest"}.intersection(command.args)
        or (
            ("run" in command.prefix or command.is_fetched)
            and not is_script
            and _CHECK_WORD.search(step.title)
        )
    )
    return re.sub(r"\W+", "-", name.removesuffix(".py")) if looks_like_one else None


def _python_prefix(command: ShellCommand) -> tuple[str, ...]:
    return ("python", "-m") if command.prefix[-1:] == ("-m",) else ()
