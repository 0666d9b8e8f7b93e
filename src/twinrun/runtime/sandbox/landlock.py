"""The backend for Linux without namespaces: Landlock for files, and seccomp for the rest."""

import contextlib
import errno
import glob
import marshal
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from twinrun.guest.supervisor import kernel
from twinrun.runtime.sandbox import landlock_filter, seccomp
from twinrun.runtime.sandbox.backend import Limits, Mounts, cannot_run, not_started
from twinrun.runtime.sandbox.private_folders import PrivateFolders
from twinrun.runtime.sandbox.rlimits import kernel_limits
from twinrun.runtime.sandbox.system_files import (
    PROGRAMS,
    SETTINGS,
    SETTINGS_IN_SIGHT,
    readable_places,
)
from twinrun.runtime.sandbox.watchdog import Watchdog
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed, Process

_SUPERVISOR = Path(kernel.__file__).with_name("__main__.py")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# Not all of /proc, where any process's command line can be read.
_ABOUT_THE_MACHINE = (
    *(f"/proc/{name}" for name in ("cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version")),
    *("/proc/filesystems", "/proc/sys/vm", "/proc/sys/crypto"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage"),
)
_ENABLE = (
    "Use Linux 5.13 or later with `landlock` among its security modules. "
    "A container's seccomp profile must allow its calls."
)
_ENDING_SECONDS = 10


class Landlock(Struct, frozen=True):
    name: ClassVar[str] = "Landlock"
    remaps: ClassVar[bool] = False

    # Of Landlock's interface. Ubuntu 22.04 came with 1, and 24.04 with 4.
    version: int

    @classmethod
    def find(cls, at_most: int | None = None) -> "Landlock":
        try:
            version = kernel.landlock_version()
        except OSError as error:
            state = "turned off" if error.errno == errno.EOPNOTSUPP else "absent or forbidden"
            raise UnavailableError(f"Landlock is {state} here", _ENABLE) from None
        return cls(min(version, at_most or version))

    @property
    def program(self) -> Path:
        """The interpreter that runs the supervisor."""
        return Path(sys.executable).resolve()

    @property
    def owner(self) -> None:
        return None

    def remedy(self, problem: str) -> str:
        return "Run twinrun outside any other sandbox that filters system calls."

    def start(self, command: Command, mounts: Mounts, limits: Limits, *, piped: bool) -> Process:
        folders = PrivateFolders()
        try:
            plan = _plan(self.version, command, mounts, limits, folders)
            return _SupervisedProcess(plan, command, mounts, limits, folders, piped)
        except BaseException:
            folders.discard()
            raise


class _SupervisedProcess(Process):
    """A command under a supervisor, which ends it and all its descendants when a pipe closes."""

    _cleans_up = True

    def __init__(
        self,
        plan: dict[str, object],
        command: Command,
        mounts: Mounts,
        limits: Limits,
        folders: PrivateFolders,
        piped: bool,
    ) -> None:
        self._name, self._folders = command.argv[0], folders
        self._watchdog: Watchdog | None = None
        self._ending = threading.Lock()
        lifeline, held = os.pipe()
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115 (`_end_tree` closes it)
        self._said: list[str] | None = None
        report = os.open(folders.top / "report", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        try:
            file = folders.top / "plan"
            file.write_bytes(marshal.dumps({**plan, "lifeline": lifeline, "report": report}))
            argv = [os.path.realpath(sys.executable), "-I", "-S", "-Wignore"]
            outer = replace(
                command,
                argv=[*argv, str(_SUPERVISOR), str(file)],
                cwd=Path("/"),
                env={"LC_ALL": "C.UTF-8"},
                inherit=False,
                pass_fds=(*command.pass_fds, lifeline, report),
            )
            super().__init__(outer, piped=piped, sandboxed=command)
        finally:
            os.close(lifeline)
            os.close(report)
        written = (*mounts.writable.values(), folders.top)
        self._watchdog = Watchdog(self.pid, written, limits, self._lifeline.close)

    def wait(self, timeout: float | None = None) -> Completed:
        done = super().wait(timeout)
        if self._watchdog and self._watchdog.exceeded:
            return self._watchdog.explain(done)
        if self._said == ["ended"] or done.timed_out:
            return done
        said = self._said[0] if self._said else done.excerpt(1) or "its supervisor was killed"
        step, _, reason = said.partition(": ")
        raise cannot_run(self._name, reason) if step == "exec" else not_started(said)

    def end(self) -> None:
        with self._ending:
            super().end()
            if self._watchdog:
                self._watchdog.finish()
            if self._said is None:
                self._said = []
                with contextlib.suppress(OSError):
                    self._said = (self._folders.top / "report").read_text().splitlines()
                self._folders.discard()

    def _end_tree(self) -> None:
        self._lifeline.close()
        try:
            self._popen.wait(_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            super()._end_tree()


def _plan(
    version: int, command: Command, mounts: Mounts, limits: Limits, folders: PrivateFolders
) -> dict[str, object]:
    """Return all that the supervisor is told."""
    rules = landlock_filter.rules(version)
    program = seccomp.compile_filter(rules, landlock_filter.FIRST_UNKNOWN_CALL)
    # Debian's Python links to its sitecustomize there.
    settings = (*SETTINGS, *SETTINGS_IN_SIGHT, *glob.glob("/etc/python3*"))
    writable = [os.path.realpath(f) for f in (*mounts.writable, folders.home, folders.temporary)]
    (shared_memory := folders.top / "shm").mkdir()
    return {
        "argv": list(command.argv),
        "cwd": str(command.cwd or "/"),
        "env": folders.variables(command),
        "passed": command.pass_fds,
        "limits": kernel_limits(limits),
        "version": version,
        "readable": [
            *readable_places((*PROGRAMS, *settings, *_ABOUT_THE_MACHINE), mounts),
            "/proc/self",
        ],
        "writable": [*writable, *_DEVICES],
        "folders": writable,
        "shared_memory": str(shared_memory),
        "filter": (seccomp.numbers(["seccomp"])["seccomp"], program),
        "calls": {number: name for name, number in seccomp.numbers(rules).items()},
        "aimed": landlock_filter.AIMED,
    }
