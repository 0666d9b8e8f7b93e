"""The backend for Linux."""

import contextlib
import json
import os
import resource
import select
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from twinrun.runtime.sandbox import users
from twinrun.runtime.sandbox.backend import HOME, Limits, Mounts
from twinrun.runtime.sandbox.mounts import mount_arguments
from twinrun.runtime.sandbox.seccomp import seccomp_filter
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed, Process

if TYPE_CHECKING:
    from twinrun.runtime.sandbox.watchdog import Watchdog

INSTALL = "Install bubblewrap 0.8 or later (`apt install bubblewrap`), or set TWINRUN_BWRAP."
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
        raise UnavailableError("bubblewrap is not on PATH", INSTALL)

    @property
    def owner(self) -> int | None:
        return users.NOBODY if users.runs_as_nobody() else None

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
                    *("--seccomp", passed.holding(seccomp_filter())),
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
            note = f"The sandbox stopped the command: {self._watchdog.exceeded}."
            return replace(done, exit_code=137, stderr=f"{done.stderr}\n{note}\n")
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
                self._read_status(0)
                self._status.close()

    def _confine(self, mounts: Mounts, limits: Limits) -> None:
        from twinrun.runtime.sandbox.watchdog import Watchdog  # It loads psutil.

        while b"\n" not in self._records and self._read_status(_START_SECONDS):
            pass
        try:
            first = int(json.loads(self._records.partition(b"\n")[0])["child-pid"])
            for kind, most in _kernel_limits(limits).items():
                inherited = resource.getrlimit(kind)[1]
                value = most if inherited == resource.RLIM_INFINITY else min(most, inherited)
                resource.prlimit(first, kind, (value, value))
            watchdog = Watchdog(first, mounts.writable.values(), limits)
        except (ValueError, KeyError, OSError) as error:
            # It has most likely failed, and is about to say why.
            said = super().wait(1).excerpt(1)
            unexplained = str(error) if isinstance(error, OSError) else "it gave no sign of life"
            raise _not_started(self._name, said or unexplained) from None
        watchdog.start()
        self._watchdog = watchdog

    def _read_status(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._status, select.POLLIN)
        chunk = self._status.read(2**16) if poll.poll(seconds * 1000) else b""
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
    for name, value in command.env.items():
        if value is not None:
            arguments += ["--setenv", name, value]
    return [*arguments, "--", *command.argv]


def _kernel_limits(limits: Limits) -> dict[int, int]:
    return {
        # Not RLIMIT_AS: Node, Go and many allocators reserve far more than they ever use.
        resource.RLIMIT_DATA: limits.memory,
        resource.RLIMIT_NPROC: limits.processes,
        resource.RLIMIT_FSIZE: limits.written,
        # Unlike 0, this also stops a dump from being piped to the host's crash handler.
        resource.RLIMIT_CORE: 1,
    }


def _not_started(name: str, said: str) -> UnavailableError:
    if said.startswith("bwrap: execvp"):
        return UnavailableError(
            f"`{name}` cannot be run in the sandbox: {said.rpartition(': ')[2].lower()}",
            "Only the project's environment and the programs under /usr are there. "
            "Add it to the project's dependencies.",
        )
    return UnavailableError(f"the sandbox did not start: {said}", "Run `twinrun doctor`.")
