"""The named commands of a Makefile, a justfile or a manifest, and what each comes down to."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

from msgspec import Struct

from twinrun.project.files import ProjectFiles, Table, is_inside, strings, table
from twinrun.project.hatch import declared_environments, environments_file, expand_scripts
from twinrun.project.manifest import read_manifest
from twinrun.project.shell import MANAGERS, ShellCommand, commands_in, joined_lines
from twinrun.system.errors import InputError

RULE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_MOST_STEPS = 500
_LONGEST_TEXT = 2**20
# Where a manifest keeps scripts, and how a person runs one.
_TABLES = (
    ("pyproject.toml", "tool.pdm.scripts", "pdm run"),
    ("pyproject.toml", "tool.rye.scripts", "rye run"),
    ("pyproject.toml", "tool.poe.tasks", "poe"),
    ("pyproject.toml", "tool.taskipy.tasks", "task"),
    ("Pipfile", "scripts", "pipenv run"),
    ("pixi.toml", "tasks", "pixi run"),
    ("pyproject.toml", "tool.pixi.tasks", "pixi run"),
)
_RULE = re.compile(r"([^\s:=#][^:=#]*+)::?(?![:=])([^;#=]*+)(?:;(.*)|#.*)?")
_VARIABLE = re.compile(r"(?:export\s+)?(\w+)\s*[:?]*=\s*(.*)")


class Recipe(Struct, frozen=True):
    # From the project's folder.
    path: str
    line: int | None
    # Shell text. Each step runs in a shell of its own.
    steps: tuple[str, ...]
    # What a reader would look for, such as "the Hatch script `lint:all`".
    title: str
    # What its task runner installs for it.
    requirements: tuple[str, ...] = ()
    variables: dict[str, str] = {}


class Recipes:
    """A project's recipes, by the command that runs each: "make test", "hatch run lint"."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files

    @cached_property
    def named(self) -> dict[str, Recipe]:
        return self.rules | self.scripts

    @cached_property
    def rules(self) -> dict[str, Recipe]:
        """Return those of make and just."""
        return dict(each for runner in RULE_FILES for each in self._rules(runner))

    @cached_property
    def scripts(self) -> dict[str, Recipe]:
        """Return those of the manifests. A broken manifest has none."""
        found: dict[str, Recipe] = {}
        for scripts in (self._hatch_scripts(), *(self._scripts(*each) for each in _TABLES)):
            with contextlib.suppress(InputError):
                found.update(scripts)
        return found

    def text(self, name: str) -> str:
        """Return a file that a command names, or nothing if it is not the repository's."""
        text = self._files.lenient_text(name) if is_inside(self._files.path(name)) else ""
        return text if len(text) <= _LONGEST_TEXT else ""

    def behind(self, command: str) -> list[str]:
        """Return a command, then the text of each recipe and shell script that it leads to."""
        texts = [command]
        for text in texts:
            for step in (step for each in commands_in(text) for step in self.steps_of(each) or ()):
                if step not in texts and len(texts) < _MOST_STEPS:
                    texts.append(step)
        return texts

    def heeded(self, script: str) -> list[str]:
        """Return a script, and the recipes and shell scripts whose failure would fail it."""
        scripts = [script]
        for each in scripts:
            for command in takewhile(lambda c: c.program not in ("cd", "pushd"), commands_in(each)):
                # A manager's script is read apart, with what its environment installs.
                if not (command.may_fail or "-C" in command.args or self.is_script(command)):
                    called = [step for step in self.steps_of(command) or () if step not in scripts]
                    scripts += called if len(scripts) < _MOST_STEPS else ()
        return scripts

    def steps_of(self, command: ShellCommand) -> tuple[str, ...] | None:
        """Return the shell text that a command runs, or None if the repository defines none."""
        program, operands = command.program, command.operands
        if program in RULE_FILES:
            targets = [f"{program} {word}" for word in operands if "=" not in word]
            known = [self.rules[name] for name in targets or [program] if name in self.rules]
            return tuple(step for recipe in known for step in recipe.steps)
        if script := self._script_of(command):
            return script[0].steps
        in_shell = program in ("sh", "bash", "source", ".") and operands
        name = operands[0] if in_shell else command.path
        text = self.text(name) if in_shell or "/" in name else None
        is_shell = text and (in_shell or name.endswith(".sh") or re.match(r"#!.*sh\b", text))
        return (text,) if text and is_shell else None

    def is_script(self, command: ShellCommand) -> bool:
        """Tell whether a command runs a script that a manifest defines."""
        return self._script_of(command) is not None

    def spelled_out(self, command: str, depth: int = 10) -> str:
        """Return the shell text that a manager's script stands for. Anything else stays."""
        commands = list(commands_in(command))
        script = self._script_of(commands[0]) if len(commands) == 1 and depth else None
        if not script:
            return command
        recipe, args = script
        steps = [self.spelled_out(step, depth - 1) for step in recipe.steps]
        return " ".join([" && ".join(steps), *map(shlex.quote, args)])

    def _script_of(self, command: ShellCommand) -> tuple[Recipe, tuple[str, ...]] | None:
        manager = next((word for word in command.prefix if word in MANAGERS), None)
        if recipe := self.scripts.get(f"{manager} run {command.path}"):
            return recipe, command.args
        recipe = self.scripts.get(" ".join((command.program, *command.args[:1])))
        return (recipe, command.args[1:]) if recipe else None

    def _rules(self, runner: str) -> Iterator[tuple[str, Recipe]]:
        path, text = next(((n, t) for n in RULE_FILES[runner] if (t := self.text(n))), ("", ""))
        variables = {"MAKE": "make"}
        rules: dict[str, tuple[int, list[str]]] = {}
        current: list[str] = []
        for number, line in joined_lines(text):
            line = _as_make(line) if runner == "just" else line
            if line.startswith("\t"):
                step = line.strip().lstrip("@+")
                current.append(_may_fail(step[1:].lstrip("@ ")) if step[:1] == "-" else step)
            elif assigned := _VARIABLE.fullmatch(line):
                variables.setdefault(assigned[1], assigned[2].partition(" #")[0].strip("\"'"))
            elif rule := _RULE.fullmatch(line):
                needed = (f"{runner} {each}" for each in rule[2].split())
                current = [*needed, *filter(None, [rule[3]])]
                for name in rule[1].split():
                    first, earlier = rules.get(name, (number, []))
                    current[:0] = earlier
                    rules[name] = (first, current)
        default = next((name for name in rules if not name.startswith(".")), None)
        for name, (number, steps) in rules.items():
            recipe = Recipe(path, number, tuple(_substituted(s, variables) for s in steps), path)
            yield f"{runner} {name}", recipe
            if name == default:
                yield runner, recipe

    def _hatch_scripts(self) -> Iterator[tuple[str, Recipe]]:
        for env in declared_environments(self._files):
            path, manifest = environments_file(self._files), read_manifest(self._files)
            optional = manifest.optional(env.names("features"), env.names("dependency-groups"))
            declared = table(env.settings, "env-vars").items()
            variables = {name: str(text) for name, text in declared if "{" not in str(text)}
            for name, lines in expand_scripts(env.settings).items():
                steps = tuple(_with_defaults(line) for line in lines)
                number = self._line_of(path, f"envs.{env.family}.scripts", name)
                title = f"the Hatch script `{env.family}:{name}`"
                recipe = Recipe(
                    path, number, steps, title, (*env.dependencies, *optional), variables
                )
                yield f"hatch run {env.family}:{name}".replace(" default:", " "), recipe

    def _scripts(self, path: str, keys: str, runner: str) -> Iterator[tuple[str, Recipe]]:
        scripts: Table = table(self._files.toml(path), *keys.split("."))
        for name, script in scripts.items():
            steps = (_with_defaults(step) for step in _steps(script))
            # A step may name another script.
            others = scripts.keys() - {name}
            full = tuple(f"{runner} {s}" if s.partition(" ")[0] in others else s for s in steps)
            title = (
                f"the {runner.split()[0] if '.' not in keys else keys.split('.')[1]} task `{name}`"
            )
            if full:
                yield f"{runner} {name}", Recipe(path, self._line_of(path, keys, name), full, title)

    def _line_of(self, path: str, keys: str, name: str) -> int | None:
        text = self.text(path)
        key = re.compile(rf"^[ \t]*\"?{re.escape(name)}\"?\s*=", re.MULTILINE)
        found = key.search(text, max(text.find(keys), 0))
        return text.count("\n", 0, found.end()) + 1 if found else None


