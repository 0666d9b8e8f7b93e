"""Run work in forked copies of this process, so that nothing it does can last or hang."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import shutil
import signal
import tempfile
from typing import Any, Callable, Sequence

_MOST_MEMORY = 384 * 2**20
_LARGEST_FILE = 16 * 2**20
_FEW_BYTES = 2**14


def in_forks(
    items: Sequence[Any],
    work: Callable[[Any], Any],
    *,
    seconds: int,
    alone: bool = False,
    prepare: Callable[[], None] = lambda: None,
) -> list[bytes]:
    """Return each item's result as JSON, or `null` if it crashed or used `seconds` of CPU."""
    results: list[bytes] = []
    while len(results) < len(items):
        share = items[len(results) : len(results) + 1 if alone else None]
        lines = _in_fork(share, work, seconds, prepare)
        results += lines if len(lines) == len(share) else [*lines, b"null"]
    return results


def _in_fork(
    items: Sequence[Any], work: Callable[[Any], Any], seconds: int, prepare: Callable[[], None]
) -> list[bytes]:
    folder = tempfile.mkdtemp(prefix="twinrun-")
    reader, writer = os.pipe()
    # Read before the fork, since under Landlock only a command's first process can read it.
    used = _address_space()
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            os.close(reader)
            if used:
                with contextlib.suppress(OSError, ValueError):
                    resource.setrlimit(resource.RLIMIT_AS, (used + _MOST_MEMORY,) * 2)
            _serve(items, work, seconds, prepare, folder, writer)
        finally:
            os._exit(0)
    os.close(writer)
    chunks, count = [], 0
    while count < len(items) and select.select([reader], [], [], 10 * seconds)[0]:
        chunks.append(os.read(reader, 2**16))
        count += chunks[-1].count(b"\n")
        if not chunks[-1]:
            break
        if len(chunks[-1]) < _FEW_BYTES and count < len(items):
            # To be woken for each answer would cost as much as a quick program does.
            select.select([], [], [], 0.002)
    os.close(reader)
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    os.waitpid(child, 0)
    shutil.rmtree(folder, ignore_errors=True)
    return b"".join(chunks).split(b"\n")[:count]


def _address_space() -> int | None:
    with contextlib.suppress(OSError), open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[0]) * resource.getpagesize()
    return None


class _Surroundings:
    """The folder and the variables with which each item of a fork starts."""

    def __init__(self, folder: str) -> None:
        self._folder, self._variables = folder, dict(os.environ)
        # The dictionary behind `os.environ` is compared many times faster than the mapping.
        self._now: dict[bytes, bytes] = vars(os.environ)["_data"]
        self._first = dict(self._now)

    def restore(self) -> None:
        if self._now != self._first:
            os.environ.clear()
            os.environ.update(self._variables)
        if os.listdir(self._folder):
            shutil.rmtree(self._folder, ignore_errors=True)
            os.makedirs(self._folder, exist_ok=True)
        os.chdir(self._folder)


def _serve(
    items: Sequence[Any],
    work: Callable[[Any], Any],
    seconds: int,
    prepare: Callable[[], None],
    folder: str,
    writer: int,
) -> None:
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE,) * 2)
    tempfile.tempdir = folder
    own, encode, set_timer = os.getpid(), json.JSONEncoder().encode, signal.setitimer
    with open(writer, "wb") as pipe:
        prepare()
        surroundings = _Surroundings(folder)
        for item in items:
            surroundings.restore()
            # Unhandled, this signal ends even a loop in C.
            set_timer(signal.ITIMER_VIRTUAL, seconds)
            result = work(item)
            if os.getpid() != own:
                return
            pipe.write(encode(result).encode() + b"\n")
            pipe.flush()
