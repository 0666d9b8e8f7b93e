"""Tests on the host may share a database or a port, so the runs of one repository take turns."""

import contextlib
import threading
from collections.abc import Iterator

from twinrun.source.git import Repository
from twinrun.system import locks, store

_thread = threading.local()


@contextlib.contextmanager
def take_turn(repository: Repository) -> Iterator[None]:
    """Across threads, processes and linked worktrees. A thread that has the turn keeps it."""
    if getattr(_thread, "has_turn", False):
        yield
        return
    name = store.repository_key(repository.common_dir)
    with locks.locked(store.cache_dir() / "locks" / f"turn{name}.lock"):
        _thread.has_turn = True
        try:
            yield
        finally:
            _thread.has_turn = False
