"""Folders that outlast one command but not the work, and the commands that share them."""

import contextlib
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from twinrun.runtime.sandbox.backend import Backend, Limits, Mounts
from twinrun.runtime.sandbox.files import (
    copy_files,
    discard,
    remove_unsafe_entries,
    set_owner,
    write_file,
)
from twinrun.system import locks, store
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed, Process

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


class Box:
    """A throw-away copy, with a scratch folder and a cache.

    Commands see the copy at `root`. That is the path that was asked for if the backend can remap
    paths, and otherwise the copy's own.
    """

    def __init__(
        self, backend: Backend, slot: Path, root: Path, mounts: Mounts, limits: Limits
    ) -> None:
        # Where the host finds the copy. Commands have written it, so read it with `read_file`.
        self.copy = slot / "copy" / root.name
        self.root = root if backend.remaps else self.copy
        # For what twinrun itself provides. Commands can only read it.
        self.provided = slot / "provided"
        self.scratch = slot / "scratch"
        self.cache = slot / "cache"
        self._backend = backend
        self._limits = limits
        self._mounts = replace(
            mounts,
            readable=(*mounts.readable, self.provided),
            writable={self.root: self.copy, self.scratch: self.scratch, self.cache: self.cache}
            | dict(mounts.writable),
            hidden=(*mounts.hidden, Path.home(), store.cache_dir(), store.data_dir()),
        )
        self._clock = int(time.time())
        self._workers: weakref.WeakSet[Process] = weakref.WeakSet()
        self.provided.mkdir()
        for folder in self._mounts.writable.values():
            folder.mkdir(parents=True, exist_ok=True)
            set_owner(folder, backend.owner)

    def fill(self, source: Path, files: Iterable[str]) -> None:
        copy_files(source, files, self.copy, self._backend.owner)

    def run(self, command: Command, *, timeout: float | None) -> Completed:
        with self._start(command, piped=False) as process:
            try:
                return process.wait(timeout)
            finally:
                if not any(worker.alive for worker in list(self._workers)):
                    remove_unsafe_entries(self.scratch)

    def start(self, command: Command) -> Process:
        worker = self._start(command, piped=True)
        self._workers.add(worker)
        return worker

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            try:
                # Bytecode trusts a whole-second time, so no two contents of a file may share one.
                with contextlib.suppress(OSError):
                    self._clock = max(self._clock, int((self.copy / name).lstat().st_mtime))
                write_file(self.copy, name, data, self._clock + 1, self._backend.owner)
            except OSError as error:
                raise UnavailableError(
                    f"cannot replace {name} in the sandbox: {error.strerror}",
                    "Check that the project's tests leave that path alone.",
                ) from None

    def end(self) -> None:
        for worker in list(self._workers):
            worker.end()

    def _start(self, command: Command, *, piped: bool) -> Process:
        variables = {"USER": "sandbox", "LANG": "C.UTF-8", "PATH": SYSTEM_PATH}
        inside = replace(
            command,
            argv=list(map(os.fspath, command.argv)),
            cwd=command.cwd or self.root,
            env={**variables, "TZ": os.environ.get("TZ"), **command.env},
        )
        return self._backend.start(inside, self._mounts, self._limits, piped=piped)


@contextlib.contextmanager
def open_box(
    backend: Backend, root: Path, mounts: Mounts, limits: Limits | None = None
) -> Iterator[Box]:
    """Hold the first free slot. What a killed run left there goes first."""
    with contextlib.ExitStack() as cleanup:
        slot = cleanup.enter_context(locks.first_free(store.cache_dir() / "sandboxes" / "box"))
        discard(slot)
        slot.mkdir(mode=0o700)
        cleanup.callback(discard, slot)
        box = Box(backend, slot, root, mounts, limits or Limits())
        cleanup.callback(box.end)
        yield box
