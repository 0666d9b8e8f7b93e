"""conda's environment files and conda-lock's lock, installed by conda, mamba or micromamba."""

import contextlib
import os
import posixpath
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice, ManagerRecord
from twinrun.project import conda, conventions
from twinrun.project.conda import EnvironmentFile, read_environment_file
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, Table, normalise
from twinrun.project.manifest import read_manifest
from twinrun.project.requirements import Listing, read_requirements
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.shared import shared_home, with_own_python
from twinrun.runtime.environments.venv import Environment, own_uv
from twinrun.runtime.managers import common, conda_lock
from twinrun.runtime.managers.conda_lock import LOCK
from twinrun.runtime.managers.pip_selection import is_package
from twinrun.runtime.managers.protocol import Job, Manager, version_of
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store

_UNATTENDED = {
    "CONDA_ALWAYS_YES": "true",
    "MAMBA_ALWAYS_YES": "true",
    # Or the user's own list of environments would fill with twinrun's. mamba has no such setting.
    "CONDA_REGISTER_ENVS": "false",
    "PIP_NO_INPUT": "1",
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    # Or pip would count what the user has in ~/.local as installed.
    "PYTHONNOUSERSITE": "1",
    **dict.fromkeys(("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "VIRTUAL_ENV")),
}


class Conda(Manager):
    name = "conda"
    credentials = "Put the token in the channel's URL in ~/.condarc, or add the host to ~/.netrc."
    brings_python = True
    can_date = False

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "conda", "constraints")
        chosen, reason = choose_files(files, config)
        manifest, listing = read_manifest(files), _pip_section(files, chosen)
        specs = [(spec, each.path) for each in chosen for spec in each.specs]
        lines = [*((conda.as_requirement(s), path) for s, path in specs), *listing.requirements]
        lines = [each for each in lines if common.applies(each[0], python)]
        lock = files.path(LOCK) if files.has(LOCK) and config.requirements is None else None
        packages, from_pypi = conda_lock.read(files) if lock else ([], {})
        locked = {normalise(each.name): Locked(each.version) for each in packages} | from_pypi
        builds = files.project in listing.folders or is_package(files, manifest)
        # What the file leaves out of the project's own needs comes from PyPI, as in `pip install`.
        given = replace(manifest, dependencies=(*(line for line, _ in lines), *locked))
        parts = common.choose_parts(files, given, config, ())
        own = manifest.requirements if builds else manifest.optional
        further = own(parts.extras, parts.groups)
        lines += [(line, files.path(manifest.file)) for line in further]
        asked = [common.python_spec(config.python)] if config.python else []
        if lock and asked and not any(p.name == "python" and p.meets(asked[0]) for p in packages):
            raise common.other_python(str(config.python), lock)
        paths = [
            *(each.path for each in chosen),
            *listing.files,
            *listing.archives,
            *filter(None, [lock]),
        ]
        digests = common.local_digests(files, [files.project, *listing.folders])
        digests |= {path: files.root.digest(path) for path in paths}
        requirements = common.pins_of(lines, locked, lock or "")
        from_pip = [line for line, _ in listing.requirements]
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=builds,
            location=chosen[-1].name if chosen else None,
            groups=parts.groups,
            extras=parts.extras,
            requirement_files=tuple(each.path for each in chosen),
            further=tuple(further),
            index_options=tuple(listing.index_options),
            secret_names=common.secret_names(
                c for each in chosen for c in (*each.channels, *each.pip)
            ),
            lock=lock,
            locked=locked,
            conda=tuple(each.spec for each in packages)
            or _with_python([s for s, _ in specs], asked),
            wanted=None
            if listing.has_unnamed or listing.archives
            else (*from_pip, *from_pypi, *further),
            requirements=requirements,
            pins=common.declared_pins(manifest, files.path(manifest.file), python, locked, lock)
            | requirements,
            neighbours=tuple(folder for folder in listing.folders if folder != files.project),
            variables={name: text for each in chosen for name, text in each.variables.items()},
            inputs=tuple(digests),
            fingerprint=store.digest([digests, asked]),
            choices=(
                *(Choice("requirements", each.path, reason) for each in chosen),
                *parts.choices,
            ),
            stale=conda_lock.staleness(lock, chosen, from_pip, packages, locked) if lock else None,
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        known = [*filter(None, [os.environ.get("CONDA_PREFIX")])]
        with contextlib.suppress(OSError):
            known += os.fsdecode(
                (Path.home() / ".conda/environments.txt").read_bytes()
            ).splitlines()
        own = (
            each
            for each in map(Path, known)
            if each.name == selection.location or each.parent == checkout
            if not each.is_relative_to(shared_home())
        )
        # The active one comes first, and settles it.
        return [each for each in own if (each / "conda-meta").is_dir()][:1]

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        program = _program()
        if job.selection.lock:
            self._install_locked(job, program, target)
        else:
            file = _merged_file(job)
            argv = [program, "env", "create", "--prefix", str(target.prefix)]
            self.require(job.run([*argv, "--file", file], _UNATTENDED))
        self.add_missing(job, with_own_python(target.prefix))
        return ManagerRecord(self.name, f"{version_of(program)} ({Path(program).stem})")

    def _install_locked(self, job: Job, program: str, target: Environment) -> None:
        entries = conda_lock.entries(job.files)
        with store.scratch_dir() as scratch:
            exact = (
                conda_lock.address(each, "md5")
                for each in entries
                if each.get("manager") == "conda"
            )
            (scratch / "explicit.txt").write_text("\n".join(["@EXPLICIT", *exact, ""]))
            argv = [program, "create", "--prefix", str(target.prefix)]
            self.require(job.run([*argv, "--file", scratch / "explicit.txt"], _UNATTENDED))
        from_pypi = (each for each in entries if each.get("manager") == "pip")
        if lines := [
            f"{each.get('name')} @ {conda_lock.address(each, 'sha256')}" for each in from_pypi
        ]:
            python = with_own_python(target.prefix).python
            options, variables = self.build_settings(job)
            argv = [own_uv(), "pip", "install", "--python", str(python), "--no-deps", *options]
            self.require(job.run([*argv, "--", *lines], variables))


def choose_files(files: ProjectFiles, config: Config) -> tuple[list[EnvironmentFile], str]:
    """Return the files that make up the environment for the tests, and why they were chosen."""
    if config.requirements:
        for name in config.requirements:
            if not files.has(name):
                message = f"the environment file {files.path(name)} is missing, or ignored by Git"
                raise PreparationError(Capability.LOCK, message, "Correct `requirements`.")
        return [read_environment_file(files, name) for name in config.requirements], "selected"
    main = [read_environment_file(files, name) for name in conda.MAIN_FILES if files.has(name)][:1]
    others = {
        re.sub(r"[-_.]?environment[-_.]?|\.?ya?ml$", "", name): read_environment_file(files, name)
        for name in files.matching(conda.ENVIRONMENT_FILES)
        if name not in conda.MAIN_FILES and files.document(name)
    }
    options = {purpose: each.requirements for purpose, each in others.items()}
    given = main[0].requirements if main else []
    # A lock was made from the main file, unless it says otherwise.
    added = [] if files.has(LOCK) else [others[n] for n in conventions.for_tests(options, given)]
    if not (main or added or files.has(LOCK)):
        remedy = 'Name it with `requirements = ["PATH.yml"]` in [tool.twinrun].'
        raise PreparationError(Capability.MANAGER, "the project has no environment.yml", remedy)
    if not added:
        return main, "the project's environment"
    # One that names a Python stands alone, and any other adds to the main file.
    is_whole = any(conda.spec_name(spec) == "python" for spec in added[-1].specs)
    return added[-1:] if is_whole else [*main, *added], "holds what the tests need"


def _pip_section(files: ProjectFiles, chosen: list[EnvironmentFile]) -> Listing:
    """Read what pip is given. It runs in the file's folder."""
    lines = [(line, each.path) for each in chosen for line in each.pip]
    folder = posixpath.dirname(lines[0][1]) or "." if lines else files.project
    return read_requirements(files.at(folder), (), (), lines)


def _with_python(specs: list[str], asked: list[str]) -> tuple[str, ...]:
    """Return the specs, in which a Python that the user asked for replaces the file's own."""
    return (*(each for each in specs if not (asked and conda.spec_name(each) == "python")), *asked)


def _merged_file(job: Job) -> Path:
    """Write the selected files as one, beside that from whose folder pip is to run."""
    chosen = [read_environment_file(job.files.root, p) for p in job.selection.requirement_files]
    specs, pip = job.selection.conda, [line for each in chosen for line in each.pip]
    document: Table = {"dependencies": [*specs, *(["pip", {"pip": pip}] if pip else [])]}
    if channels := list(dict.fromkeys(name for each in chosen for name in each.channels)):
        document["channels"] = channels
    beside = next((each for each in chosen if each.pip), chosen[0])
    file = (job.root / beside.path).with_name("twinrun-environment.yml")
    file.write_bytes(msgspec.yaml.encode(document))
    return file


def _program() -> str:
    """Return the one that the user's shell is set up for, else the quickest on PATH."""
    names = (*map(os.environ.get, ("MAMBA_EXE", "CONDA_EXE")), "micromamba", "mamba", "conda")
    if program := next(filter(None, map(shutil.which, filter(None, names))), None):
        return program
    raise common.not_installed("conda, mamba or micromamba")


MANAGER = Conda()
