"""What was selected for a project, before anything is installed."""

from collections.abc import Mapping
from datetime import date
from fnmatch import fnmatch
from pathlib import Path

from msgspec import Struct

from twinrun.model.config import Config
from twinrun.model.project import (
    Choice,
    EnvironmentKind,
    EnvironmentRecord,
    Failure,
    ManagerRecord,
    ProjectRecord,
    ProjectStatus,
)
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.source.git import Source


class Pin(Struct, frozen=True):
    """A declared package. `version` is set where a lock or an `==` fixes it."""

    version: str | None
    specifier: str
    file: str


class Locked(Struct, frozen=True):
    version: str
    # The commit or the URL, for a package that does not come from an index.
    origin: str | None = None


class Selection(Struct, frozen=True, kw_only=True):
    """What a manager is to install. Paths are from the repository root."""

    manager: str
    name: str | None = None
    is_package: bool = False
    # The manager's own name for the environment.
    environment: str | None = None
    # Where, or under which name, the project tells its manager to keep it.
    location: str | None = None
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    requirement_files: tuple[str, ...] = ()
    constraint_files: tuple[str, ...] = ()
    # Requirements that the manager's own files do not hold, such as those of tox.
    further: tuple[str, ...] = ()
    index_options: tuple[tuple[str, str], ...] = ()
    # Variables that requirements refer to. Their values are taken for credentials.
    secret_names: tuple[str, ...] = ()
    lock: str | None = None
    locked: dict[str, Locked] = {}
    # The conda packages that an environment must hold, as specs.
    conda: tuple[str, ...] = ()
    # The last day whose releases count. Never set beside a lock.
    as_of: date | None = None
    # What an environment must hold to serve. None where only an installation can tell.
    wanted: tuple[str, ...] | None = None
    constraints: tuple[str, ...] = ()
    requirements: dict[str, Pin] = {}
    pins: dict[str, Pin] = {}
    # Other projects of the repository that it may install.
    neighbours: tuple[str, ...] = ()
    # Local dependencies that are not in it.
    outside: tuple[str, ...] = ()
    # Templates that the manager fills in, as Hatch does with `{root}`.
    variables: dict[str, str] = {}
    # Files such as `.env` that the manager loads, and whether each overrides the user's variables.
    variable_files: dict[str, bool] = {}
    # Shell scripts that activation reads, with a digest of each.
    activation: dict[str, str] = {}
    # Patterns for the user's variables: the only ones that commands see, and those they do not.
    included_variables: tuple[str, ...] = ()
    excluded_variables: tuple[str, ...] = ()
    scripts: dict[str, tuple[str, ...]] = {}
    before_build: tuple[str, ...] = ()
    after_build: tuple[str, ...] = ()
    # What the manager itself must have installed beside it.
    plugins: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    # A digest of all that decides the dependencies.
    fingerprint: str = ""
    choices: tuple[Choice, ...] = ()
    # Set where reading alone shows that the lock is stale. Its pins still serve the analyzers.
    stale: Failure | None = None

    def admits(self, variable: str) -> bool:
        """Tell whether the manager lets one of the user's variables into the environment."""
        is_included = any(fnmatch(variable, each) for each in self.included_variables or ("*",))
        return is_included and not any(fnmatch(variable, each) for each in self.excluded_variables)


class Existing(Struct, frozen=True):
    """An environment of the user's that holds what the project declares."""

    prefix: str
    # The selected closure: name, version and origin.
    closure: tuple[tuple[str, str, str], ...]
    # The projects of this checkout that the selection needs and that are installed in it.
    folders: tuple[str, ...]
    # Of every package that it has from this checkout.
    names: tuple[str, ...]
    # Whether those were installed from the manifests as they are now, and need no build.
    is_current: bool


class ProjectPlan(Struct, frozen=True):
    source: Source
    project: str
    config: Config
    manager: str | None = None
    selection: Selection | None = None
    interpreter: Interpreter | None = None
    existing: Existing | None = None
    failure: Failure | None = None
    choices: tuple[Choice, ...] = ()

    @property
    def requirements(self) -> Mapping[str, Pin]:
        """The packages that the selection names, by normalised name."""
        return self.selection.requirements if self.selection else {}

    @property
    def pins(self) -> Mapping[str, Pin]:
        """The requirements, with those of the lock and of unselected groups and extras."""
        return self.selection.pins if self.selection else {}

    @property
    def existing_environment(self) -> Environment | None:
        if self.existing and self.interpreter:
            return Environment(Path(self.existing.prefix), self.interpreter)
        return None

    @property
    def record(self) -> ProjectRecord:
        selection = self.selection
        kind = EnvironmentKind.EXISTING if self.existing else EnvironmentKind.PREPARED
        environment = EnvironmentRecord(kind, path=self.existing.prefix if self.existing else None)
        return ProjectRecord(
            root=self.project,
            name=selection.name if selection else None,
            status=ProjectStatus.FAILED if self.failure else ProjectStatus.PLANNED,
            manager=ManagerRecord(self.manager) if self.manager else None,
            python=self.interpreter.record if self.interpreter else None,
            environment=None if self.failure else environment,
            failure=self.failure,
            choices=self.choices,
            inputs=selection.inputs if selection else (),
        )
