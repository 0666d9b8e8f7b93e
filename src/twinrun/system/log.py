"""The log that `-v` shows on stderr: each decision and each process.

A module logs a decision with `logging.getLogger(__name__).info(...)`. Output is logged at DEBUG.
"""

import logging
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from twinrun.system.escaping import printable
from twinrun.system.redact import redact

_LONGEST_WORD = 300
_LONGEST_OUTPUT = 2**16

_processes = logging.getLogger("twinrun.process")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = printable(redact(record.getMessage()))
        area = record.name.removeprefix("twinrun.").partition(".")[0]
        # Further lines are indented, so that a tool's output cannot pass for an entry.
        return f"{record.relativeCreated / 1000:7.2f} {area}: {text}".replace("\n", "\n        | ")


def enable(verbosity: int) -> None:
    """Show decisions and processes at verbosity 1, and the processes' output too from 2."""
    if verbosity:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Formatter())
        logger = logging.getLogger("twinrun")
        logger.handlers = [handler]
        logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)


def process_started(argv: Sequence[str], folder: Path | None, note: str = "") -> None:
    """Log the start of a process that may run for long."""
    if _processes.isEnabledFor(logging.INFO):
        _processes.info("started %s", _describe(argv, folder, note))


def process_ended(
    argv: Sequence[str], folder: Path | None, status: int | str, seconds: float, note: str = ""
) -> None:
    """Log how a process ended: with an exit status, or in a way such as "timed out"."""
    if _processes.isEnabledFor(logging.INFO):
        ending = f"exit {status}" if isinstance(status, int) else status
        _processes.info("%s after %.2f s: %s", ending, seconds, _describe(argv, folder, note))


def shows_output() -> bool:
    return _processes.isEnabledFor(logging.DEBUG)


def process_output(**streams: str | bytes) -> None:
    """Log the end of each stream that is not empty."""
    for name, data in streams.items() if shows_output() else ():
        text = data if isinstance(data, str) else data.decode(errors="replace").replace("\0", "\n")
        # Redacted before it is cut, since half a secret would not be recognised.
        if text := redact(text).rstrip():
            title = f"the end of {name}" if len(text) > _LONGEST_OUTPUT else name
            _processes.debug("%s\n%s", title, text[-_LONGEST_OUTPUT:])


def _describe(argv: Sequence[str], folder: Path | None, note: str) -> str:
    # Redacted first, since quoting or cutting a word could hide a secret from the redactor.
    words = redact([str(word) for word in argv])
    shown = (f"{word[:_LONGEST_WORD]}..." if len(word) > _LONGEST_WORD else word for word in words)
    where = ", ".join(filter(None, (f"in {folder or Path.cwd()}", note)))
    return f"{shlex.join(shown)} ({where})"
