"""The package managers. Adding one takes a module with a `MANAGER`, and a row in this table."""

from importlib import import_module
from typing import NamedTuple

from twinrun.runtime.managers.protocol import Manager


class Signs(NamedTuple):
    """How a project shows that it uses a manager."""

    locks: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # Below `[tool]` in pyproject.toml.
    tables: tuple[str, ...] = ()


# Where no lock decides, an earlier one is preferred. pip needs no sign.
MANAGERS = {
    "poetry": Signs(
        ("poetry.lock",), (), ("poetry.dependencies", "poetry.group", "poetry.dev-dependencies")
    ),
    "hatch": Signs((), (), ("hatch.envs",)),
    "uv": Signs(("uv.lock",), ("uv.toml",), ("uv",)),
    "pdm": Signs(("pdm.lock",), (), ("pdm.dev-dependencies", "pdm.source", "pdm.workspace")),
    "pipenv": Signs(("Pipfile.lock",), ("Pipfile",)),
    "pixi": Signs(("pixi.lock",), ("pixi.toml",), ("pixi.workspace", "pixi.project")),
    "conda": Signs(("conda-lock.yml",), ("environment.yml", "environment.yaml")),
    # Its locks may have several names, which its own module knows.
    "pylock": Signs(),
    "pip": Signs(),
}

UNSUPPORTED = {"nox": Signs((), ("noxfile.py",))}


def load(name: str) -> Manager:
    manager: Manager = import_module(f"{__name__}.{name}").MANAGER
    return manager
