"""Results of earlier runs, keyed on all that they read."""

import contextlib
import os
from pathlib import Path

from twinrun.model.check import Outcome
from twinrun.system import store
from twinrun.system.redact import redact

MOST_BYTES = 256 * 2**20
MOST_RESULTS = 5000


class ResultCache:
    def __init__(self) -> None:
        self._folder = store.cache_dir() / "results"
        self._grew = False

    def get(self, key: object) -> Outcome | None:
        file = self._file(key)
        outcome = store.load_cached(file, Outcome)
        if outcome is not None:
            with contextlib.suppress(OSError):
                os.utime(file)
        return outcome

    def put(self, key: object, outcome: Outcome) -> None:
        # A masked result would no longer match a fresh one, so one with a secret is not kept.
        if outcome.status.is_conclusive and outcome.repeatable and redact(outcome) is outcome:
            store.save_cached(self._file(key), outcome)
            self._grew = True

    def evict(self, most_bytes: int = MOST_BYTES, most_results: int = MOST_RESULTS) -> None:
        """Drop the least recently used results past the bounds."""
        if not self._grew:
            return
        # Another review may be evicting too, and the next one will finish the job.
        with contextlib.suppress(OSError), os.scandir(self._folder) as scan:
            size = 0
            newest = sorted(scan, key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
            for count, entry in enumerate(newest, start=1):
                size += entry.stat().st_size
                if size > most_bytes or count > most_results:
                    os.unlink(entry)

    def _file(self, key: object) -> Path:
        return self._folder / store.digest([store.installation(), key])[:40]
