"""Exclude other threads and processes. The system frees a lock if its holder is killed."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

_POLL_SECONDS = 0.02


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    while not (held := try_lock(path)):
        time.sleep(_POLL_SECONDS)
    with held:
        yield


def try_lock(path: Path) -> contextlib.ExitStack | None:
    """Take a lock if it is free. It is held until the answer is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        return held.pop_all() if _take(path, held) else None


@contextlib.contextmanager
def first_free(stem: Path) -> Iterator[Path]:
    """Hold the first of the folders STEM-1, STEM-2 and so on that nobody else holds."""
    for number in itertools.count(1):
        if held := try_lock(Path(f"{stem}-{number}.lock")):
            with held:
                yield Path(f"{stem}-{number}")
            return


def _take(path: Path, held: contextlib.ExitStack) -> bool:
    if sys.platform == "win32":
        return _take_without_flock(path, held)
    import fcntl

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        # There, a file that exists is a lock that is held, so it must be another.
        return _take_without_flock(Path(f"{path}.soft"), held)
    # Closing is not enough while a child that is just starting shares the descriptor.
    held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
    return True


def _take_without_flock(path: Path, held: contextlib.ExitStack) -> bool:
    """The library serves every system, but its import takes as long as Python's own start."""
    try:
        held.enter_context(FileLock(path, thread_local=False).acquire(blocking=False))
    except Timeout:
        return False
    return True