def _as_make(line: str) -> str:
    """Return a justfile's line as make would have it: a tab to indent, and no parameters."""
    line = re.sub(r"^alias +([\w-]+) *:=", r"\1:", line)
    return re.sub(r"^ +", "\t", re.sub(r"^@?([\w-]+)(?: [^:]*)?:(?!=)", r"\1:", line))


def _steps(script: object) -> list[str]:
    if isinstance(script, dict):
        if isinstance(argv := script.get("cmd"), list):
            return [shlex.join(strings(argv))]
        kinds = ("cmd", "shell", "composite", "sequence", "chain", "ref")
        return next((_steps(script[kind]) for kind in kinds if kind in script), [])
    if isinstance(script, list):
        return [step for each in script for step in _steps(each)]
    return [script.strip()] if isinstance(script, str) else []


def _with_defaults(step: str) -> str:
    """Return a script's line as it runs with no arguments given."""
    step = re.sub(r"\{root(:\w+)?\}", ".", step)
    step = re.sub(r"\{(?:args|posargs)(?::([^{}]*))?\}", lambda found: found[1] or "", step).strip()
    return _may_fail(step[2:]) if step.startswith("- ") else step


def _may_fail(step: str) -> str:
    return f"( {step} || true )"


def _substituted(step: str, variables: dict[str, str]) -> str:
    def value(use: re.Match[str]) -> str:
        return variables.get(use[1] or use[2], use[0])

    for _ in range(5):
        if len(step) < 2**14:
            step = re.sub(r"\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}", value, step)
    # One that the file leaves to the environment has to stay one word.
    return re.sub(r"\$\((\w+)\)", r"${\1}", step)
