"""Write what happens in one process, one JSON line an event, so that a crash loses none."""

from __future__ import annotations

import os
from contextlib import contextmanager
from functools import lru_cache
from json import dumps
from os import getpid
from traceback import extract_tb, format_exception
from typing import Iterator, Sequence

from .plan import Plan, Test
from .tracer import Tracer


class Recorder:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._pid = getpid()
        path = os.path.join(plan.folder, f"events-{self._pid}.jsonl")
        self._events = open(path, "ab", buffering=0)  # noqa: SIM115
        self._closed = False
        # What `twinrun_replay` records in, where the tests are replayed.
        self.journal: object = None
        self.tracer = Tracer(plan) if plan.trace else None

    @property
    def has_work(self) -> bool:
        return self.plan.files != []

    def emit(self, event: str, **fields: object) -> None:
        # A child that a test forked is not the run.
        if getpid() == self._pid:
            self._events.write(dumps({"event": event, **fields}).encode() + b"\n")

    def choose(self, tests: Sequence[Test]) -> list[int]:
        chosen = self.plan.choose(tests)
        self.emit("collected", tests=tests, chosen=chosen, widened=self.plan.widened)
        return chosen

    def begin(self, test: str) -> None:
        self.emit("began", test=test)
        if self.tracer:
            self.tracer.begin_test(test)

    def end(self, test: str, *, skipped: bool, seconds: float) -> None:
        if self.tracer:
            self.tracer.leave(test)
        self.emit("ended", test=test, skipped=skipped, seconds=seconds)

    def fail(
        self, test: str, phase: str, message: str, detail: str, file: str | None, line: int | None
    ) -> None:
        if len(detail) > 8000:
            detail = "\n".join(
                [*detail[:2000].split("\n")[:-1], "...", *detail[-6000:].split("\n")[1:]]
            )
        message = message if len(message) < 20000 else message[:20000].rpartition(" ")[0]
        self.emit(
            "failed", test=test, phase=phase, message=message, detail=detail, file=file, line=line
        )

    def fail_to_start(self, error: BaseException) -> None:
        frames = [(frame.filename, frame.lineno) for frame in extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            frames.append((error.filename, error.lineno))
        own = [
            (self.plan.relative(path), line)
            for path, line in frames
            if path.startswith(self.plan.root + os.sep) and "site-packages" not in path
        ]
        file, line = own[-1] if own else (None, None)
        detail = "".join(format_exception(type(error), error, error.__traceback__, limit=-6))
        self.fail("", "start", f"{type(error).__name__}: {error}", detail, file, line)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fail_to_start(error)
            raise
        finally:
            if not self.has_work:
                self.emit("finished")
            self.close()

    def close(self) -> None:
        if self._closed or getpid() != self._pid:
            return
        self._closed = True
        if self.tracer:
            self.emit("traced", **self.tracer.finish())


@lru_cache(maxsize=None)
def current() -> Recorder:
    return Recorder(Plan(os.environ["TWINRUN_SUITE_PLAN"]))
