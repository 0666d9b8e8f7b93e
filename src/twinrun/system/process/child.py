"""Start, watch and end one child process."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import IO, Self

from twinrun.system import log
from twinrun.system.errors import UnavailableError
from twinrun.system.process.command import Command, Completed
from twinrun.system.process.tree import Reaper, end_tree

_reaper = Reaper()
_running: set["Process"] = set()
_cancelled = threading.Event()


class Cancelled(BaseException):
    """Raised in a worker thread whose work was interrupted."""


class _Capture(threading.Thread):
    """Drains a stream, and keeps its beginning and its end."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        super().__init__(daemon=True)
        self._stream = stream
        self._half = limit // 2
        self._kept = bytearray()
        self.dropped = 0
        self.start()

    def run(self) -> None:
        with self._stream:
            while chunk := os.read(self._stream.fileno(), 2**16):
                self._kept += chunk
                if len(self._kept) > 3 * self._half:
                    self._trim()
        self._trim()

    def _trim(self) -> None:
        excess = max(len(self._kept) - 2 * self._half, 0)
        del self._kept[self._half : self._half + excess]
        self.dropped += excess

    def text(self) -> str:
        # A descendant that could not be ended may hold the pipe open for ever.
        self.join(timeout=5)
        if not self.dropped:
            return self._kept.decode(errors="replace")
        # Whole lines only, so that the cut cannot leave half a secret unmasked.
        first = self._kept[: self._half].rpartition(b"\n")[0]
        last = self._kept[self._half :].partition(b"\n")[2]
        return (first + b"\n[output left out]\n" + last).decode(errors="replace")


class Process:
    """A running child in a process group of its own. Leaving the `with` block ends its tree."""

    # True of a child that ends its own tree when twinrun is gone, and must be left to do so.
    _cleans_up = False

    def __init__(self, command: Command, *, piped: bool, sandboxed: Command | None = None) -> None:
        """Start a command. `sandboxed` is what it runs in a sandbox, and is what the log shows."""
        raise_if_cancelled()
        self._shown = sandboxed or command
        self._note = "sandboxed" if sandboxed else ""
        self._end_lock = threading.Lock()
        self._marker = f"TWINRUN_PROCESS_{os.urandom(8).hex()}"
        self._started = time.monotonic()
        self._timed_out = False
        _reaper.start()
        log.process_started(self._shown.argv, self._shown.cwd, self._note)
        self._popen = _spawn(command, self._marker, piped)
        if not self._cleans_up:
            _reaper.watch(self._popen.pid, self._marker)
        assert self._popen.stdout
        assert self._popen.stderr
        self._stdout = None if piped else _Capture(self._popen.stdout, command.output_limit)
        self._stderr = _Capture(self._popen.stderr, command.output_limit)
        _running.add(self)
        if command.stdin is not None:
            threading.Thread(target=self._feed, args=(command.stdin,), daemon=True).start()
        if _cancelled.is_set():
            self.end()

    @property
    def stdin(self) -> IO[bytes]:
        assert self._popen.stdin
        return self._popen.stdin

    @property
    def stdout(self) -> IO[bytes]:
        assert self._popen.stdout
        return self._popen.stdout

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def alive(self) -> bool:
        return self._popen.poll() is None

    def wait(self, timeout: float | None = None) -> Completed:
        """Wait for the child, then end whatever it left running."""
        # Popen.wait(timeout) polls, which would add up to 50 ms to every command.
        timer = threading.Timer(timeout or 0, self._time_out)
        timer.daemon = True
        try:
            if timeout is not None:
                timer.start()
            self._popen.wait()
        finally:
            timer.cancel()
            self.end()
        raise_if_cancelled()
        return Completed(
            exit_code=self._popen.returncode,
            stdout=self._stdout.text() if self._stdout else "",
            stderr=self._stderr.text(),
            seconds=time.monotonic() - self._started,
            timed_out=self._timed_out,
            truncated=bool(self._stdout and self._stdout.dropped),
        )

    def end(self) -> None:
        """End the child and all its descendants."""
        with self._end_lock:
            if self not in _running:
                return
            was_alive = self.alive
            self._end_tree()
            code = self._popen.wait()
            _reaper.forget(self._popen.pid)
            _running.discard(self)
        status = "timed out" if self._timed_out else "stopped" if was_alive else code
        seconds = time.monotonic() - self._started
        log.process_ended(self._shown.argv, self._shown.cwd, status, seconds, self._note)
        if log.shows_output():
            stdout = self._stdout.text() if self._stdout else ""
            log.process_output(stdout=stdout, stderr=self._stderr.text())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        if self._stdout is None:
            with contextlib.suppress(OSError):
                self.stdin.close()
            self.stdout.close()

    def _time_out(self) -> None:
        self._timed_out = True
        self._end_tree()

    def _end_tree(self) -> None:
        end_tree(self._popen.pid, self._marker)

    def _feed(self, data: bytes) -> None:
        with contextlib.suppress(OSError), self.stdin:
            self.stdin.write(data)


def run(command: Command, *, timeout: float | None) -> Completed:
    """Run to the end. Raises UnavailableError if the program cannot be started."""
    with Process(command, piped=False) as process:
        return process.wait(timeout)


def start(command: Command) -> Process:
    """Start a long-lived worker whose stdin and stdout belong to the caller."""
    return Process(command, piped=True)


@contextlib.contextmanager
def cancelling() -> Iterator[None]:
    """End every child, and start none inside the block, so that worker threads can be joined."""
    _cancelled.set()
    try:
        for process in list(_running):
            process.end()
        yield
    finally:
        _cancelled.clear()


def raise_if_cancelled() -> None:
    """Raise `Cancelled` inside a `cancelling` block, for work that waits without a child."""
    if _cancelled.is_set():
        raise Cancelled


def _spawn(command: Command, marker: str, piped: bool) -> subprocess.Popen[bytes]:
    program = command.argv[0]
    try:
        return subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=command.environment() | {marker: "1"},
            stdin=subprocess.PIPE if piped or command.stdin is not None else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=command.pass_fds,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        if command.cwd and not command.cwd.is_dir():
            message = f"cannot run `{program}`: the folder {command.cwd.name} does not exist"
            raise UnavailableError(message, "Correct the working directory.") from None
        if isinstance(error, FileNotFoundError):
            remedy = "Install it, or correct the command."
            raise UnavailableError(f"`{program}` was not found", remedy) from None
        remedy = "Check that it is an executable program."
        raise UnavailableError(f"cannot run `{program}`: {error}", remedy) from None
