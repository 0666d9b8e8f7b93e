"""What a means of isolation is given, and what it must offer."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct, field

from twinrun.system.process import Command, Process

GIB = 2**30
# An empty folder, new for each command.
HOME = "/home/sandbox"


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
    """What a command sees of the host, beside the system's own programs and libraries."""

    # Seen at their own paths.
    readable: tuple[Path, ...] = ()
    # Where the command sees each folder, and where that folder really is.
    writable: Mapping[Path, Path] = {}
    # Kept out of sight even where they lie inside something that is visible.
    hidden: tuple[Path, ...] = ()


class Backend(Protocol):
    @property
    def program(self) -> Path: ...

    @property
    def owner(self) -> int | None:
        """The user and group that writable files must belong to, if not twinrun's own."""

    def start(self, command: Command, mounts: Mounts, limits: Limits, *, piped: bool) -> Process:
        """Start a command inside. `command.env` is its whole environment."""
