"""pixi workspaces, locked or not. The lock decides the Python too."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice, ManagerRecord
from twinrun.project import conda, conventions
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, Table, normalise, relative, strings, table, tables
from twinrun.project.manifest import read_manifest
from twinrun.project.pipenv import local_paths
from twinrun.project.pixi import (
    PixiEnvironment,
    manifest_file,
    pixi_settings,
    read_environments,
    workspace_of,
)
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.runtime.managers import common
from twinrun.runtime.managers.pip_selection import is_package
from twinrun.runtime.managers.protocol import Job, Manager, Variables, version_of
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.process import Completed

_STALE = r"lock[- ]?file (is )?not up-to-date"
_NOT_FOR_INSTALLING = ("tasks", "activation")
_CONFIG = ".pixi/config.toml"
# Stands for the project's folder in a variable, until the side is known.
_HERE = "${TWINRUN_PROJECT}"
_USE = re.compile(r"\$(?:\{(\w+)(?::?-([^{}]*))?\}|(\w+))")
# Each of these would change what pixi installs, or where, behind the command's back.
_NEUTRAL = dict.fromkeys(
    f"PIXI_{name}"
    for name in (
        *("FROZEN", "LOCKED", "NO_INSTALL", "IN_SHELL", "ENVIRONMENT_NAME", "PROJECT_MANIFEST"),
        "OVERRIDE_PLATFORM",
    )
)


class Pixi(Manager):
    name = "pixi"
    credentials = "Run `pixi auth login HOST`, or for a PyPI index add the host to ~/.netrc."
    brings_python = True
    names_environments = True
    can_date = False

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "pixi", "requirements", "constraints", "groups", "extras")
        top, manifest = workspace_of(files), read_manifest(files)
        file = top.path(manifest_file(top))
        lock = top.path("pixi.lock") if top.has("pixi.lock") else None
        document = common.read_lock(top, "pixi.lock", "pixi lock")
        chosen, reason = _choose(top, config, document)
        _refuse_source_packages(chosen)
        packages, from_pypi = _locked(document, chosen.name)
        locked = {normalise(each.name): Locked(each.version) for each in packages} | from_pypi
        folders = local_paths(top, chosen.merged("pypi-dependencies"))
        digests = common.local_digests(top, [top.project, *folders])
        digests[file] = digests.get(file), repr(_installing(pixi_settings(top)))
        digests |= {top.path(n): top.digest(n) for n in ("pixi.lock", _CONFIG) if top.has(n)}
        lines = common.applicable(chosen.requirements, python)
        requirements = common.pins_of(((line, file) for line in lines), locked, lock or "")
        others = (line for each in read_environments(top).values() for line in each.requirements)
        pins = common.pins_of(((line, file) for line in (*others, *locked)), locked, lock or "")
        scripts = (name for part in chosen.parts for name in _activation_scripts(part))
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=files.project in folders or is_package(files, manifest),
            environment=chosen.name,
            location=relative(top.path(f".pixi/envs/{chosen.name}"), files.project),
            lock=lock,
            locked=locked,
            conda=tuple(each.spec for each in packages) or tuple(chosen.specs),
            wanted=tuple(from_pypi) if packages else None,
            requirements=requirements,
            pins=pins | requirements,
            neighbours=tuple(folder for folder in folders if folder != files.project),
            variables=_variables(chosen, relative(top.project, files.project)),
            activation={top.path(name): top.digest(name) for name in scripts if top.has(name)},
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=(Choice("environment", chosen.name, reason),),
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        # `.pixi/envs` is a link where the user keeps environments apart.
        return [(checkout / str(selection.location)).resolve()]

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        selection, home = job.selection, target.prefix.with_name("pixi")
        name = str(selection.environment)
        # pixi takes only a folder for all of a workspace's environments, so a link leads there.
        self._run(job, ["config", "set", "--local", "detached-environments", str(home)])
        locking = ["--locked"] if selection.lock else []
        record = self._run(job, ["install", "--environment", name, *locking])
        for installed in home.glob(f"*/envs/{name}"):
            target.prefix.symlink_to(installed, target_is_directory=True)
        if not selection.lock:
            common.record_resolution(job.root / workspace_of(job.files).path("pixi.lock"), target)
        return record

    def check_lock(self, job: Job) -> ManagerRecord:
        name = str(job.selection.environment)
        return self._run(job, ["list", "--locked", "--no-install", "--environment", name])

    def build_settings(self, job: Job) -> tuple[list[str], Variables]:
        options, variables = super().build_settings(job)
        return [*options, *["--no-build-isolation"] * self.builds_in_environment(job)], variables

    def builds_in_environment(self, job: Job) -> bool:
        top = workspace_of(job.files)
        chosen = read_environments(top)[str(job.selection.environment)]
        options = table(pixi_settings(top), "workspace", "pypi-options")
        listed = (options | chosen.merged("pypi-options")).get("no-build-isolation")
        return listed is True or job.selection.name in {*map(normalise, strings(listed))}

    def fill_in(
        self,
        template: str,
        directory: Path,
        args: Sequence[str] = (),
        inherited: Mapping[str, str] = os.environ,
    ) -> str:
        known = {**inherited, _HERE.strip("${}"): str(directory)}
        return _USE.sub(lambda use: known.get(use[1] or use[3]) or use[2] or "", template)

    def _run(self, job: Job, args: list[str]) -> ManagerRecord:
        usual = Path(os.environ.get("PIXI_HOME") or Path.home() / ".pixi", "bin")
        if not (program := shutil.which("pixi") or shutil.which("pixi", path=usual)):
            raise common.not_installed("pixi")
        top = workspace_of(job.files)
        done = job.run([program, *args], _NEUTRAL, folder=top.project)
        self._require_fresh(job, done)
        return ManagerRecord(self.name, version_of(program))

    def _require_fresh(self, job: Job, done: Completed) -> None:
        if not done.ok and job.selection.lock and re.search(_STALE, done.output):
            raise common.stale_lock(job.selection.lock, "pixi lock", done.excerpt())
        self.require(done)


def _choose(top: ProjectFiles, config: Config, lock: Table) -> tuple[PixiEnvironment, str]:
    """Return the environment for the tests, and why it was chosen."""
    declared = {name: each for name, each in read_environments(top).items() if each.runs_here}
    if (name := config.environment or "default") not in declared:
        remedy = (
            userfiles.suggest(name, set(declared)) or f"It has: {', '.join(declared) or 'none'}."
        )
        raise InputError(f"pixi has no environment `{name}` for {conda.subdir()}", remedy)
    options = [declared[name]] if config.environment else list(declared.values())
    if config.python:
        options = [each for each in options if _has_python(lock, each.name, config.python)]
        if not options:
            raise common.other_python(config.python, top.path("pixi.lock"))
    if config.environment:
        return options[0], "selected"
    running = [each for each in options if conventions.has_runner(each.requirements)]
    # The first of equals, which a matrix of Pythons has.
    best = min(running or options, key=_unlikeliness)
    return best, "holds what the tests need" if running else "none holds a test runner"


def _unlikeliness(environment: PixiEnvironment) -> tuple[bool, ...]:
    name = environment.name
    is_for_development = conventions.is_for_development(name)
    return (
        not conventions.is_for_tests(name),
        name != "default",
        not is_for_development,
        "test" not in name,
    )


def _has_python(lock: Table, environment: str, request: str) -> bool:
    pythons = (each for each in _locked(lock, environment)[0] if each.name == "python")
    return any(each.meets(common.python_spec(request)) for each in pythons)


def _locked(lock: Table, environment: str) -> tuple[list[conda.Package], dict[str, Locked]]:
    """Return the conda packages and those from PyPI that an environment has on this platform."""
    entries = tables(table(lock, "environments", environment, "packages").get(conda.subdir()))
    addresses = {str(each["pypi"]) for each in entries if "pypi" in each}
    from_pypi = {}
    for each in tables(lock.get("packages")):
        # Before version 6 of the format, a record had its address under another key.
        address = str(each.get("pypi") or each.get("url") or each.get("path"))
        if address in addresses:
            commit = address.rpartition("#")[2] if address.startswith("git+") else None
            origin = address.removeprefix("direct+") if address.startswith("direct+") else commit
            from_pypi[normalise(str(each.get("name")))] = Locked(
                str(each.get("version", "")), origin
            )
    return [conda.Package.of_file(str(e["conda"])) for e in entries if "conda" in e], from_pypi


def _refuse_source_packages(chosen: PixiEnvironment) -> None:
    """Raise for a conda package built from the repository, which both sides would share."""
    for name, spec in chosen.merged("dependencies").items():
        if "path" in table(spec) and not str(spec["path"]).endswith((".conda", ".tar.bz2")):
            raise PreparationError(
                Capability.MANAGER,
                f"pixi builds `{name}` from source as a conda package, which twinrun cannot do "
                "for each side",
                "Select an environment that has it under `pypi-dependencies` with --environment, "
                "or pass --manager pip.",
            )


def _installing(settings: Table) -> Table:
    return {
        key: _installing(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if not (key in _NOT_FOR_INSTALLING and isinstance(value, dict))
    }


def _activation_scripts(part: Table) -> list[str]:
    names = strings(table(part, "activation").get("scripts"))
    return [] if WINDOWS else [name for name in names if name.endswith((".sh", ".bash"))]


def _variables(chosen: PixiEnvironment, workspace: str) -> dict[str, str]:
    root = _HERE if workspace == "." else f"{_HERE}/{workspace}"
    own = {"PIXI_PROJECT_ROOT": root, "PIXI_ENVIRONMENT_NAME": chosen.name}
    declared = chosen.merged("activation", "env").items()
    return own | {
        name: _USE.sub(lambda use: own.get(use[1] or use[3], use[0]), str(value))
        for name, value in declared
    }


MANAGER = Pixi()
