"""The backend for Linux with user namespaces."""

import contextlib
import json
import os
import resource
import select
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from twinrun.runtime.sandbox import pidfd, seccomp, users
from twinrun.runtime.sandbox.backend import Limits, Mounts, cannot_run, not_started
from twinrun.runtime.sandbox.mounts import HOME, mount_arguments
from twinrun.runtime.sandbox.rlimits import kernel_limits, within_inherited
from twinrun.runtime.sandbox.watchdog import Watchdog
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed, Process

_INSTALL = "Install bubblewrap 0.8 or later (`apt install bubblewrap`), or set TWINRUN_BWRAP."
_ALLOW_NAMESPACES = (
    "Allow unprivileged user namespaces. On Ubuntu 24.04 that takes an AppArmor profile for bwrap. "
    "In Docker it takes --security-opt with each of seccomp=unconfined, apparmor=unconfined and "
    "systempaths=unconfined, since masked and read-only parts of /proc stop bubblewrap too."
)
_REFUSALS = ("namespace", "uid map", "not permitted", "Permission denied", "mount proc", "/proc/")
_START_SECONDS = 30
# No --new-session: every child already has a session with no terminal, and staying in its process
# group lets one signal end the sandbox.
_ISOLATION = (
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--uid", str(users.INSIDE), "--gid", str(users.INSIDE), "--hostname", "sandbox"),
    *("--cap-drop", "ALL", "--die-with-parent", "--clearenv"),
)

# --die-with-parent means the thread that started it, so that has to be one that stays.
_starter = ThreadPoolExecutor(1, "sandbox")


class Bubblewrap(Struct, frozen=True):
    name: ClassVar[str] = "bubblewrap"
    remaps: ClassVar[bool] = True

    program: Path

    @classmethod
    def find(cls) -> "Bubblewrap":
        named = os.environ.get("TWINRUN_BWRAP")
        if found := shutil.which(os.path.expanduser(named or "bwrap")):
            return cls(Path(found).absolute())
        if named:
            raise UnavailableError(
                f"TWINRUN_BWRAP names {named}, which is not a program",
                "Point TWINRUN_BWRAP at bubblewrap, or unset it.",
            )
        raise UnavailableError("bubblewrap is not on PATH", _INSTALL)

    @property
    def version(self) -> None:
        return None

    @property
    def owner(self) -> int | None:
        return users.NOBODY if users.runs_as_nobody() else None

    def remedy(self, problem: str) -> str:
        if problem.endswith("processes is not limited") and os.geteuid() == 0:
            return "Install util-linux, or run twinrun as an ordinary user."
        if any(words in problem for words in _REFUSALS):
            return _ALLOW_NAMESPACES
        return "Use an unmodified bubblewrap 0.8 or later."

    def start(self, command: Command, mounts: Mounts, limits: Limits, *, piped: bool) -> Process:
        return _starter.submit(
            _SandboxedProcess, self.program, command, mounts, limits, piped
        ).result()


