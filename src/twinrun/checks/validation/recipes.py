"""The named commands of a Makefile, a justfile or a manifest, and what each comes down to."""

import contextlib
import functools
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from twinrun.checks.validation.shell import MANAGERS, Call, calls_in
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_RULE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_MOST_STEPS = 500
# Where a manifest keeps scripts, and how a person runs one.
_TABLES = (
    ("hatch.toml", "envs.default.scripts", "hatch run"),
    ("pyproject.toml", "tool.hatch.envs.default.scripts", "hatch run"),
    ("pyproject.toml", "tool.pdm.scripts", "pdm run"),
    ("pyproject.toml", "tool.rye.scripts", "rye run"),
    ("pyproject.toml", "tool.poe.tasks", "poe"),
    ("pyproject.toml", "tool.taskipy.tasks", "task"),
    ("Pipfile", "scripts", "pipenv run"),
)
_RULE = re.compile(r"([\w./ -]+?)\s*::?(?!=)\s*([^;#=]*)(?:;(.*)|#.*)?")
_VARIABLE = re.compile(r"(?:export\s+)?(\w+)\s*[:?]*=\s*(.*)")


class Recipe(Struct, frozen=True):
    path: str
    line: int | None
    # Shell text, a line each.
    steps: tuple[str, ...]


class Recipes:
    """By the command that runs each, such as "make test" or "hatch run lint"."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read

    @functools.cached_property
    def named(self) -> dict[str, Recipe]:
        found: dict[str, Recipe] = {}
        for command, recipe in (*self._rules("make"), *self._rules("just"), *self._scripts()):
            found.setdefault(command, recipe)
        return found

    def text(self, name: str) -> str | None:
        data = self._read(posixpath.normpath(name))
        with contextlib.suppress(InputError):
            return None if data is None else userfiles.decode(data, name, 2**20)
        return None

    def behind(self, command: str) -> list[str]:
        """A command, then the text of each recipe and shell script that it leads to."""
        texts = [command]
        for text in texts:
            for step in (step for call in calls_in(text) for step in self.steps_of(call) or ()):
                if step not in texts and len(texts) < _MOST_STEPS:
                    texts.append(step)
        return texts

    def steps_of(self, call: Call) -> tuple[str, ...] | None:
        """None for a program that the repository does not define."""
        if call.program in _RULE_FILES:
            targets = [f"{call.program} {word}" for word in call.operands if "=" not in word]
            known = [self.named[name] for name in targets or [call.program] if name in self.named]
            return tuple(step for recipe in known for step in recipe.steps)
        if script := self._script_of(call):
            return script[0].steps
        in_shell = call.program in ("sh", "bash", "source", ".") and call.operands
        name = call.operands[0] if in_shell else call.path
        text = self.text(name) if in_shell or "/" in name else None
        is_shell = text and (in_shell or name.endswith(".sh") or re.match(r"#!.*sh\b", text))
        return (text,) if text and is_shell else None

    def spelled_out(self, command: str, depth: int = 10) -> str:
        """A manager's script as the shell text that it stands for. Anything else stays."""
        calls = list(calls_in(command))
        script = self._script_of(calls[0]) if len(calls) == 1 and depth else None
        if not script:
            return command
        recipe, args = script
        steps = [self.spelled_out(step, depth - 1) for step in recipe.steps]
        return " ".join([" && ".join(steps), *map(shlex.quote, args)])

    def _script_of(self, call: Call) -> tuple[Recipe, tuple[str, ...]] | None:
        manager = next((word for word in call.prefix if word in MANAGERS), None)
        if recipe := self.named.get(f"{manager} run {call.path}"):
            return recipe, call.args
        if call.program not in _RULE_FILES and call.args:
            recipe = self.named.get(f"{call.program} {call.args[0]}")
        return (recipe, call.args[1:]) if recipe else None

    def _rules(self, runner: str) -> Iterator[tuple[str, Recipe]]:
        path, text = next(((n, t) for n in _RULE_FILES[runner] if (t := self.text(n))), ("", ""))
        variables = {"MAKE": "make"}
        rules: dict[str, tuple[int, list[str]]] = {}
        current: list[str] = []
        for number, line in logical_lines(text):
            if runner == "just":  # As make would have it: a tab to indent, and no parameters.
                line = re.sub(r"^ +", "\t", re.sub(r"^@?([\w-]+) [^:]*:(?!=)", r"\1:", line))
            if line.startswith("\t"):
                current.append(line.strip().lstrip("@+-"))
            elif assigned := _VARIABLE.fullmatch(line):
                variables.setdefault(assigned[1], assigned[2].partition(" #")[0])
            elif rule := _RULE.fullmatch(line):
                current = [
                    *(f"{runner} {each}" for each in rule[2].split()),
                    *filter(None, [rule[3]]),
                ]
                for name in rule[1].split():
                    first, earlier = rules.get(name, (number, []))
                    current[:0] = earlier
                    rules[name] = (first, current)
        for name, (number, steps) in rules.items():
            recipe = Recipe(path, number, tuple(_substituted(step, variables) for step in steps))
            yield f"{runner} {name}", recipe
            if not name.startswith("."):  # The first of these is the default.
                yield runner, recipe

    def _scripts(self) -> Iterator[tuple[str, Recipe]]:
        for path, keys, runner in _TABLES:
            text, table = self.text(path) or "", {}
            if keys.rpartition(".")[2] not in text:
                continue
            with contextlib.suppress(InputError, AttributeError):
                document = userfiles.parse_toml(text.encode(), path)
                table = dict(functools.reduce(_child, keys.split("."), document).items())
            for name, script in table.items():
                steps = [_with_defaults(step, runner, table, name) for step in _steps(script)]
                key = re.compile(rf"^\s*\"?{re.escape(name)}\"?\s*=", re.MULTILINE)
                found = key.search(text, max(text.find(keys), 0))
                line = text.count("\n", 0, found.end()) + 1 if found else None
                if steps:
                    yield f"{runner} {name}", Recipe(path, line, tuple(steps))


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, those that end in a backslash joined to the next."""
    held, first = "", 0
    for number, line in enumerate(text.split("\n"), start=1):
        held, first = (f"{held} {line.strip()}", first) if held else (line.rstrip(), number)
        if held.endswith("\\") and len(held) < 2**14:
            held = held[:-1].rstrip()
        else:
            yield first, held
            held = ""


def _child(table: Any, key: str) -> Any:
    return table.get(key, {})


def _steps(script: object) -> list[str]:
    if isinstance(script, dict):
        if isinstance(argv := script.get("cmd"), list):
            return [shlex.join(map(str, argv))]
        kinds = ("cmd", "shell", "composite", "sequence", "chain", "ref")
        return next((_steps(script[kind]) for kind in kinds if kind in script), [])
    if isinstance(script, list):
        return [step for each in script for step in _steps(each)]
    return [script.strip()] if isinstance(script, str) else []


def _with_defaults(step: str, runner: str, table: dict[str, Any], own_name: str) -> str:
    """No arguments are given, and a step may name another script."""
    step = re.sub(r"\{(?:args|posargs)(?::([^{}]*))?\}", lambda found: found[1] or "", step).strip()
    first = step.partition(" ")[0]
    return f"{runner} {step}" if first in table and first != own_name else step


def _substituted(step: str, variables: dict[str, str]) -> str:
    for _ in range(5):
        if len(step) < 2**14:
            step = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], use[0]), step)
    # One that the file leaves to the environment has to stay one word.
    return re.sub(r"\$\((\w+)\)", r"${\1}", step)
