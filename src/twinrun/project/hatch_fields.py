"""Fill in the fields of Hatch's templates, such as `{root}` and `{env:NAME:default}`."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError

# A field may hold others in its default.
_FIELD = re.compile(r"\{\{|\}\}|\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")


def fill_static(template: str, name: str, matrix: Mapping[str, str]) -> str:
    """Fill in the fields that are the same wherever the environment runs. The rest stay."""

    def value(field: re.Match[str]) -> str:
        kind, _, rest = field[1].partition(":")
        variable, _, default = rest.partition(":")
        known = {"env_name": name, "env_type": "virtual", "verbosity": "" if rest else "0"}
        return matrix.get(variable, default) if kind == "matrix" else known[kind]

    return re.sub(r"(?<!\{)\{((?:matrix|env_name|env_type|verbosity)\b[^{}]*)\}", value, template)


def fill(template: str, root: Path, args: Sequence[str], inherited: Mapping[str, str]) -> str:
    def variable(rest: str) -> str:
        name, has_default, default = rest.partition(":")
        if name not in inherited and not has_default:
            message = f"Hatch's configuration needs the variable {name}, which is not set"
            raise PreparationError(Capability.MANAGER, message, f"Set {name}.")
        return inherited[name] if name in inherited else expand(default)

    fields: dict[str, Callable[[str], str]] = {
        "/": lambda _: os.sep,
        ";": lambda _: os.pathsep,
        "root": lambda rest: _path(root, rest),
        "home": lambda rest: _path(Path.home(), rest),
        "env": variable,
        "args": lambda default: shlex.join(args) if args else expand(default),
    }

    def value(field: re.Match[str]) -> str:
        if field[1] is None:
            return field[0][0]
        kind, _, rest = field[1].partition(":")
        return fields[kind](rest) if kind in fields else field[0]

    def expand(text: str) -> str:
        return _FIELD.sub(value, text)

    return expand(template)


def _path(path: Path, modifiers: str) -> str:
    for _ in range(modifiers.count("parent")):
        path = path.parent
    return path.as_uri() if modifiers.endswith("uri") else str(path)
