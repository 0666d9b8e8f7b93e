"""What twinrun needs from a package manager."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from twinrun.model.config import Config
from twinrun.model.project import Capability, ManagerRecord
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.project.manifest import Manifest, name_of, read_manifest
from twinrun.project.python import Wish
from twinrun.runtime.environments.indexes import uv_follows_pip
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.search import satisfies
from twinrun.runtime.environments.tools import INSTALL_TIMEOUT, Toolbox
from twinrun.runtime.environments.venv import UV_NEUTRAL, Environment, own_uv
from twinrun.runtime.failure import diagnose
from twinrun.runtime.plan import Selection
from twinrun.system import process, store

Variables = Mapping[str, str | None]

_UNATTENDED: Variables = {
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "FORCE_COLOR": None,
    "COLUMNS": "400",
    "UV_NO_WRAP": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "CONDA_PREFIX": None,
}


class Job(Struct, frozen=True):
    """A manager's work in a snapshot. It never runs in the checkout, since each can write."""

    selection: Selection
    # twinrun's own, where the manager brings the project's.
    interpreter: Interpreter
    files: ProjectFiles
    root: Path
    toolbox: Toolbox

    @property
    def directory(self) -> Path:
        return self.root / self.files.project

    def run(
        self, argv: Sequence[str | Path], env: Variables | None = None, folder: str | None = None
    ) -> process.Completed:
        """Run a command in the project's folder, or in another of the repository."""
        variables = {**UV_NEUTRAL, **_UNATTENDED, **(env or {})}
        directory = self.root / (folder or self.files.project)
        command = process.Command([str(word) for word in argv], directory, variables)
        return process.run(command, timeout=INSTALL_TIMEOUT)


class Manager(ABC):
    name: ClassVar[str]
    # How its users supply a credential.
    credentials: ClassVar[str]
    # What to install from PyPI to get it, where that is more than its name.
    package: ClassVar[str | None] = None
    # Whether it installs the interpreter along with the packages.
    brings_python: ClassVar[bool] = False
    # Whether `environment` may be a name of its own.
    names_environments: ClassVar[bool] = False
    # Whether it can install as of a day.
    can_date: ClassVar[bool] = True

    def manifest(self, files: ProjectFiles) -> Manifest:
        """Return the project's manifest, with the groups that only this manager reads."""
        return read_manifest(files)

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        """Return the manager's own pin of the interpreter, and its own constraint on it."""
        return None, None

    @abstractmethod
    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        """Read what is to be installed. `python` is None when no interpreter fits."""

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        """Return where the user's own environment for the project at `checkout` would be."""
        return [checkout / ".venv"]

    @abstractmethod
    def install(self, job: Job, target: Environment) -> ManagerRecord:
        """Create `target` with the dependencies. Local projects are taken out again afterwards."""

    def add_missing(self, job: Job, target: Environment) -> None:
        """Install those of the `further` requirements that are absent, and change no version."""
        held = target.packages()
        lines = [line for line in job.selection.further if name_of(line) not in held]
        if lines:
            options, variables = self.build_settings(job)
            with store.scratch_dir() as scratch:
                (scratch / "held.txt").write_text("".join(f"{n}=={v}\n" for n, v in held.items()))
                argv = [own_uv(), "pip", "install", "--python", str(target.python), *options]
                argv += [f"--constraint={scratch / 'held.txt'}", "--", *lines]
                done = job.run(argv, {**variables, "PROJECT_ROOT": str(job.directory)})
            self.require(done, f"installing what {self.name}'s own files leave out")

    def check_lock(self, job: Job) -> ManagerRecord:
        """Raise if the lock is stale. `install` does so too; this is for an existing one."""
        return ManagerRecord(self.name)

    def build_settings(self, job: Job) -> tuple[list[str], Variables]:
        """Return what `uv pip install` needs to reach the same indexes as this manager."""
        return uv_follows_pip(job.selection.index_options)

    def build(self, job: Job, target: Environment, folders: Sequence[str]) -> None:
        """Install projects of the snapshot, editable, each through its own build backend."""
        options, variables = self.build_settings(job)
        argv = [own_uv(), "pip", "install", "--python", str(target.python), *options]
        argv += ["--no-deps", *(f"--editable={job.root / f}" for f in folders)]
        # A conda environment holds the compilers and the libraries that a build may need.
        tools = target.variables if self.brings_python else {}
        self.require(job.run(argv, {**tools, **variables}), "building the project")

    def builds_in_environment(self, job: Job) -> bool:
        """Return whether a build needs the project's dependencies. Most builds are isolated."""
        return False

    def fill_in(
        self,
        template: str,
        directory: Path,
        args: Sequence[str] = (),
        inherited: Mapping[str, str] = os.environ,
    ) -> str:
        """Return one of the selection's variables or script lines, for a project at `directory`."""
        return template

    def require(self, done: process.Completed, doing: str = "") -> None:
        if not done.ok:
            raise diagnose(done, doing or f"{self.name}'s installation", self.credentials)

    def locate(
        self, job: Job, specifier: str = "", shipped: str | None = None
    ) -> tuple[str, ManagerRecord]:
        """Return the user's copy of the manager, else a `shipped` one, else a new installation."""
        plugins = job.selection.plugins
        # A manager would install its plugins into its own environment, which is the user's.
        for program in filter(None, [] if plugins else [shutil.which(self.name), shipped]):
            if (version := version_of(program)) and satisfies(version, specifier):
                return program, ManagerRecord(self.name, version, program is shipped)
        try:
            tools = job.toolbox.standalone(
                [f"{self.package or self.name}{specifier}", *plugins], None
            )
        except PreparationError as error:
            if error.failure.capability in (Capability.CREDENTIALS, Capability.NETWORK):
                raise
            message = f"{self.name}{specifier} is not installed, and {error.message}"
            remedy = f"Install {self.name}, or correct the version that the project asks for."
            raise PreparationError(Capability.MANAGER, message, remedy) from None
        program = shutil.which(self.name, path=tools.programs) or self.name
        return program, ManagerRecord(self.name, tools.packages().get(self.name), True)


def version_of(program: str) -> str | None:
    """Return a program's version, or None if it does not run, as a shim may not."""
    found = os.stat(program)
    key = store.digest([os.path.realpath(program), found.st_size, found.st_mtime_ns])
    file = store.cache_dir() / "programs" / key[:24]
    if known := store.load_cached(file, str):
        return known
    done = process.run(process.Command([program, "--version"], Path(program).parent), timeout=120)
    if not (done.ok and (version := re.search(r"(?<!\d)\d+(\.\w+)+", done.stdout))):
        return None
    store.save_cached(file, version[0])
    return version[0]
