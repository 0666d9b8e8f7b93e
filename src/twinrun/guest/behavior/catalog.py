"""The project's public functions and classes, with their parameters."""

from __future__ import annotations

import contextlib
import enum
import inspect
import sys
from typing import Any, Iterator

from .observe import literal
from .project import ProjectModules, is_public
from .shapes import shape_of


def catalog(project: ProjectModules) -> list[dict[str, Any]]:
    entries = []
    for module, name, value in project.exports():
        if not callable(value) or (project.name_of(value) or (module,))[0] != module:
            continue
        entry = {"module": module, **_describe(name, value, project)}
        if isinstance(value, type):
            entry["bases"] = [base.__name__ for base in value.__mro__]
            entry["methods"] = [
                {**_describe(member, function, project, skip=kind != "static"), "kind": kind}
                for member, kind, function in methods(value, project)
            ]
        entries.append(entry)
    return entries


def methods(owner: type, project: ProjectModules) -> Iterator[tuple[str, str, Any]]:
    """Yield the name, kind and function of each public or special method of the project's."""
    for name in dir(owner):
        member = inspect.getattr_static(owner, name, None)
        kind = {staticmethod: "static", classmethod: "class"}.get(type(member), "instance")
        function: Any = member if kind == "instance" else getattr(member, "__func__", None)
        wanted = is_public(name) or name.endswith("__")
        if wanted and inspect.isfunction(unwrapped(function)) and project.owns(function):
            yield name, kind, function


def unwrapped(function: Any) -> Any:
    with contextlib.suppress(Exception):
        return inspect.unwrap(function)
    return function


def _describe(name: str, value: Any, project: ProjectModules, skip: bool = False) -> dict[str, Any]:
    function = unwrapped(value.__init__ if isinstance(value, type) else value)  # type: ignore[misc]
    home = sys.modules.get(getattr(function, "__module__", None) or value.__module__)
    namespace = project.namespace(vars(home or sys))
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except Exception:
        parameters = []
    return {
        "name": name,
        "defined_as": getattr(function, "__qualname__", name),
        "receiver": parameters[0].name if skip and parameters else None,
        "parameters": [
            {
                "name": parameter.name,
                "kind": parameter.kind.name.lower(),
                "required": parameter.default is parameter.empty,
                "default": literal(parameter.default),
                "shape": _portable(shape_of(parameter.annotation, namespace), project),
            }
            for parameter in parameters[skip:]
        ],
    }


def _portable(shape: list[Any], project: ProjectModules) -> dict[str, Any]:
    kind, *arguments = shape
    if kind == "literal":
        if arguments and isinstance(arguments[0], enum.Enum):
            module, name = project.name_of(type(arguments[0])) or (None, None)
            members = [f"{module}.{name}.{member.name}" for member in arguments if module]
            return {"kind": kind, "module": module, "options": members}
        return {"kind": kind, "options": [text for text in map(literal, arguments) if text]}
    found = {"kind": kind}
    if kind == "class":
        owner = arguments.pop(0)
        found.update(name=owner.__name__)
    return {**found, "items": [_portable(item, project) for item in arguments]}
