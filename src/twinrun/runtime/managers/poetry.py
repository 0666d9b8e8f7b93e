"""Poetry projects, locked or not."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from twinrun.model.config import Config
from twinrun.model.project import ManagerRecord
from twinrun.project.files import ProjectFiles, Table, normalise, strings, table, tables
from twinrun.project.manifest import Manifest, dependency_digests
from twinrun.project.poetry import default_groups, poetry_manifest, source_paths, specifiers
from twinrun.project.python import Wish
from twinrun.runtime.environments.cutoff import OLDEST_POETRY, cutoff_variables
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.managers import common
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.process import Completed

_STALE = r"changed significantly|not consistent with pyproject|lock file is not (compatible|up to)"
# The first version with `check --lock`. An older one would let a stale lock pass.
_OLDEST = ">=1.6"
_DECIDING = ("dependencies", "dev-dependencies", "group", "extras", "source", "requires-plugins")


class Poetry(Manager):
    name = "poetry"
    credentials = (
        "Run `poetry config http-basic.<source> USER`, or set "
        "POETRY_HTTP_BASIC_<SOURCE>_USERNAME and POETRY_HTTP_BASIC_<SOURCE>_PASSWORD."
    )

    def manifest(self, files: ProjectFiles) -> Manifest:
        return poetry_manifest(files)

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        needed = specifiers(str(files.tool("poetry", "dependencies").get("python", "*")))
        return None, Wish((needed,), files.path("pyproject.toml")) if needed else None

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "poetry", "requirements", "constraints")
        manifest, file = poetry_manifest(files), files.path("pyproject.toml")
        parts = common.choose_parts(files, manifest, config, default_groups(files, manifest))
        wanted = common.applicable(manifest.requirements(parts.extras, parts.groups), python)
        lock = files.path("poetry.lock") if files.has("poetry.lock") else None
        locked, folders = _locked(files, python), _local_folders(files)
        digests: dict[str, object] = {}
        for other in map(files.at, folders):
            if files.at(".").has(other.project):  # An archive.
                digests[other.project] = files.at(".").digest(other.project)
                continue
            own = repr([other.tool("poetry").get(key) for key in _DECIDING])
            digests |= {path: (each, own) for path, each in dependency_digests(other).items()}
        digests |= {
            files.path(n): files.digest(n) for n in ("poetry.lock", "poetry.toml") if files.has(n)
        }
        requirements = common.pins_of(((line, file) for line in wanted), locked, lock or "")
        plugins = files.tool("poetry", "requires-plugins").items()
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=manifest.is_package and _has_package(files, manifest.name or ""),
            groups=parts.groups,
            extras=parts.extras,
            lock=lock,
            locked=locked,
            wanted=tuple(re.sub(r"\s*@\s*(file:|\.)[^;]*", " ", line) for line in wanted),
            requirements=requirements,
            pins=common.declared_pins(manifest, file, python, locked, lock) | requirements,
            neighbours=tuple(folders[1:]),
            plugins=tuple(
                f"{name}{specifiers(v) if isinstance(v, str) else ''}" for name, v in plugins
            ),
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=parts.choices,
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        home = os.environ.get("POETRY_CONFIG_DIR") or platformdirs.user_config_path(
            "pypoetry", False, roaming=True
        )
        user, own = _read(Path(home, "config.toml")), _read(checkout / "poetry.toml")
        settings = table(user, "virtualenvs") | table(own, "virtualenvs")
        in_project = os.environ.get("POETRY_VIRTUALENVS_IN_PROJECT", settings.get("in-project"))
        if (checkout / ".venv").is_dir() and str(in_project).lower() not in ("false", "0"):
            return [checkout / ".venv"]
        cache = os.environ.get("POETRY_CACHE_DIR") or user.get("cache-dir")
        cache = cache or platformdirs.user_cache_path("pypoetry", False)
        named = os.environ.get("POETRY_VIRTUALENVS_PATH") or settings.get("path")
        folder = Path(str(named or "{cache-dir}/virtualenvs").replace("{cache-dir}", str(cache)))
        name = f"{(selection.name or 'non-package-mode')[:42]}-{common.path_id(str(checkout))}"
        used = table(_read(folder.expanduser() / "envs.toml"), name).get("minor", "*")
        return sorted(folder.expanduser().glob(f"{name}-py{used}"))

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        selection = job.selection
        target.create()
        args = [
            "install",
            "--no-root",
            f"--only={','.join(['main', *_spelled(job, selection.groups)])}",
        ]
        done, record = self._run(job, target, [*args, *(f"--extras={n}" for n in selection.extras)])
        self._require_fresh(job, done, record)
        self.require(done)
        if not selection.lock:
            common.record_resolution(job.directory / "poetry.lock", target)
        return record

    def check_lock(self, job: Job) -> ManagerRecord:
        done, record = self._run(job, None, ["check", "--lock"])
        self._require_fresh(job, done, record)
        return record

    def build(self, job: Job, target: Environment, folders: Sequence[str]) -> None:
        """Install the projects, through Poetry itself where there is no backend or the old one."""
        backend = table(job.files.toml("pyproject.toml"), "build-system").get("build-backend")
        if job.files.project in folders and backend in (None, "poetry.masonry.api"):
            done, _ = self._run(job, target, ["install", "--only-root"])
            if not job.selection.lock:
                (job.directory / "poetry.lock").unlink(missing_ok=True)
            self.require(done, "building the project")
            folders = [folder for folder in folders if folder != job.files.project]
        if folders:
            super().build(job, target, folders)

    def _run(
        self, job: Job, target: Environment | None, args: list[str]
    ) -> tuple[Completed, ManagerRecord]:
        poetry, as_of = job.files.tool("poetry"), job.selection.as_of
        needed = specifiers(str(poetry.get("requires-poetry", "*")))
        is_new_layout = "name" not in poetry and "project" in job.files.toml("pyproject.toml")
        limits = [needed, ">=2" if is_new_layout else _OLDEST, OLDEST_POETRY if as_of else ""]
        program, record = self.locate(job, ",".join(filter(None, limits)))
        with store.scratch_dir() as scratch:
            # An earlier `poetry env use`, which is noted in that folder, would beat VIRTUAL_ENV.
            variables = {
                "POETRY_VIRTUALENVS_PATH": str(scratch),
                **(target.variables if target else {}),
                **cutoff_variables(as_of),
            }
            if sys.platform == "linux" and "DBUS_SESSION_BUS_ADDRESS" not in os.environ:
                variables["POETRY_KEYRING_ENABLED"] = "false"
            return job.run([program, *args, "--no-interaction", "--no-ansi"], variables), record

    def _require_fresh(self, job: Job, done: Completed, poetry: ManagerRecord) -> None:
        if job.selection.lock and re.search(_STALE, done.output):
            # Left to itself, Poetry 1 would upgrade every package.
            is_old = (poetry.version or "").startswith("1.")
            command = "poetry lock --no-update" if is_old else "poetry lock"
            raise common.stale_lock(job.selection.lock, command, done.excerpt())


def _spelled(job: Job, groups: Iterable[str]) -> list[str]:
    """Return groups as the manifest spells them, since Poetry 1 does not normalise them."""
    declared = {normalise(name): name for name in job.files.tool("poetry", "group")}
    return [declared.get(name, name) for name in groups]


def _has_package(files: ProjectFiles, name: str) -> bool:
    """Return whether there is a package. Poetry 1 let an application pass for one."""
    module = re.escape(name).replace(r"\-", "[_.-]")
    backend = str(
        table(files.toml("pyproject.toml"), "build-system").get("build-backend", "poetry")
    )
    declared = files.tool("poetry").get("packages") or not backend.startswith("poetry")
    return bool(declared or files.matching(rf"(?i:(?:src/)?{module}(?:/.*)?\.py)"))


def _local_folders(files: ProjectFiles) -> list[str]:
    folders = [files.project]
    for folder in folders:
        other = files.at(folder)
        named = common.folders_named(
            other, strings(table(other.toml("pyproject.toml"), "project").get("dependencies"))
        )
        folders += [
            each for each in dict.fromkeys([*source_paths(other), *named]) if each not in folders
        ]
    return folders


def _locked(files: ProjectFiles, python: Interpreter | None) -> dict[str, Locked]:
    locked: dict[str, Locked] = {}
    for package in tables(common.read_lock(files, "poetry.lock", "poetry lock").get("package")):
        name, source = normalise(str(package.get("name"))), table(package, "source")
        markers = strings(package.get("markers")) or strings(
            list(table(package, "markers").values())
        )
        if name not in locked or any(common.holds(marker, python) for marker in markers):
            url = source.get("url") if source.get("type") == "url" else None
            locked[name] = Locked(
                str(package.get("version", "")), source.get("resolved_reference") or url
            )
    return locked


def _read(file: Path) -> Table:
    with contextlib.suppress(InputError):
        return userfiles.parse_toml(userfiles.read_bytes(file), str(file))
    return {}


MANAGER = Poetry()
