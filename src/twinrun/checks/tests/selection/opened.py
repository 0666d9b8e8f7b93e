"""Learn which of some files any process opens. Tracing cannot follow a subprocess; Linux can."""

import contextlib
import os
import struct
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

# From <sys/inotify.h>.
_IN_OPEN, _IN_ONESHOT = 0x20, 0x8000_0000
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1
# The user's editor needs watches too.
_MOST_WATCHED = 4000


@contextlib.contextmanager
def watch_for_opening(root: Path, names: Collection[str]) -> Iterator[set[str]]:
    """Yields a set that, once the block has ended, holds the files that surely stayed closed."""
    closed: set[str] = set()
    if sys.platform != "linux" or not 0 < len(names) <= _MOST_WATCHED:
        yield closed
        return
    try:
        import ctypes
    except ImportError:  # A Python that was built without libffi.
        yield closed
        return
    libc = ctypes.CDLL(None)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if queue < 0:
        yield closed
        return
    try:
        mask = ctypes.c_uint32(_IN_OPEN | _IN_ONESHOT)
        watches = {
            name: libc.inotify_add_watch(queue, os.fsencode(root / name), mask) for name in names
        }
        yield closed
        fired = _fired(queue)
        if _OVERFLOW not in fired:
            closed |= {name for name, watch in watches.items() if watch >= 0 and watch not in fired}
    finally:
        os.close(queue)


def _fired(queue: int) -> set[int]:
    watches = set()
    with contextlib.suppress(BlockingIOError):
        while data := os.read(queue, 2**16):
            # The event of a watched file carries no name, so all are of one size.
            watches |= {event[0] for event in _EVENT.iter_unpack(data)}
    return watches
