"""Hold a sandbox as a whole to its limits. The kernel's own apply to each process or file alone."""

import contextlib
import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil
from msgspec.structs import replace

from twinrun.runtime.sandbox.backend import Limits
from twinrun.system.process import Completed

STOPPED = "The sandbox stopped the command"
_INTERVAL = 0.1
# Walking the folders costs more, so it waits this many times its own length, or for a sign.
_WALK_REST = 50
# What an empty file is taken to cost, so that their number is bounded too.
_ENTRY = 4096


class Watchdog(threading.Thread):
    """Watches a process with its descendants, from now on, and calls `stop` at the first excess."""

    def __init__(
        self, first: int, folders: Iterable[Path], limits: Limits, stop: Callable[[], None]
    ) -> None:
        super().__init__(daemon=True)
        self.exceeded: str | None = None
        self._first = first
        self._folders = list(folders)
        self._limits = limits
        self._stop_sandbox = stop
        self._finished = threading.Event()
        self._free = self._free_space()
        self._next_walk = time.monotonic() + 1
        self.start()

    def run(self) -> None:
        while not self._finished.wait(_INTERVAL):
            self.exceeded = self._check()
            if self.exceeded:
                self._stop_sandbox()
                return

    def finish(self) -> None:
        self._finished.set()
        self.join()

    def explain(self, done: Completed) -> Completed:
        """Return the result of a command that it stopped, as that of one that was killed."""
        note = f"{STOPPED}: {self.exceeded}."
        return replace(done, exit_code=137, stderr=f"{done.stderr}\n{note}\n")

    def _check(self) -> str | None:
        processes, limits = self._processes(), self._limits
        if sum(map(_threads, processes[1:])) > limits.processes:
            return f"it ran more than {limits.processes} processes and threads"
        # The address space is quick to read and never too small, so it spares the exact sum.
        if all(sum(map(size, processes)) > limits.memory for size in (_reserved, _used)):
            return f"it used more than {_amount(limits.memory)} of memory"
        started, free = time.monotonic(), self._free_space()
        if started > self._next_walk or self._free - free > limits.written // 8:
            written = _total(_files(self._folders), _deleted_files(processes), limit=limits.written)
            if written > limits.written:
                return f"it wrote more than {_amount(limits.written)}"
            self._free = free
            self._next_walk = started + max(1, _WALK_REST * (time.monotonic() - started))
        return None

    def _processes(self) -> list[psutil.Process]:
        """List the sandbox's processes. On Linux an orphan passes to the first, and so counts."""
        with contextlib.suppress(psutil.Error):
            first = psutil.Process(self._first)
            return [first, *first.children(recursive=True)]
        return []

    def _free_space(self) -> int:
        with contextlib.suppress(OSError):
            return min((shutil.disk_usage(folder).free for folder in self._folders), default=0)
        return 0


def _threads(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return process.num_threads()
    return 0


def _reserved(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return process.memory_info().vms
    return 0


def _used(process: psutil.Process) -> int:
    """Return a process's memory and swap, with each shared page split among its users."""
    with contextlib.suppress(psutil.Error):
        memory = process.memory_full_info()
        return int(memory.pss + memory.swap if sys.platform == "linux" else memory.uss)
    with contextlib.suppress(psutil.Error):  # A process can forbid the exact reading.
        return process.memory_info().rss
    return 0


def _total(*groups: Iterable[os.stat_result], limit: int) -> int:
    total, seen = 0, set()
    for found in (found for group in groups for found in group):
        known = (found.st_dev, found.st_ino) in seen
        seen.add((found.st_dev, found.st_ino))
        total += _ENTRY if known else max(found.st_blocks * 512, _ENTRY)
        if total > limit:
            break
    return total


def _files(folders: Iterable[Path]) -> Iterator[os.stat_result]:
    pending = list(map(str, folders))
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield (found := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(found.st_mode):
                    pending.append(entry.path)


def _deleted_files(processes: Iterable[psutil.Process]) -> Iterator[os.stat_result]:
    """Yield the files that have no name but are still open, which psutil does not list."""
    for process in processes:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                found = descriptor.stat()
                if stat.S_ISREG(found.st_mode) and not found.st_nlink:
                    yield found


def _amount(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"
