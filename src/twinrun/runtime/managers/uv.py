"""uv projects and workspaces, locked or not."""

import os
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from twinrun.model.config import Config
from twinrun.model.project import Choice, ManagerRecord
from twinrun.project.conventions import for_tests
from twinrun.project.files import ProjectFiles, is_inside, normalise, strings, table, tables
from twinrun.project.manifest import Manifest, dependency_digests, read_manifest
from twinrun.project.python import Wish
from twinrun.runtime.environments.cutoff import cutoff_variables
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment, own_uv
from twinrun.runtime.managers import common
from twinrun.runtime.managers.protocol import Job, Manager, Variables
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store
from twinrun.system.process import Completed

_STALE = r"needs to be updated|Unable to find lockfile|Failed to parse `?uv\.lock|missing field"


class Uv(Manager):
    name = "uv"
    credentials = (
        "Set UV_INDEX_<NAME>_USERNAME and UV_INDEX_<NAME>_PASSWORD, or add the host to ~/.netrc."
    )

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        top = workspace_of(files)
        # A lock's own range may be stale. The manifests are what uv checks it against.
        needed = read_manifest(top).requires_python if top.project != files.project else None
        return None, Wish((needed,), top.path("pyproject.toml")) if needed else None

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "uv", "requirements", "constraints")
        top = workspace_of(files)
        manifest = _manifest(files)
        lock = top.path("uv.lock") if top.has("uv.lock") else None
        parts = common.choose_parts(files, manifest, config, _default_groups(files, manifest))
        wanted = manifest.requirements(parts.extras, parts.groups)
        file = files.path("pyproject.toml")
        lines = [(line, file) for line in wanted]
        further = _workspace_groups(files, top, wanted) if config.groups is None else []
        choices = [Choice("group", name, "from the workspace's root") for name in further]
        if further:
            shared = replace(_manifest(top), dependencies=()).requirements(groups=further)
            lines += [(line, top.path("pyproject.toml")) for line in shared]
        lines = [each for each in lines if common.applies(each[0], python)]
        locked = _locked(top, python)
        folders = _local_folders(files, top)
        digests = _digests(files, top, folders, is_locked=bool(lock))
        settings = files.tool("uv")
        builds = "build-system" in files.toml("pyproject.toml") or files.has("setup.py")
        requirements = common.pins_of(lines, locked, lock or "")
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=manifest.is_package and bool(settings.get("package", builds)),
            groups=parts.groups,
            extras=parts.extras,
            further=tuple(further),
            lock=lock,
            locked=locked,
            wanted=tuple(line for line, _ in lines) if manifest.is_static or lock else None,
            constraints=strings(top.tool("uv").get("constraint-dependencies")),
            requirements=requirements,
            pins=common.declared_pins(manifest, file, python, locked, lock) | requirements,
            neighbours=tuple(folder for folder in folders if folder != files.project),
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=(*parts.choices, *choices),
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        named = os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv"
        folders = [checkout, *checkout.parents] if selection.lock else []
        return [next((f for f in folders if (f / "uv.lock").exists()), checkout) / named]

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        program, record = self._program(job)
        selection = job.selection
        argv = [program, "sync", "--python", job.interpreter.executable]
        if selection.lock:
            argv.append("--locked")
        variables = {"UV_PROJECT_ENVIRONMENT": str(target.prefix)}
        variables |= cutoff_variables(selection.as_of)
        own = [f"--group={name}" for name in selection.groups]
        own += [f"--extra={name}" for name in selection.extras]
        self._require(job, job.run([*argv, "--no-install-project", *own], variables))
        top = job.root / workspace_of(job.files).project
        if selection.further:
            shared = [f"--only-group={name}" for name in selection.further]
            self._require(job, job.run([*argv, "--inexact", "--project", top, *shared], variables))
        if not selection.lock:
            common.record_resolution(top / "uv.lock", target)
        return record

    def check_lock(self, job: Job) -> ManagerRecord:
        program, record = self._program(job)
        if job.selection.lock:
            argv = [program, "lock", "--locked", "--python", job.interpreter.executable]
            self._require(job, job.run(argv))
        return record

    def build_settings(self, job: Job) -> tuple[list[str], Variables]:
        return [], {}

    def builds_in_environment(self, job: Job) -> bool:
        settings = workspace_of(job.files).tool("uv")
        return bool(
            settings.get("no-build-isolation") or settings.get("no-build-isolation-package")
        )

    def _program(self, job: Job) -> tuple[str, ManagerRecord]:
        top = workspace_of(job.files)
        required = str((top.toml("uv.toml") or top.tool("uv")).get("required-version", ""))
        return self.locate(job, f"=={required}" if required[:1].isdigit() else required, own_uv())

    def _require(self, job: Job, done: Completed) -> None:
        if not done.ok and job.selection.lock and re.search(_STALE, done.output):
            raise common.stale_lock(job.selection.lock, "uv lock", done.excerpt())
        self.require(done)


