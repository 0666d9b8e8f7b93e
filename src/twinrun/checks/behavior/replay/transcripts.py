"""What a replayed test recorded. The project's code had a hand in it, so it is only parsed."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct


class Scenario(Struct, frozen=True):
    """A test, and perhaps a change to the input of one of its events."""

    test: str
    # As JSON, so that a scenario can be a key.
    change: str = "null"
    # The change in words, where the event's label does not show it.
    said: str = ""

    @property
    def is_varied(self) -> bool:
        return self.change != "null"


class Event(Struct, frozen=True):
    """A request, a command or a call that a test made, with all that could be seen of it."""

    key: str
    label: str
    # By name, the kind and content of each thing that can be varied.
    inputs: dict[str, tuple[str, Any]] = {}
    fields: dict[str, str] = {}
    # The classes of the exception that ended it.
    error: str | None = None
    # The watched functions and changed lines that ran in it, and in its test up to its end.
    marks: tuple[str, ...] = ()
    earlier_marks: tuple[str, ...] = ()
    queries: dict[str, int] = {}
    seconds: float = 0

    @property
    def is_request(self) -> bool:
        return "<request>" in self.inputs

    @property
    def status(self) -> int | None:
        """The status of a request's answer. An exception stands for 500."""
        if not self.is_request:
            return None
        status = self.fields.get("status", "")
        return int(status) if status.isdigit() and not self.error else 500

    @property
    def crashed(self) -> bool:
        return (self.status or 0) >= 500 or self.error is not None


class Transcript(Struct, frozen=True):
    test: str
    change: Any
    passed: bool
    events: tuple[Event, ...]
    seconds: float

    def event(self, key: str) -> Event | None:
        return next((each for each in self.events if each.key == key), None)


def read_transcripts(data: bytes) -> Iterator[Transcript]:
    for line in data.splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            # A text may hold a lone surrogate, which nothing after this could write.
            text = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
            yield msgspec.json.decode(text, type=Transcript)
