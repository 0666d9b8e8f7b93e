"""Changes to files that Landlock does not judge, made here on behalf of the caller.

Each file is opened first and then checked, so that swapping a link in cannot redirect a change.
"""

from __future__ import annotations

import contextlib
import errno
import os
from typing import Iterator

from . import kernel
from .request import Request, as_int, refusal

HERE = -100
NO_FOLLOW, _FOLLOW, _EMPTY_PATH = 0x100, 0x400, 0x1000
_SHARED_MEMORY = "/dev/shm"


class Files:
    """A `folder` is one of the caller's descriptors or `HERE`, and a `path` is in its memory."""

    def __init__(self, writable: list[str], shared_memory: str) -> None:
        self._writable = tuple(f"{folder}/" for folder in (*writable, shared_memory))
        self._shared_memory = shared_memory

    def change_mode(self, request: Request, folder: int, path: int, mode: int) -> int:
        with self._named(request, folder, path) as file:
            os.chmod(file, mode & 0o7777)
        return 0

    def change_owner(
        self, request: Request, folder: int, path: int, user: int, group: int, flags: int
    ) -> int:
        with self._named(request, folder, path, flags) as file:
            os.chown(file, as_int(user), as_int(group))
        return 0

    def change_times(self, request: Request, folder: int, path: int, times: int, flags: int) -> int:
        both = request.read(times, 32).ljust(32, b"\0") if times else None
        with self._named(request, folder, path, flags) as file:
            return kernel.call("utimensat", HERE, file.encode(), both, 0)

    def truncate(self, request: Request, path: int, length: int) -> int:
        with self._named(request, HERE, path) as file:
            os.truncate(file, length)
        return 0

    def link(
        self, request: Request, folder: int, path: int, new_folder: int, new_path: int, flags: int
    ) -> int:
        how = flags & _EMPTY_PATH | (0 if flags & _FOLLOW else NO_FOLLOW)
        with self._named(request, folder, path, how) as old:  # noqa: SIM117 (Python 3.8)
            with self._entry(request, new_folder, new_path) as new:
                return kernel.call("linkat", HERE, old.encode(), HERE, new, _FOLLOW)

    def rename(
        self, request: Request, folder: int, path: int, new_folder: int, new_path: int, flags: int
    ) -> int | None:
        if as_int(flags):
            return None
        with self._entry(request, folder, path) as old:  # noqa: SIM117 (Python 3.8)
            with self._entry(request, new_folder, new_path) as new:
                os.rename(old, new)
        return 0

    def open_shared(self, request: Request, path: int, flags: int, mode: int) -> int | None:
        """Open a semaphore or shared memory in the command's own folder, not in the host's."""
        if not (file := self._shared(request, path)):
            return None
        descriptor = os.open(file, as_int(flags) | os.O_NOFOLLOW, mode & 0o777)
        try:
            return request.give(descriptor, flags)
        finally:
            os.close(descriptor)

    def remove_shared(self, request: Request, path: int) -> int | None:
        if not (file := self._shared(request, path)):
            return None
        os.unlink(file)
        return 0

    @contextlib.contextmanager
    def held(self, request: Request, folder: int, name: str, flags: int = 0) -> Iterator[str]:
        """Yield a lasting path to a file, or refuse one that is outside the writable folders."""
        caller = f"/proc/{request.thread}"
        start = f"{caller}/cwd" if as_int(folder) == HERE else f"{caller}/fd/{as_int(folder)}"
        for seen, real in (("/proc/self", caller), (_SHARED_MEMORY, self._shared_memory)):
            if f"{name}/".startswith(f"{seen}/"):
                name = real + name[len(seen) :]
        how = os.O_NOFOLLOW if name and flags & NO_FOLLOW else 0
        descriptor = os.open(os.path.join(start, name) if name else start, os.O_PATH | how)
        try:
            file = f"/proc/self/fd/{descriptor}"
            if not f"{os.readlink(file)}/".startswith(self._writable):
                raise refusal(errno.EACCES)
            yield file
        finally:
            os.close(descriptor)

    def _named(
        self, request: Request, folder: int, path: int, flags: int = 0
    ) -> contextlib.AbstractContextManager[str]:
        """With no path, the file is `folder` itself."""
        name = request.text(path) if path else ""
        if path and not name and not flags & _EMPTY_PATH:
            raise refusal(errno.ENOENT)
        return self.held(request, folder, name, flags)

    @contextlib.contextmanager
    def _entry(self, request: Request, folder: int, path: int) -> Iterator[bytes]:
        """Yield a lasting path to a name in a writable folder."""
        parent, name = os.path.split(request.text(path).rstrip("/"))
        if not name:
            raise refusal(errno.ENOENT)
        with self.held(request, folder, parent) as held:
            yield os.fsencode(f"{held}/{name}")

    def _shared(self, request: Request, path: int) -> str | None:
        with contextlib.suppress(OSError):
            parent, name = os.path.split(request.text(path))
            if parent == _SHARED_MEMORY:
                return f"{self._shared_memory}/{name}"
        return None
