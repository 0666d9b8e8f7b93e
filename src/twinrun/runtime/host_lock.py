"""Keep runs on the host from overlapping, since they may share a database or a port."""

import contextlib
import threading
from collections.abc import Iterator

from twinrun.runtime.side import Side
from twinrun.system import locks, store

_thread = threading.local()


@contextlib.contextmanager
def host_lock(side: Side, *, parallel: bool | None = None) -> Iterator[None]:
    """Wait for the repository's other tests and commands, in any thread, process or worktree.

    A check that is declared `parallel` does not wait, nor does a thread that has the lock.
    """
    if parallel or side.trust.untrusted or getattr(_thread, "has_lock", False):
        yield
        return
    name = store.repository_key(side.source.repository.common_dir)
    with locks.locked(store.cache_dir() / "locks" / f"host-{name}.lock"):
        _thread.has_lock = True
        try:
            yield
        finally:
            _thread.has_lock = False