def workspace_of(files: ProjectFiles, tool: str = "uv") -> ProjectFiles:
    """Return the root of a project's workspace, or the project itself if it is in none."""
    for folder in files.above()[1:]:
        if files.project in members(folder, tool):
            return folder
    return files


def members(top: ProjectFiles, tool: str = "uv") -> list[str]:
    """Return the folders of a workspace's members, from the repository root."""
    workspace = top.tool(tool, "workspace")
    if not workspace:
        return []

    def listed(folder: str, key: str) -> bool:
        patterns = (posixpath.normpath(pattern) for pattern in strings(workspace.get(key)))
        return any(
            fnmatchcase(folder, each) and ("**" in each or folder.count("/") == each.count("/"))
            for each in patterns
        )

    folders = (posixpath.dirname(name) for name in top.matching(r".+/pyproject\.toml"))
    return [top.path(f) for f in folders if listed(f, "members") and not listed(f, "exclude")]


def source_paths(files: ProjectFiles) -> list[str]:
    """Return what `[tool.uv.sources]` points to in the repository."""
    sources = (each for value in files.tool("uv", "sources").values() for each in tables(value))
    paths = (files.path(path) for each in sources for path in strings(each.get("path")))
    return [path for path in paths if is_inside(path)]


def _manifest(files: ProjectFiles) -> Manifest:
    manifest = read_manifest(files)
    if legacy := strings(files.tool("uv").get("dev-dependencies")):
        dev = (*manifest.groups.get("dev", ()), *legacy)
        return replace(manifest, groups={**manifest.groups, "dev": dev})
    return manifest


def _default_groups(files: ProjectFiles, manifest: Manifest) -> list[str]:
    declared = files.tool("uv").get("default-groups", ["dev"])
    names = manifest.groups if declared == "all" else map(normalise, strings(declared))
    return [name for name in names if name in manifest.groups]


def _workspace_groups(files: ProjectFiles, top: ProjectFiles, wanted: list[str]) -> list[str]:
    """Return the groups that a member takes from the workspace's root, for its tools."""
    if top.project == files.project:
        return []
    manifest = _manifest(top)
    defaults = _default_groups(top, manifest)
    given = [*wanted, *manifest.requirements(groups=defaults)]
    return list(dict.fromkeys([*defaults, *for_tests(manifest.groups, given)]))


def _local_folders(files: ProjectFiles, top: ProjectFiles) -> list[str]:
    return common.reachable([files.project, top.project, *members(top)], files, source_paths)


def _digests(
    files: ProjectFiles, top: ProjectFiles, folders: list[str], *, is_locked: bool
) -> dict[str, object]:
    digests: dict[str, object] = {}
    for folder in folders:
        other = files.at(folder)
        if files.at(".").has(folder):  # An archive.
            digests[folder] = files.at(".").digest(folder)
            continue
        digests |= dependency_digests(other, "uv")
        if is_locked and (manifest := other.path("pyproject.toml")) in digests:
            digests[manifest] = digests[manifest], read_manifest(other).version
    return digests | {top.path(n): top.digest(n) for n in ("uv.lock", "uv.toml") if top.has(n)}


def _locked(top: ProjectFiles, python: Interpreter | None) -> dict[str, Locked]:
    locked = {}
    for package in tables(common.read_lock(top, "uv.lock", "uv lock").get("package")):
        forks, source = strings(package.get("resolution-markers")), table(package, "source")
        if not forks or any(common.holds(marker, python) for marker in forks):
            origin = str(source.get("git", "")).rpartition("#")[2] or source.get("url")
            version = str(package.get("version", ""))
            locked[normalise(str(package.get("name")))] = Locked(version, origin)
    return locked


MANAGER = Uv()
