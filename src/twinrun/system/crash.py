"""Keep a traceback for a bug report, out of the user's sight."""

import contextlib
import traceback

from twinrun.system import store
from twinrun.system.redact import redact


def save_traceback(error: Exception) -> str:
    """Returns what the user can do with it."""
    log = store.cache_dir() / "crash.log"
    with contextlib.suppress(OSError):
        text = redact("".join(traceback.format_exception(error)))
        store.publish(log, text.encode(errors="backslashreplace"))
        return f"Please report it, with {log}."
    return "Please report it."
