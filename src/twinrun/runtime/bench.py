"""Where one version of the source is prepared: its snapshots, and the environments it holds."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

from twinrun.runtime.environments.tools import Toolbox
from twinrun.source.git import Snapshot, Source, open_snapshot
from twinrun.system import store

T = TypeVar("T")


class Once:
    """Work that threads share. One does it and the others wait; its error is theirs too."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.RLock] = {}
        self._results: dict[Hashable, tuple[Any, Exception | None]] = {}

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.RLock()):
            if key not in self._results:
                try:
                    self._results[key] = make(), None
                except Exception as error:
                    self._results[key] = None, error
        value, failure = self._results[key]
        if failure:
            raise failure
        result: T = value
        return result


class Bench:
    """A context manager. Leaving it frees the snapshots and environments for other runs."""

    def __init__(
        self, source: Source, role: str, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self.source = source
        self.role = role
        self.progress = progress
        self.held = contextlib.ExitStack()
        self.toolbox = Toolbox(self.held, progress)
        self._once = Once()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.held.close()

    def snapshot(self, project: str) -> Snapshot:
        """Each project has its own, so that building one never disturbs another's tests."""
        role = self.role
        if project != ".":
            role += f"-{re.sub(r'[^A-Za-z0-9]+', '-', project)[-24:]}-{store.digest(project)[:6]}"
        return self._once(role, lambda: self._open(role))

    def _open(self, role: str) -> Snapshot:
        snapshot = self.held.enter_context(open_snapshot(self.source, role))
        os.utime(snapshot.state.parent)  # Tells when it was last used.
        return snapshot
