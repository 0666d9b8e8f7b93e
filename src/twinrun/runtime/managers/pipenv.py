"""Pipenv projects, locked or not."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from twinrun.model.config import Config
from twinrun.model.project import Failure, ManagerRecord
from twinrun.project.files import ProjectFiles, normalise, strings, table, tables
from twinrun.project.manifest import Manifest, by_package, read_manifest
from twinrun.project.pipenv import categories, group_of, local_paths, pipenv_manifest
from twinrun.project.python import Wish
from twinrun.runtime.dotenv import loaded_variables
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.runtime.managers import common, pip
from twinrun.runtime.managers.pip_selection import is_package
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store
from twinrun.system.process import Completed

# The first version with `--categories`.
_OLDEST = ">=2022.10.9"
_SECTIONS = {"packages": "default", "dev-packages": "develop"}
_PUBLIC_INDEX = re.compile(r"https://pypi\.(python\.)?org/simple/?")
# Each of these would change what Pipenv installs, or where, behind the command's back.
_NEUTRAL = dict.fromkeys(
    (
        *("PIPENV_IGNORE_VIRTUALENVS", "PIPENV_USE_SYSTEM", "PIPENV_ACTIVE", "PIPENV_PYTHON"),
        *("PIPENV_SKIP_LOCK", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON"),
    )
)


class Pipenv(Manager):
    name = "pipenv"
    credentials = "Set the variables that the source's URL names, or add the host to ~/.netrc."
    can_date = False

    def manifest(self, files: ProjectFiles) -> Manifest:
        return pipenv_manifest(files)

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        needed = table(files.toml("Pipfile"), "requires")
        version = strings(needed.get("python_full_version") or needed.get("python_version"))
        return Wish(version, files.path("Pipfile")) if version else None, None

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "pipenv", "requirements", "constraints")
        manifest, file = pipenv_manifest(files), files.path("Pipfile")
        parts = common.choose_parts(files, manifest, config, {"dev"} & manifest.groups.keys())
        chosen = _chosen(files, parts.groups)
        lock = files.path("Pipfile.lock") if files.has("Pipfile.lock") else None
        locked = _locked(files, chosen, python)
        declared = categories(files)
        folders = [path for name in chosen for path in local_paths(files, declared.get(name, {}))]
        own = read_manifest(files)
        # A Pipfile need not list the project, whose own needs are then not in the lock.
        is_unlisted = files.project not in folders and is_package(files, own)
        further = own.requirements(parts.extras) if is_unlisted else own.optional(parts.extras, ())
        further = common.applicable(further, python)
        wanted = [*common.applicable(manifest.requirements((), parts.groups), python), *further]
        digests = common.local_digests(files, [files.project, *folders])
        digests[file] = repr({k: v for k, v in files.toml("Pipfile").items() if k != "scripts"})
        digests |= {lock: files.digest("Pipfile.lock")} if lock else {}
        requirements = common.pins_of(((line, file) for line in wanted), locked, lock or "")
        addresses = [str(each.get("url")) for each in tables(files.toml("Pipfile").get("source"))]
        return Selection(
            manager=self.name,
            name=own.name,
            is_package=is_unlisted or files.project in folders,
            groups=parts.groups,
            extras=parts.extras,
            further=tuple(further),
            index_options=tuple(_index_options(addresses)),
            secret_names=common.secret_names(addresses),
            lock=lock,
            locked=locked,
            wanted=tuple(wanted),
            requirements=requirements,
            pins=common.declared_pins(manifest, file, python, locked, lock) | requirements,
            neighbours=tuple(folder for folder in folders if folder != files.project),
            variable_files=_variable_files(files),
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=parts.choices,
            stale=_outgrown(files, folders, locked, python) if lock else None,
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        if (checkout / ".venv").is_dir():
            return [checkout / ".venv"]
        data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        usual = "~/.virtualenvs" if WINDOWS else data / "virtualenvs"
        home = Path(os.environ.get("WORKON_HOME") or usual).expanduser()
        if named := os.environ.get("PIPENV_CUSTOM_VENV_NAME"):
            return [home / named]
        return sorted(home.glob(f"*-{common.path_id(str(checkout / 'Pipfile'))}"))

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        target.create()
        chosen = f"--categories={' '.join(_chosen(job.files, job.selection.groups))}"
        if job.selection.lock:
            self._verify(job, target)
        else:
            self.require(self._run(job, target, ["lock", chosen])[0])
            common.record_resolution(job.directory / "Pipfile.lock", target)
        done, record = self._run(job, target, ["sync", chosen])
        self.require(done)
        self.add_missing(job, target)
        return record

    def check_lock(self, job: Job) -> ManagerRecord:
        return self._verify(job, None)

    def _verify(self, job: Job, target: Environment | None) -> ManagerRecord:
        done, record = self._run(job, target, ["verify"])
        if not done.ok and "out-of-date" in done.output:
            raise common.stale_lock(str(job.selection.lock), "pipenv lock", done.excerpt())
        self.require(done)
        return record

    def _run(
        self, job: Job, target: Environment | None, args: list[str]
    ) -> tuple[Completed, ManagerRecord]:
        program, record = self.locate(job, _OLDEST)
        # `.env` may hold an index's credentials, and no snapshot has it yet.
        loaded = loaded_variables(job.selection, job.files.source, os.environ, on_host=True)
        with store.scratch_dir() as scratch:
            variables = {
                **loaded,
                **_NEUTRAL,
                "PIPENV_DONT_LOAD_ENV": "1",
                "PIPENV_PIPFILE": str(job.directory / "Pipfile"),
                "PIPENV_VENV_IN_PROJECT": "0",
                "PIPENV_NOSPIN": "1",
                # Or it would say at length that it uses the active environment.
                "PIPENV_VERBOSITY": "-1",
                "PIP_NO_INPUT": "1",
                "PIP_COMPILE": "0",
                "WORKON_HOME": str(scratch),
                **(target.variables if target else {}),
            }
            done = job.run([program, *args], variables)
        if not done.ok and "No matching distribution" in done.output:
            done = common.with_pips_reason(done, job, pip.MANAGER.program(job)[0], loaded)
        return done, record


def _chosen(files: ProjectFiles, groups: Iterable[str]) -> list[str]:
    """Return the categories to install, as the Pipfile spells them."""
    return ["packages", *(name for name in categories(files) if group_of(name) in groups)]


def _locked(
    files: ProjectFiles, chosen: list[str], python: Interpreter | None
) -> dict[str, Locked]:
    document = common.read_lock(files, "Pipfile.lock", "pipenv lock")
    locked = {}
    for category in reversed(chosen):
        for name, each in table(document, _SECTIONS.get(category, category)).items():
            package = table(each)
            if common.holds(str(package.get("markers", "")), python):
                address = str(package.get("file", ""))
                origin = str(package.get("ref", "")) or (address if "://" in address else None)
                locked[normalise(name)] = Locked(
                    str(package.get("version", "")).lstrip("="), origin
                )
    return locked


def _outgrown(
    files: ProjectFiles, folders: list[str], locked: dict[str, Locked], python: Interpreter | None
) -> Failure | None:
    """Return the failure for a lock that a local project has outgrown. Pipenv does not look."""
    versions = {name: each.version for name, each in locked.items()}
    for other in map(files.at, folders):
        manifest = read_manifest(other)
        needed = common.applicable(manifest.requirements(), python)
        lines = (line for name, line in by_package(needed).items() if name not in common.UNLOCKED)
        if unmet := common.first_unmet(lines, versions):
            detail = f"{other.path(manifest.file)} asks for {unmet}"
            return common.stale_lock(files.path("Pipfile.lock"), "pipenv lock", detail).failure
    return None


def _index_options(addresses: list[str]) -> Iterator[tuple[str, str]]:
    for position, address in enumerate(addresses):
        if position or not _PUBLIC_INDEX.fullmatch(address):
            yield "--extra-index-url" if position else "--index-url", address


def _variable_files(files: ProjectFiles) -> dict[str, bool]:
    """Return the file that `pipenv run` loads, over the variables that are already set."""
    if (files.variable("PIPENV_DONT_LOAD_ENV") or "0").lower() not in ("0", "false", "no", "off"):
        return {}
    return {files.path(files.variable("PIPENV_DOTENV_LOCATION") or ".env"): True}


MANAGER = Pipenv()
