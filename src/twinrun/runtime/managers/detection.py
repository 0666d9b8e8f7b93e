"""Tell which manager a project uses."""

import posixpath
import re
from collections.abc import Iterable

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice
from twinrun.project import conventions, pixi
from twinrun.project.conda import MAIN_FILES, read_environment_file
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, table
from twinrun.project.hatch import hatch_settings, testing_families
from twinrun.project.manifest import MANIFESTS, read_manifest
from twinrun.project.tox import read_tox
from twinrun.runtime.managers import MANAGERS, UNSUPPORTED, Signs
from twinrun.runtime.managers.pip_selection import REQUIREMENT_FILES
from twinrun.runtime.managers.pylock import LOCK_FILES, usable_locks
from twinrun.runtime.managers.uv import workspace_of


def detect_manager(files: ProjectFiles, config: Config) -> Choice:
    """Return the project's manager, which may be one that twinrun does not drive."""
    if config.manager:
        return Choice("manager", config.manager, "selected")
    if config.requirements is not None:
        return Choice(
            "manager", _reader_of(config.requirements), "requirements files were selected"
        )
    signs = {
        name: sign
        for name, each in (MANAGERS | UNSUPPORTED).items()
        if (sign := _sign(files, each))
    }
    if config.environment and config.environment.split(".")[0] in _hatch_environments(files):
        return Choice("manager", "hatch", f"`{config.environment}` is one of its environments")
    if config.environment and config.environment in pixi.read_environments(files):
        return Choice("manager", "pixi", f"`{config.environment}` is one of its environments")
    locks = {
        name: files.path(lock)
        for name, each in (MANAGERS | UNSUPPORTED).items()
        for lock in each.locks
        if files.has(lock)
    }
    if not locks and (member := _as_member(files)):
        return member
    if len(locks) > 1:
        known = next((name for name in ("uv", *MANAGERS) if name in locks), "pip")
        raise PreparationError(
            Capability.AMBIGUOUS,
            f"the project has more than one lock: {', '.join(locks.values())}",
            f'Say which is in use: `manager = "{known}"` in [tool.twinrun], or --manager {known}.',
            tuple(locks),
        )
    if locks:
        [(name, lock)] = locks.items()
        return Choice("manager", name, lock)
    if table(files.toml("hatch.toml"), "envs"):
        signs["hatch"] = files.path("hatch.toml")
    # Beside a manager's own lock it is an export, and Hatch installs its own.
    if (standard := usable_locks(files)) and not _is_locked_by_hatch(files):
        return Choice("manager", "pylock", files.path(standard[-1]))
    for name in (*MANAGERS, *UNSUPPORTED):
        if name in signs and not _serves_no_tests(name, files):
            return Choice("manager", name, signs[name])
    declared = ["requirements.txt", *reversed(MANIFESTS), *files.matching(REQUIREMENT_FILES)]
    found = next((files.path(name) for name in declared if files.has(name)), None)
    return Choice("manager", "pip", found or "the project declares no dependencies")


def unsupported(choice: Choice) -> PreparationError:
    return PreparationError(
        Capability.MANAGER,
        f"the project uses {choice.value} ({choice.reason}), which twinrun does not drive",
        f"Create the environment with {choice.value}, and select it with --environment PATH or "
        '`environment = "PATH"` in [tool.twinrun]. '
        "If pip can install the project, pass --manager pip.",
    )


def _reader_of(requirements: Iterable[str]) -> str:
    names = [posixpath.basename(name) for name in requirements]
    if any(re.fullmatch(LOCK_FILES, name) for name in names):
        return "pylock"
    return "conda" if any(name.endswith((".yml", ".yaml")) for name in names) else "pip"


def _as_member(files: ProjectFiles) -> Choice | None:
    """Return the manager of the workspace that the project is in."""
    for name in ("uv", "pdm"):
        if (top := workspace_of(files, name)) is not files:
            return Choice(
                "manager", name, f"a member of the workspace in {top.path('pyproject.toml')}"
            )
    if (top := pixi.workspace_of(files)) is not files:
        return Choice("manager", "pixi", f"installed by {top.path(pixi.manifest_file(top))}")
    return None


def _is_locked_by_hatch(files: ProjectFiles) -> bool:
    settings = hatch_settings(files)
    environments = map(table, table(settings, "envs").values())
    return bool(settings.get("lock-envs")) or any(each.get("locked") for each in environments)


def _sign(files: ProjectFiles, signs: Signs) -> str | None:
    for name in signs.files:
        if files.has(name):
            return files.path(name)
    for name in signs.tables:
        if files.tool(*name.split(".")):
            return f"[tool.{name}] in {files.path('pyproject.toml')}"
    return None


def _hatch_environments(files: ProjectFiles) -> set[str]:
    return set(table(hatch_settings(files), "envs"))


def _tox_installs_tests(files: ProjectFiles) -> bool:
    env = tox.for_tests() if (tox := read_tox(files)) else None
    return bool(env and (env.deps or env.extras or env.groups))


def _serves_no_tests(manager: str, files: ProjectFiles) -> bool:
    """Return whether a manager serves only some purpose other than the tests."""
    manifest = read_manifest(files)
    parts = [*manifest.extras.values(), *manifest.groups.values()]
    declares_tests = any(map(conventions.has_runner, parts))
    has_files = bool(files.matching(REQUIREMENT_FILES))
    if manager == "uv":
        return "project" not in files.toml("pyproject.toml") and not files.tool("uv", "workspace")
    if manager == "hatch":
        return not testing_families(files) and (declares_tests or _tox_installs_tests(files))
    if manager == "conda":
        named = [name for name in MAIN_FILES if files.has(name)]
        # One that cannot be read is left to conda's own module to explain.
        if has_files or files.document(named[0]) is None:
            return has_files
        runs_tests = conventions.has_runner(read_environment_file(files, named[0]).requirements)
        return declares_tests and not runs_tests
    return manager == "nox" and (declares_tests or has_files or _tox_installs_tests(files))
