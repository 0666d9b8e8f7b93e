"""Locks that exclude other threads and processes. The system frees one if its holder is killed."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from twinrun.system.process import raise_if_cancelled

_POLL_SECONDS = 0.02


def locked(path: Path) -> contextlib.ExitStack:
    """Wait for a lock, and hold it until the result is closed."""
    while not (held := try_lock(path)):
        raise_if_cancelled()
        time.sleep(_POLL_SECONDS)
    return held


def try_lock(path: Path) -> contextlib.ExitStack | None:
    """Take a lock if it is free, and return None if it is not."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    held = contextlib.ExitStack()
    try:
        held.enter_context(FileLock(path, thread_local=False).acquire(blocking=False))
    except TimeoutError:
        return None
    return held


@contextlib.contextmanager
def first_free(stem: Path) -> Iterator[Path]:
    """Hold the first of the folders STEM-1, STEM-2 and so on that nobody else holds."""
    for number in itertools.count(1):
        if held := try_lock(Path(f"{stem}-{number}.lock")):
            with held:
                yield Path(f"{stem}-{number}")
            return
