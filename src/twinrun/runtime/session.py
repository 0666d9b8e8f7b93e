"""The one way to run something in a project's environment, wherever it may run."""

from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from twinrun.model.check import ExecutedOn
from twinrun.system.process import Command, Completed, Process


class Work(Enum):
    """The rows of the trust table."""

    OWN_CHECK = auto()
    # A command read from the repository's prose, or a supplied reproduction.
    SUPPLIED = auto()
    CONTRACTS = auto()
    # The project's own tests, unchanged, while twinrun watches them.
    OBSERVED = auto()
    # Inputs that twinrun generates, and mutants.
    GENERATED = auto()


class Trust(Struct, frozen=True):
    """What this invocation allows. Nothing stored can set it."""

    untrusted: bool = False
    allow_host: bool = False
    sandbox_only: bool = False


class Session(Protocol):
    """Paths are absolute, and the same for twinrun as for the commands, `root` excepted.

    Two sessions of one side may differ in `root` and `python`, so keep neither past its session.
    """

    @property
    def executed_on(self) -> ExecutedOn: ...

    @property
    def root(self) -> Path:
        """The repository's top, as commands see it. In the sandbox it is a copy's."""

    @property
    def directory(self) -> Path:
        """The project's folder under `root`, where commands run by default."""

    @property
    def python(self) -> Path: ...

    @property
    def scratch(self) -> Path:
        """A private folder that both twinrun and the commands can write."""

    @property
    def cache(self) -> Path:
        """The folder for tools' caches.

        It stays warm on the host, and is thrown away in the sandbox.
        """

    def run(self, command: Command, *, timeout: float | None) -> Completed:
        """Run a command. A bare program name is sought in the environment first, then on PATH."""

    def start(self, command: Command) -> Process: ...

    def write(self, files: Mapping[str, bytes]) -> None:
        """Replace files of the throw-away copy, by path from `root`. Only in the sandbox."""
