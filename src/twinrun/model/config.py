"""The user's configuration, parsed once. A key that was not set is None, so layers can merge."""

from collections.abc import Callable
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from twinrun.system import userfiles
from twinrun.system.errors import InputError

DEFAULT_LINKS = (".env",)

Words = tuple[str, ...]
ManagerName = Literal["uv", "hatch", "poetry", "pdm", "pipenv", "pylock", "pixi", "conda", "pip"]


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def over(self, weaker: Self) -> Self:
        """Return this table, with the keys that it does not set taken from a weaker one."""
        return replace(weaker, **{k: v for k, v in asdict(self).items() if v is not None})


class CheckConfig(_Table, frozen=True):
    enabled: bool | None = None
    required: bool | None = None
    args: Words | None = None
    timeout: Annotated[float, Meta(gt=0, le=7 * 86400)] | None = None
    command: Annotated[Words, Meta(min_length=1)] | None = None
    # The name of one of the manager's own scripts, such as a Hatch script.
    script: str | None = None
    cwd: str | None = None
    env: dict[str, str] | None = None
    parallel: bool | None = None
    inputs: Words | None = None


class Acceptance(_Table, frozen=True):
    """A finding that stays visible but does not block."""

    id: Annotated[str, Meta(min_length=4)]
    reason: Annotated[str, Meta(min_length=1)]


class Config(_Table, frozen=True):
    version: Literal[1] | None = None
    python: str | None = None
    manager: ManagerName | None = None
    environment: str | None = None
    groups: Words | None = None
    extras: Words | None = None
    requirements: Words | None = None
    constraints: Words | None = None
    # What no lock or pin fixes is installed as it was on this day.
    as_of: date | None = None
    profile: str | None = None
    link: Words | None = None
    # The web application, as MODULE:NAME, and its OpenAPI file.
    app: str | None = None
    openapi: str | None = None
    checks: dict[str, CheckConfig] = {}
    accept: tuple[Acceptance, ...] = ()
    # Parsed by `advise`, which reads it from the approved commit only.
    advise: dict[str, Any] | None = None

    def check(self, name: str) -> CheckConfig:
        return self.checks.get(name, CheckConfig())

    def over(self, weaker: Self) -> Self:
        checks = {name: table.over(weaker.check(name)) for name, table in self.checks.items()}
        merged = super().over(weaker)
        return replace(merged, checks=weaker.checks | checks, accept=self.accept + weaker.accept)


class _Number(float):
    """A float that remembers its spelling, so that `python = 3.10` is not Python 3.1."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


def read_config_file(path: Path) -> Config:
    """Read the file that `--project-config` names."""
    return _parse_own_file(userfiles.read_bytes(path), str(path))


def read_project_config(read: Callable[[str], bytes | None], project: str = ".") -> Config:
    """Read the configuration of a project. Its own beats that of the folders above it."""
    folder = PurePosixPath(project)
    config = Config()
    for level in (folder, *folder.parents):
        own, manifest = str(level / "twinrun.toml"), str(level / "pyproject.toml")
        if (data := read(own)) is not None:
            config = config.over(_parse_own_file(data, own))
        data = read(manifest)
        # The first reading is shared with other layers. Only ours keeps the spelling of numbers.
        if data and _tool_table(userfiles.parse_toml(data, manifest)) is not None:
            table = _tool_table(userfiles.parse_toml(data, manifest, _Number))
            config = config.over(parse_config(table, f"{manifest} [tool.twinrun]"))
    return config


def parse_config(table: object, name: str) -> Config:
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a table", "Write its keys as `key = value`.")
    if isinstance(python := table.get("python"), _Number):
        table = table | {"python": python.spelling}
    elif type(python) is int:
        table = table | {"python": str(python)}
    if isinstance(checks := table.get("checks"), dict):
        # One by one, so that an error names the check.
        for check, settings in checks.items():
            userfiles.convert(_plain(settings), CheckConfig, f"{name}: checks.{check}")
    return userfiles.convert(_plain(table), Config, name)


def _parse_own_file(data: bytes, name: str) -> Config:
    document = userfiles.parse_toml(data, name, _Number)
    table = _tool_table(document)
    return parse_config(document if table is None else table, name)


def _tool_table(document: dict[str, Any]) -> object:
    tools = document.get("tool")
    return tools.get("twinrun") if isinstance(tools, dict) else None


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return float(value) if isinstance(value, _Number) else value
