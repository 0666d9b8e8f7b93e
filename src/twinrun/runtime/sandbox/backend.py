"""What a means of isolation is given, and what it must offer."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Protocol

from msgspec import Struct, field

from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Process

GIB = 2**30


def _default_memory() -> int:
    if not hasattr(os, "sysconf"):
        return 8 * GIB
    return min(8 * GIB, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4)


class Limits(Struct, frozen=True):
    """For one command, with all that it starts."""

    memory: int = field(default_factory=_default_memory)
    # Threads count too, and numerical libraries start one for each core in each process.
    processes: int = max(1024, 32 * (os.cpu_count() or 1))
    # Bytes added to the writable folders. Each temporary folder may hold a quarter of this.
    written: int = 4 * GIB


class Mounts(Struct, frozen=True):
    """What a command may use of the host, beside the system's own programs and libraries."""

    # Seen at their own paths.
    readable: tuple[Path, ...] = ()
    # Where the command sees each folder, and where that folder really is. The two differ only
    # under a backend that `remaps`.
    writable: Mapping[Path, Path] = {}
    # Kept out of reach even where they lie inside something that is readable.
    hidden: tuple[Path, ...] = ()


class Backend(Protocol):
    """A means of isolation. It promises nothing: the probe finds out which gates it keeps."""

    name: ClassVar[str]
    # Whether it can show a folder at another path than its own.
    remaps: ClassVar[bool]

    @property
    def program(self) -> Path: ...

    @property
    def version(self) -> int | str | None:
        """None where `program` has to be asked."""

    @property
    def owner(self) -> int | None:
        """The user and group that writable files must belong to, if not twinrun's own."""

    def remedy(self, problem: str) -> str:
        """Say what to do when it does not start, or a gate does not hold."""

    def start(self, command: Command, mounts: Mounts, limits: Limits, *, piped: bool) -> Process:
        """Start a command inside, with an empty home and temporary folder that end with it.

        Apart from the variables that name those, `command.env` is its whole environment.
        """


def cannot_run(program: str, reason: str) -> UnavailableError:
    return UnavailableError(
        f"`{program}` cannot be run in the sandbox: {reason.lower()}",
        "Only the project's environment and the system's programs are there. "
        "Add it to the project's dependencies.",
    )


def not_started(reason: str) -> UnavailableError:
    return UnavailableError(f"the sandbox did not start: {reason}", "Run `twinrun doctor`.")
