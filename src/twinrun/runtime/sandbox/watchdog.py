"""Hold a sandbox as a whole to its limits. The kernel's own apply to each process or file alone."""

import contextlib
import os
import re
import select
import shutil
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from twinrun.runtime.sandbox import pidfd
from twinrun.runtime.sandbox.backend import Limits

_INTERVAL = 0.1
# Walking the folders costs more, so it waits this many times its own length, or for a sign.
_WALK_REST = 50
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss|SwapPss):\s+(\d+) kB", re.MULTILINE)
# What an empty file is taken to cost, so that their number is bounded too.
_ENTRY = 4096


class Watchdog(threading.Thread):
    """Watches through the sandbox's first process, whose end is the end of all the others."""

    def __init__(self, first: int, folders: Iterable[Path], limits: Limits) -> None:
        super().__init__(daemon=True)
        self.exceeded: str | None = None
        self._first = pidfd.open_process(first)
        self._proc = f"/proc/{first}/root/proc"
        self._folders = list(folders)
        self._limits = limits
        self._free = self._free_space()
        self._next_walk = time.monotonic() + 1

    def run(self) -> None:
        while not self._has_ended(_INTERVAL):
            self.exceeded = self._check()
            if self.exceeded:
                self._kill()
                return

    def finish(self) -> None:
        """End the sandbox, and return once nothing in it can touch a file again."""
        self._kill()
        self._has_ended(10)
        self.join()
        os.close(self._first)

    def _check(self) -> str | None:
        processes, limits = self._processes(), self._limits
        # The quick sum counts shared pages once for each process, so the exact one has to agree.
        if all(sum(map(size, processes)) > limits.memory for size in (_resident, _proportional)):
            return f"it used more than {_amount(limits.memory)} of memory"
        started, free = time.monotonic(), self._free_space()
        if started > self._next_walk or self._free - free > limits.written // 8:
            written = _total(_files(self._folders), _deleted_files(processes), limit=limits.written)
            if written > limits.written:
                return f"it wrote more than {_amount(limits.written)}"
            self._free = free
            self._next_walk = started + max(1, _WALK_REST * (time.monotonic() - started))
        return None

    def _processes(self) -> list[str]:
        with contextlib.suppress(OSError):
            # Until the sandbox has its own root, this path leads to the host's processes.
            if os.stat(self._proc).st_dev != os.stat("/proc").st_dev:
                return [f"{self._proc}/{name}" for name in os.listdir(self._proc) if name.isdigit()]
        return []

    def _free_space(self) -> int:
        with contextlib.suppress(OSError):
            return min((shutil.disk_usage(folder).free for folder in self._folders), default=0)
        return 0

    def _has_ended(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._first, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            pidfd.kill(self._first)


def _resident(process: str) -> int:
    return _sum_of(_RESIDENT, f"{process}/status")


def _proportional(process: str) -> int:
    return _sum_of(_PROPORTIONAL, f"{process}/smaps_rollup") or _resident(process)


def _sum_of(fields: re.Pattern[bytes], path: str) -> int:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return 1024 * sum(map(int, fields.findall(file.read())))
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


def _deleted_files(processes: Iterable[str]) -> Iterator[os.stat_result]:
    """Those that have no name but are still open, in memory or on disk."""
    for process in processes:
        with contextlib.suppress(OSError), os.scandir(f"{process}/fd") as descriptors:
            for descriptor in descriptors:
                found = descriptor.stat()
                if stat.S_ISREG(found.st_mode) and not found.st_nlink:
                    yield found


def _amount(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"
