"""Count how often any process opens some files. Tracing cannot see compiled code; Linux can."""

import contextlib
import os
import struct
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

# From <sys/inotify.h>. Closes are asked for too, since equal events in a row are merged.
_IN_OPEN, _IN_CLOSE = 0x20, 0x18
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1
# The user's editor needs watches too.
_MOST_WATCHED = 4000


@contextlib.contextmanager
def counting_opens(root: Path, names: Collection[str]) -> Iterator[dict[str, int]]:
    """Yield a table that, once the block has ended, has the count of each file that was watched."""
    counts: dict[str, int] = {}
    if sys.platform != "linux" or not 0 < len(names) <= _MOST_WATCHED:
        yield counts
        return
    try:
        import ctypes
    except ImportError:  # A Python that was built without libffi.
        yield counts
        return
    libc = ctypes.CDLL(None)
    if (queue := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        yield counts
        return
    try:
        mask = _IN_OPEN | _IN_CLOSE
        watches = {
            name: libc.inotify_add_watch(queue, os.fsencode(root / name), mask) for name in names
        }
        yield counts
        opens = _opens(queue)
        if _OVERFLOW not in opens:
            counts |= {name: opens[watch] for name, watch in watches.items() if watch >= 0}
    finally:
        os.close(queue)


def _opens(queue: int) -> Counter[int]:
    opens: Counter[int] = Counter()
    with contextlib.suppress(BlockingIOError):
        while data := os.read(queue, 2**16):
            # The event of a watched file carries no name, so all are of one size.
            events = _EVENT.iter_unpack(data)
            opens.update(w for w, mask, *_ in events if mask & _IN_OPEN or w == _OVERFLOW)
    return opens
