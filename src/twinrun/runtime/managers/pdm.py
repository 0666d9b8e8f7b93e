"""PDM projects and workspaces, locked or not."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

import platformdirs

from twinrun.model.config import Config
from twinrun.model.project import ManagerRecord
from twinrun.project.files import ProjectFiles, Table, normalise, strings, table, tables
from twinrun.project.manifest import Manifest
from twinrun.project.pdm import pdm_manifest, source_paths, without_path
from twinrun.project.recipes import Recipes
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.managers import common
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.managers.uv import members, workspace_of
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store
from twinrun.system.process import Completed

_STALE = r"Lockfile is out of date|Requested groups not in lockfile"
# The first version with `lock --exclude-newer`, and that which reads `[dependency-groups]`.
_OLDEST, _OLDEST_WITH_GROUPS = ">=2.13", ">=2.20"
# PDM runs some of its own code in the project's Python, so each old Python has a last PDM.
_LAST_FOR = {"3.8": "<2.21", "3.9": "<2.27"}
_DECIDING = ("dev-dependencies", "source", "resolution", "options", "workspace")
# Each of these would change what PDM installs, or where, behind the command's back.
_NEUTRAL = dict.fromkeys(
    f"PDM_{name}"
    for name in (
        *("PROJECT", "LOCKFILE", "FROZEN_LOCKFILE", "NO_EDITABLE", "IN_VENV", "OVERRIDE"),
        "IGNORE_SAVED_PYTHON",
    )
)


class Pdm(Manager):
    name = "pdm"
    # PDM's own pins of its dependencies. It can fail with their newest releases.
    package = "pdm[locked]"
    credentials = (
        "Run `pdm config pypi.<source>.username USER` and `pdm config pypi.<source>.password`, "
        "or set the variables that the source's URL names."
    )

    def manifest(self, files: ProjectFiles) -> Manifest:
        return pdm_manifest(files)

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "pdm", "requirements", "constraints")
        top, manifest = workspace_of(files, "pdm"), pdm_manifest(files)
        lock = top.path("pdm.lock") if top.has("pdm.lock") else None
        document = common.read_lock(top, "pdm.lock", "pdm lock")
        in_lock = _groups_in(document, pdm_manifest(top)) if lock else None
        # As `pdm install` does: all that is locked, or else every development group.
        usual = [*manifest.groups] if in_lock is None else in_lock
        parts = common.choose_parts(
            files,
            manifest,
            config,
            [name for name in usual if name in manifest.groups],
            [name for name in usual if name in manifest.extras],
        )
        # Those that `pdm sync` will not install: a member's own, and any that the lock leaves out.
        apart = [
            name
            for name in (*parts.groups, *parts.extras)
            if top is not files or (lock and name not in usual)
        ]
        lines = manifest.requirements(parts.extras, parts.groups)
        if top is not files:
            shared = pdm_manifest(top)
            lines += shared.optional(in_lock or (), in_lock or shared.groups)
        wanted = common.applicable(map(without_path, lines), python)
        file, locked = files.path("pyproject.toml"), _locked(document, python)
        folders = common.reachable(
            [files.project, top.project, *members(top, "pdm")], files, source_paths
        )
        digests = _digests(top, folders)
        requirements = common.pins_of(((line, file) for line in wanted), locked, lock or "")
        shared_options = files.tool("pdm", "scripts", "_")
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=manifest.is_package,
            groups=parts.groups,
            extras=parts.extras,
            further=tuple(common.applicable(manifest.optional(apart, apart), python)),
            secret_names=common.secret_names(map(str, tables(top.tool("pdm").get("source")))),
            lock=lock,
            locked=locked,
            wanted=tuple(wanted) if manifest.is_static else None,
            requirements=requirements,
            pins=common.declared_pins(manifest, file, python, locked, lock) | requirements,
            neighbours=tuple(folder for folder in folders if folder != files.project),
            variables={name: str(text) for name, text in table(shared_options, "env").items()},
            variable_files=_variable_files(files, shared_options.get("env_file")),
            before_build=_hook(files, "pre_install"),
            after_build=_hook(files, "post_install"),
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=parts.choices,
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        saved = checkout / ".pdm-python"
        if saved.is_file():
            prefix = (checkout / os.fsdecode(saved.read_bytes()).strip()).parent.parent
            return [prefix] if (prefix / "pyvenv.cfg").exists() else []
        inside = [checkout / name for name in (".venv", "venv", "env")]
        central = platformdirs.user_data_path("pdm") / "venvs"
        name = f"{checkout.name}-{common.path_id(str(checkout), 'md5')}-"
        others = [each for each in central.glob("*") if each.name.startswith(name)]
        return [each for each in inside if each.is_dir()][:1] or sorted(others)

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        selection, top = job.selection, workspace_of(job.files, "pdm")
        target.create()
        if selection.lock:
            self.check_lock(job)
        else:
            own = [*selection.groups, *selection.extras] if top is job.files else []
            args = ["lock", "--skip=:all", *(f"--group={name}" for name in own)]
            if selection.as_of:
                args.append(f"--exclude-newer={selection.as_of + timedelta(days=1)}")
            self.require(self._run(job, target, args)[0])
            common.record_resolution(job.root / top.path("pdm.lock"), target)
        # With no group named, it installs all that the lock holds. Hooks run with each build.
        done, record = self._run(job, target, ["sync", "--no-self", "--skip=:all", "--fail-fast"])
        self._require_fresh(job, done)
        self.add_missing(job, target)
        return record

    def check_lock(self, job: Job) -> ManagerRecord:
        done, record = self._run(job, None, ["lock", "--check", "--skip=:all"])
        self._require_fresh(job, done)
        return record

    def fill_in(
        self,
        template: str,
        directory: Path,
        args: Sequence[str] = (),
        inherited: Mapping[str, str] = os.environ,
    ) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda use: inherited.get(use[1], ""), template)

    def _run(
        self, job: Job, target: Environment | None, args: list[str]
    ) -> tuple[Completed, ManagerRecord]:
        top = workspace_of(job.files, "pdm")
        has_groups = "dependency-groups" in top.toml("pyproject.toml")
        limits = (
            _OLDEST_WITH_GROUPS if has_groups else _OLDEST,
            _LAST_FOR.get(job.interpreter.minor),
        )
        program, record = self.locate(job, ",".join(filter(None, limits)))
        variables = _NEUTRAL | {
            "PDM_PYTHON": str(target.python if target else job.interpreter.executable),
            "PDM_USE_VENV": "1",
            "PDM_LOCK_FORMAT": "pdm",
            "PDM_CHECK_UPDATE": "0",
            "PDM_NON_INTERACTIVE": "1",
        }
        # Without --verbose, the reason for a failure goes only to a log file.
        argv = [program, *args, "--verbose", "--project", str(job.root / top.project)]
        return job.run(argv, variables), record

    def _require_fresh(self, job: Job, done: Completed) -> None:
        if not done.ok and job.selection.lock and re.search(_STALE, done.output):
            raise common.stale_lock(job.selection.lock, "pdm lock --update-reuse", done.excerpt())
        self.require(done)


def _groups_in(lock: Table, manifest: Manifest) -> list[str]:
    """Return the groups and extras that `pdm sync` installs. Old locks do not list theirs."""
    listed = strings(table(lock, "metadata").get("groups"))
    return list(map(normalise, listed)) or list(manifest.groups)


def _locked(lock: Table, python: Interpreter | None) -> dict[str, Locked]:
    locked: dict[str, Locked] = {}
    for package in tables(lock.get("package")):
        name = normalise(str(package.get("name")))
        if name not in locked or common.holds(str(package.get("marker", "")), python):
            origin = package.get("revision") or package.get("url")
            locked[name] = Locked(str(package.get("version", "")), origin and str(origin))
    return locked


def _digests(top: ProjectFiles, folders: list[str]) -> dict[str, object]:
    digests = common.local_digests(top, folders)
    for other in map(top.at, folders):
        if (manifest := other.path("pyproject.toml")) in digests:
            digests[manifest] = digests[manifest], repr([*map(other.tool("pdm").get, _DECIDING)])
    return digests | {top.path(n): top.digest(n) for n in ("pdm.lock", "pdm.toml") if top.has(n)}


def _variable_files(files: ProjectFiles, declared: object) -> dict[str, bool]:
    overriding = {files.path(name): True for name in strings(table(declared).get("override"))}
    return overriding or {files.path(name): False for name in strings(declared)}


def _hook(files: ProjectFiles, name: str) -> tuple[str, ...]:
    if call := files.tool("pdm", "scripts", name).get("call"):
        module, _, function = str(call).partition(":")
        arguments = "" if "(" in function else "()"
        code = f"import sys, {module} as module; sys.exit(module.{function}{arguments})"
        return (shlex.join(["python", "-c", code]),)
    recipes, command = Recipes(files), f"pdm run {name}"
    return (recipes.spelled_out(command),) if command in recipes.scripts else ()


MANAGER = Pdm()
