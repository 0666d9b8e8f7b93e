"""A command that takes over the user's terminal."""

import signal
import subprocess
import time

from twinrun.system import log
from twinrun.system.errors import UnavailableError
from twinrun.system.process.command import Command


def run_attached(attached: Command) -> int:
    """Run the command and return its status as a shell would. It handles Ctrl-C itself."""
    log.process_started(attached.argv, attached.cwd)
    started = time.monotonic()
    try:
        child = subprocess.Popen(attached.argv, cwd=attached.cwd, env=attached.environment())
    except OSError as error:
        message = f"cannot run `{attached.argv[0]}`: {error.strerror}"
        raise UnavailableError(
            message, "Add it to the project's dependencies, or correct the name."
        ) from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        status = child.wait()
    finally:
        child.terminate()
    log.process_ended(attached.argv, attached.cwd, status, time.monotonic() - started)
    return status if status >= 0 else 128 - status
