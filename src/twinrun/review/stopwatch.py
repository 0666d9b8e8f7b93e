"""Where the time of a review goes."""

import contextlib
import time
from collections.abc import Iterator


class Stopwatch:
    def __init__(self) -> None:
        self.epoch = time.monotonic()
        self.stages: dict[str, float] = {}

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.stages[name] = round(self.stages.get(name, 0) + time.monotonic() - started, 3)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.epoch
