"""Keep the transcript of one test: its events, and the fields that each one showed."""

from __future__ import annotations

import os
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, Sequence

from .fields import flatten

MOST_EVENTS = 60
# Taken now, since a test may replace them.
processor_time, wall_time = time.process_time, time.monotonic


class Event:
    """A request, a command or a call that the test itself made."""

    def __init__(self, key: str, change: dict[str, Any] | None) -> None:
        self.key = key
        # How its input is to be varied, if it is.
        self.change = change or {}
        self.label = key
        # What there is to vary.
        self.inputs: dict[str, Any] = {}
        self.fields: dict[str, str] = {}
        self.error: str | None = None
        self.marks: set[str] = set()
        self.queries: Counter[str] = Counter()
        self.seconds = 0.0

    def note(self, name: str, value: object) -> None:
        with suppress(Exception):
            flatten(value, name, self.fields)


class Channel:
    """One way to see what the project does."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def before_test(self) -> None:
        pass

    def before_event(self) -> None:
        pass

    def after_event(self, event: Event) -> None:
        pass


class Journal:
    def __init__(
        self,
        request: dict[str, Any],
        channels: Sequence[type[Channel]],
        keep: Callable[[dict[str, Any]], None],
    ) -> None:
        self.request = request
        self.current: Event | None = None
        # The changed lines and functions that have run in this test, set-up included.
        self.marks: set[str] = set()
        self._keep = keep
        self._is_listening = False
        self._change: dict[str, Any] = {}
        self._events: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()
        self._channels = [kind(self) for kind in channels]

    def scenarios(self, tests: Sequence[str]) -> list[tuple[str, Any]]:
        """Return each test to run, with its change."""
        asked = self.request["scenarios"] or [(test, None) for test in tests]
        known = set(tests)
        return [(test, change) for test, change in asked if test in known]

    def play(self, test: str, change: Any, run: Callable[[], bool], deadline: float) -> None:
        """Run one scenario, unless the time is up. `run` tells whether the test passed."""
        if wall_time() > deadline:
            return
        self._change, self._events, self._counts, self.marks = change or {}, [], Counter(), set()
        random.seed(self.request["seed"])
        started = wall_time()
        with time_limit(self.request["seconds_each"]):
            passed = run()
        self.current = None
        played = {"test": test, "change": change, "passed": passed, "events": self._events}
        self._keep({**played, "seconds": wall_time() - started})

    @contextmanager
    def listening(self) -> Iterator[None]:
        for channel in self._channels:
            channel.before_test()
        self._is_listening = True
        try:
            yield
        finally:
            self._is_listening = False

    def mark(self, name: str) -> None:
        self.marks.add(name)
        if self.current:
            self.current.marks.add(name)

    @contextmanager
    def event(self, name: str) -> Iterator[Event | None]:
        """Record what happens in the block, unless it is a part of another event."""
        if self.current or not self._is_listening or len(self._events) >= MOST_EVENTS:
            yield None
            return
        self._counts[name] += 1
        key = f"{name} #{self._counts[name]}"
        event = Event(key, self._change if self._change.get("event") == key else None)
        # What the channels themselves call is no event.
        self._is_listening = False
        self._tell("before_event")
        self.current, started = event, processor_time()
        try:
            with variable_set(*event.change.get("variable", ("", None))):
                yield event
        except SystemExit as stop:
            event.note("exit status", stop.code or 0)
            raise
        except Exception as error:
            event.error = ", ".join(kind.__name__ for kind in type(error).__mro__[:-3])
            raise
        finally:
            event.seconds = event.seconds or processor_time() - started
            self.current = None
            self._tell("after_event", event)
            if event.change or not self._change:
                marks = {"marks": sorted(event.marks), "earlier_marks": sorted(self.marks)}
                self._events.append({**vars(event), **marks})
            # The rest of a test means nothing once its input was changed.
            self._is_listening = not event.change

    def _tell(self, moment: str, *arguments: Event) -> None:
        for channel in self._channels:
            with suppress(Exception):
                getattr(channel, moment)(*arguments)


@contextmanager
def variable_set(name: str, value: str | None) -> Iterator[None]:
    def put(text: str | None) -> None:
        if text is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = text

    before = os.environ.get(name)
    if name:
        put(value)
    try:
        yield
    finally:
        if name:
            put(before)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError("the replayed test ran too long")

    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_REAL, 0)
