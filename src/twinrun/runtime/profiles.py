"""Profiles: defaults for a kind of project, from a package that the user installed and selected.

A provider is an entry point in `twinrun.project_profiles` whose object has `discover(root)`. It
returns plain data, and takes no other part in a review.
"""

from pathlib import Path
from typing import Any

import msgspec

from twinrun.model.config import CheckConfig, Config, ManagerName, Words
from twinrun.runtime.workspace import Workspace
from twinrun.system import userfiles
from twinrun.system.errors import InputError

GROUP = "twinrun.project_profiles"
VERSION = 1


class _Selection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    python: str | None = None
    manager: ManagerName | None = None
    environment: str | None = None
    groups: Words | None = None
    extras: Words | None = None
    requirements: Words | None = None
    constraints: Words | None = None


class _Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int
    selection: _Selection = _Selection()
    # By check id, the project's file that holds the tool's own configuration.
    configuration: dict[str, str] = {}
    checks: dict[str, CheckConfig] = {}


_CONFIG_OPTION = {
    "ruff": "--config",
    "ruff-format": "--config",
    "mypy": "--config-file",
    "pytest": "-c",
    "pyright": "--project",
    "basedpyright": "--project",
    "ty": "--config-file",
    "pyrefly": "--config",
    "zuban": "--config-file",
    "flake8": "--config",
    "pylint": "--rcfile",
    "bandit": "--configfile",
    "black": "--config",
    "isort": "--settings-path",
}


def with_profile(config: Config, workspace: Workspace, project: str) -> Config:
    """Return the configuration over its profile. No provider is loaded unless one is selected."""
    if not config.profile:
        return config
    source = workspace.source
    top = source.repository.root if source.is_checkout else workspace.snapshot(project).root
    name = f"the profile `{config.profile}`"
    profile = _discover(config.profile, top / project)
    selection, checks = profile.selection, dict(profile.checks)
    if selection.manager and config.manager not in (None, selection.manager):
        raise InputError(
            f"{name} is for {selection.manager}, but the selected manager is {config.manager}",
            "Select only one of the two.",
        )
    for check, file in profile.configuration.items():
        if check not in _CONFIG_OPTION:
            remedy = f"A profile can do that for: {', '.join(_CONFIG_OPTION)}."
            raise InputError(f"{name} names a configuration file for `{check}`", remedy)
        if not (top / project / file).is_file():
            message = f"{name} expects {check}'s configuration in {file}, which is missing"
            raise InputError(message, "Add that file, or select another profile.")
        own = checks.get(check, CheckConfig())
        args = (_CONFIG_OPTION[check], file, *(own.args or ()))
        checks[check] = CheckConfig(args=args).over(own).over(CheckConfig(enabled=True))
    return config.over(Config(**msgspec.structs.asdict(selection), checks=checks))


def _discover(name: str, root: Path) -> _Profile:
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    providers = [each for each in installed if each.name == name]
    if not providers:
        hint = userfiles.suggest(name, set(installed.names))
        remedy = "Install its provider in twinrun's own environment, or remove `profile`."
        raise InputError(f"no installed package provides the profile `{name}`", hint or remedy)
    if len(providers) > 1:
        packages = " and ".join(sorted(each.dist.name for each in providers if each.dist))
        raise InputError(f"{packages} each provide the profile `{name}`", "Uninstall all but one.")
    try:
        data: Any = providers[0].load().discover(root)
    except Exception as error:
        message = f"the provider of the profile `{name}` failed: {error!r}"
        raise InputError(message, "Upgrade it, or report this to its maintainers.") from None
    if data is None:
        message = f"the profile `{name}` does not apply to this project"
        raise InputError(message, "Select another, or remove `profile`.")
    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is not int or version != VERSION:
        raise InputError(
            f"the profile `{name}` has version {version!r}, and twinrun reads version {VERSION}",
            "Upgrade twinrun, or install a release of the provider that fits it.",
        )
    return userfiles.convert(data, _Profile, f"the profile `{name}`")
