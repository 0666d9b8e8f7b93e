"""A project's runtime, as the report tells it."""

from enum import StrEnum

from msgspec import Struct


class Capability(StrEnum):
    """What a preparation can lack, in the order in which it is checked."""

    AMBIGUOUS = "ambiguous"
    INTERPRETER = "interpreter"
    MANAGER = "manager"
    LOCK = "lock"
    CREDENTIALS = "credentials"
    NETWORK = "network"
    NATIVE_LIBRARY = "native-library"
    BUILD = "build"


class Failure(Struct, frozen=True):
    capability: Capability
    message: str
    remedy: str
    candidates: tuple[str, ...] = ()
    detail: str | None = None


class ProjectStatus(StrEnum):
    PLANNED = "planned"
    READY = "ready"
    FAILED = "failed"


class EnvironmentKind(StrEnum):
    EXISTING = "existing"
    PREPARED = "prepared"


class PythonRecord(Struct, frozen=True):
    version: str
    implementation: str | None = None
    executable: str | None = None
    prefix: str | None = None


class ManagerRecord(Struct, frozen=True):
    name: str
    version: str | None = None
    # True when the manager is not installed, and ran from a tool environment.
    from_tool_environment: bool = False


class EnvironmentRecord(Struct, frozen=True):
    kind: EnvironmentKind
    identity: str | None = None
    path: str | None = None


class Choice(Struct, frozen=True):
    """One thing that was selected, and why."""

    subject: str
    value: str
    reason: str


class ProjectRecord(Struct, frozen=True, kw_only=True):
    root: str
    name: str | None = None
    status: ProjectStatus
    manager: ManagerRecord | None = None
    python: PythonRecord | None = None
    environment: EnvironmentRecord | None = None
    failure: Failure | None = None
    choices: tuple[Choice, ...] = ()
    inputs: tuple[str, ...] = ()
