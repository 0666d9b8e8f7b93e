"""Observations on the files that instruct coding agents. Nothing is run or changed."""

from collections.abc import Iterator

from msgspec import Struct

from twinrun.codemap.audit.contradictions import contradictions
from twinrun.codemap.audit.dead import DeadEnds
from twinrun.codemap.audit.instructions import Observation, lines_of, read_instructions
from twinrun.codemap.inventory import Listing
from twinrun.system.redact import redact

MAX_LINES = 200
MAX_BYTES = 32 * 2**10
_MOST_LINES_READ = 5000


class Audit(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    files: tuple[str, ...]
    observations: tuple[Observation, ...]


def audit_instructions(listing: Listing) -> Audit:
    texts = read_instructions(listing)
    lines = [
        line
        for path, text in texts.items()
        for line in lines_of(path, text)
        if line.number <= _MOST_LINES_READ
    ]
    dead_ends = DeadEnds(listing.source)
    found = [
        *(each for path, text in texts.items() for each in _size(path, text)),
        *(each for line in lines for each in dead_ends.check(line)),
        *contradictions(lines),
    ]
    found.sort(key=lambda each: (each.path, each.line))
    return redact(Audit(files=tuple(texts), observations=tuple(found)))


def _size(path: str, text: str) -> Iterator[Observation]:
    lines, size = len(text.splitlines()), len(text.encode())
    if lines > MAX_LINES or size > MAX_BYTES:
        yield Observation(
            "size",
            path,
            1,
            f"{lines:,} lines and {size / 2**10:.0f} KiB take up an agent's context in every task",
            f"Keep it within {MAX_LINES} lines and {MAX_BYTES // 2**10} KiB, and link to the rest.",
        )
