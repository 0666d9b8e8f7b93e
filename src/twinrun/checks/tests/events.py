"""What a test process records. `guest/suite` writes these, one JSON line each."""

import json
from collections.abc import Iterator

import msgspec
from msgspec import Struct


class Test(Struct, frozen=True, array_like=True, gc=False):
    __test__ = False

    id: str
    file: str
    line: int | None


class _Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Configured(_Event, frozen=True):
    version: str
    file: str | None


class Collected(_Event, frozen=True):
    tests: list[Test]
    # Positions in `tests`.
    chosen: list[int]
    widened: bool


class Began(_Event, frozen=True):
    test: str


class Repeated(_Event, frozen=True):
    """A plugin runs a test again, so that its earlier failures do not count."""

    test: str


class Ended(_Event, frozen=True):
    test: str
    skipped: bool
    seconds: float


class Failed(_Event, frozen=True):
    test: str
    # A test's setup, call, teardown or crash; a file's collect; the run's start, session, coverage.
    phase: str
    message: str
    detail: str = ""
    file: str | None = None
    line: int | None = None


class Stopped(_Event, frozen=True):
    reason: str


class Finished(_Event, frozen=True):
    pass


class Covered(_Event, frozen=True):
    """What the project's own pytest-cov measured."""

    threshold: float | None
    precision: int
    total: float | None
    lines: dict[str, list[int]]
    measurable: dict[str, tuple[str, ...]] = {}
    covered: dict[str, tuple[str, ...]] = {}


def file_span(path: str) -> str:
    """Return the name of the span in which a test file is imported and its tests are collected."""
    return f"file {path}"


class Span(Struct, frozen=True):
    """What one test, one shared fixture, one test file's own code or the imports touched."""

    # Positions in `Traced.functions`.
    calls: list[int]
    reads: list[str]
    # The spans of a test's shared fixtures.
    uses: list[str]
    opaque: bool
    service: bool


class Traced(_Event, frozen=True):
    # By file and first line. A library's file is absolute.
    functions: list[tuple[str, int]]
    spans: dict[str, Span]
    # A callee and a caller, as positions in `functions`, and whether the caller may keep results.
    callers: list[tuple[int, int, bool]]
    # The functions that a descriptor called, whose results may stay in an attribute.
    attributes: list[int]
    # By file: the functions under which Python opened it, and how often it did.
    readers: dict[str, list[int]]
    opened: dict[str, int]
    loaded: list[str]
    # Those of them that no `import` statement of the project asked for.
    by_name: list[str]
    written: list[str]
    # Top-level modules that came from outside the repository.
    elsewhere: list[str]
    # Whether a compiled module of the project was loaded.
    native: bool
    lines: dict[str, list[int]]


Event = (
    Configured
    | Collected
    | Began
    | Repeated
    | Ended
    | Failed
    | Stopped
    | Finished
    | Covered
    | Traced
)

_decoder = msgspec.json.Decoder(Event)


def read_events(data: bytes) -> Iterator[Event]:
    """Yield events up to the first damaged line, such as the last of a killed process."""
    for line in data.splitlines():
        try:
            yield _decode(line)
        except (ValueError, msgspec.MsgspecError):
            return


def _decode(line: bytes) -> Event:
    try:
        event: Event = _decoder.decode(line)
    except msgspec.DecodeError:
        # A test's name or message may hold a lone surrogate, which msgspec refuses.
        text = json.dumps(json.loads(line), ensure_ascii=False)
        event = _decoder.decode(text.encode(errors="replace"))
    return event