class _SandboxedProcess(Process):
    """A command in a sandbox of its own, held at the start until its limits are set."""

    def __init__(
        self, program: Path, command: Command, mounts: Mounts, limits: Limits, piped: bool
    ) -> None:
        self._name = command.argv[0]
        self._watchdog: Watchdog | None = None
        self._first: int | None = None
        self._records = b""
        self._ending = threading.Lock()
        status, status_end = os.pipe()
        self._status = open(status, "rb", buffering=0)  # noqa: SIM115 (`end` closes it)
        hold, release = os.pipe()
        with contextlib.ExitStack() as until_released:
            until_released.callback(os.close, release)
            with _Descriptors(status_end, hold) as passed:
                argv = [
                    *(str(program), *_ISOLATION, *_user_arguments(passed)),
                    *("--json-status-fd", str(status_end), "--block-fd", str(hold)),
                    *("--seccomp", passed.holding(seccomp.compile_filter(seccomp.EVERYWHERE))),
                    *_account_arguments(passed),
                    *mount_arguments(mounts, limits),
                    *_command_arguments(command),
                ]
                # bubblewrap itself runs on the host, and its variables can be read from inside.
                outer = replace(command, argv=argv, cwd=Path("/"), env={}, inherit=False)
                fds = (*command.pass_fds, *passed.numbers)
                super().__init__(replace(outer, pass_fds=fds), piped=piped, sandboxed=command)
            try:
                self._confine(mounts, limits)
            except BaseException:
                self.end()
                raise

    def wait(self, timeout: float | None = None) -> Completed:
        done = super().wait(timeout)
        if self._watchdog and self._watchdog.exceeded:
            return self._watchdog.explain(done)
        # bubblewrap's own failures exit 1, as a failing test does, but leave no such record.
        if done.exit_code == 1 and b'"exit-code"' not in self._records:
            raise _not_started(self._name, done.excerpt(1))
        return done

    def end(self) -> None:
        with self._ending:
            super().end()
            if not self._status.closed:
                if self._watchdog:
                    self._watchdog.finish()
                if self._first is not None:
                    # Its end is the end of all the others, after which none can touch a file.
                    self._kill_first()
                    _is_readable(self._first, 10)
                    os.close(self._first)
                self._read_status(0)
                self._status.close()

    def _confine(self, mounts: Mounts, limits: Limits) -> None:
        while b"\n" not in self._records and self._read_status(_START_SECONDS):
            pass
        try:
            first = int(json.loads(self._records.partition(b"\n")[0])["child-pid"])
            for kind, most in _kernel_limits(limits).items():
                resource.prlimit(first, kind, (most, most))
            self._first = pidfd.open_process(first)
        except (ValueError, KeyError, OSError) as error:
            # It has most likely failed, and is about to say why.
            said = super().wait(1).excerpt(1)
            unexplained = str(error) if isinstance(error, OSError) else "it gave no sign of life"
            raise _not_started(self._name, said or unexplained) from None
        self._watchdog = Watchdog(first, mounts.writable.values(), limits, self._kill_first)

    def _kill_first(self) -> None:
        assert self._first is not None
        with contextlib.suppress(ProcessLookupError):
            pidfd.kill(self._first)

    def _read_status(self, seconds: float) -> bool:
        chunk = self._status.read(2**16) if _is_readable(self._status.fileno(), seconds) else b""
        self._records += chunk
        return bool(chunk)


class _Descriptors:
    """What bubblewrap inherits. twinrun's own copies are closed once it has started."""

    def __init__(self, *numbers: int) -> None:
        self.numbers = list(numbers)

    def add(self, number: int) -> str:
        self.numbers.append(number)
        return str(number)

    def holding(self, data: bytes) -> str:
        reader, writer = os.pipe()
        with open(writer, "wb") as pipe:
            pipe.write(data)
        return self.add(reader)

    def __enter__(self) -> "_Descriptors":
        return self

    def __exit__(self, *_: object) -> None:
        for number in self.numbers:
            os.close(number)


def _is_readable(descriptor: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def _user_arguments(passed: _Descriptors) -> list[str]:
    if not users.runs_as_nobody():
        return ["--unshare-user", "--disable-userns"]
    namespace = passed.add(users.open_namespace())
    return ["--userns", namespace, "--assert-userns-disabled", "--cap-add", "CAP_DAC_OVERRIDE"]


def _account_arguments(passed: _Descriptors) -> list[str]:
    files = users.account_files(HOME).items()
    return [
        word for path, text in files for word in ("--file", passed.holding(text.encode()), path)
    ]


def _command_arguments(command: Command) -> list[str]:
    arguments = ["--chdir", str(command.cwd or "/")]
    for name, value in {"HOME": HOME, **command.env}.items():
        if value is not None:
            arguments += ["--setenv", name, value]
    return [*arguments, "--", *command.argv]


def _kernel_limits(limits: Limits) -> dict[int, int]:
    # In a user namespace of its own, the kernel counts only this sandbox's processes.
    return kernel_limits(limits) | within_inherited({resource.RLIMIT_NPROC: limits.processes})


def _not_started(name: str, said: str) -> UnavailableError:
    if said.startswith("bwrap: execvp"):
        return cannot_run(name, said.rpartition(": ")[2])
    return not_started(said)
