"""The backend for macOS."""

import os
import platform
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from twinrun.runtime.sandbox.backend import Limits, Mounts, cannot_run, not_started
from twinrun.runtime.sandbox.private_folders import PrivateFolders
from twinrun.runtime.sandbox.system_files import SETTINGS, SETTINGS_IN_SIGHT, readable_places
from twinrun.runtime.sandbox.watchdog import Watchdog
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed, Process

_PROGRAM = Path("/usr/bin/sandbox-exec")
_RULES = Path(__file__).with_name("seatbelt.sb")
# Not all of /System: the users' files are under /System/Volumes.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/nix/store", "/System/Library", "/System/Cryptexes"),
    *("/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Frameworks"),
    *("/Library/Developer/CommandLineTools", "/opt/local/lib"),
    *(f"/opt/homebrew/{name}" for name in ("Cellar", "bin", "lib", "opt", "share")),
    *("/private/var/db/timezone", "/private/var/db/dyld", "/private/var/select"),
    "/private/etc/ssl/cert.pem",
)
# Where Homebrew's services keep their data on Intel.
_NOT_SYSTEM = (Path("/usr/local/var"),)
# The search forks after the project has loaded system frameworks. Objective-C would then abort the
# child, and so would asking the system for its proxies.
_FOR_A_SAFE_FORK = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", "no_proxy": "*"}
_WITH_LIMITS = 'ulimit -c 0 && ulimit -f "$0" && exec "$@"'


class Seatbelt(Struct, frozen=True):
    name: ClassVar[str] = "Seatbelt"
    remaps: ClassVar[bool] = False

    program: Path

    @classmethod
    def find(cls) -> "Seatbelt":
        if not _PROGRAM.exists():
            raise UnavailableError(f"{_PROGRAM} is missing", "Run twinrun on Linux.")
        return cls(_PROGRAM)

    @property
    def version(self) -> str:
        return platform.mac_ver()[0]

    @property
    def owner(self) -> None:
        return None

    def remedy(self, problem: str) -> str:
        if "sandbox_apply" in problem:
            return "Run twinrun outside any other sandbox: macOS allows no sandbox within another."
        return "Run twinrun on Linux: in CI, a container or a virtual machine."

    def start(self, command: Command, mounts: Mounts, limits: Limits, *, piped: bool) -> Process:
        folders = PrivateFolders()
        try:
            return _ConfinedProcess(self.program, command, mounts, limits, folders, piped)
        except BaseException:
            folders.discard()
            raise


class _ConfinedProcess(Process):
    def __init__(
        self,
        program: Path,
        command: Command,
        mounts: Mounts,
        limits: Limits,
        folders: PrivateFolders,
        piped: bool,
    ) -> None:
        self._name, self._folders = command.argv[0], folders
        self._watchdog: Watchdog | None = None
        self._ending = threading.Lock()
        shown = replace(mounts, hidden=(*mounts.hidden, *_NOT_SYSTEM))
        readable = readable_places((*_SYSTEM, *SETTINGS, *SETTINGS_IN_SIGHT), shown)
        writable = (*mounts.writable, folders.home, folders.temporary)
        argv = ["/bin/sh", "-c", _WITH_LIMITS, str(limits.written // 1024), str(program)]
        argv += [*profile_arguments(readable, list(map(os.path.realpath, writable))), *command.argv]
        env = _FOR_A_SAFE_FORK | folders.variables(command)
        outer = replace(command, argv=argv, env=env, inherit=False)
        super().__init__(outer, piped=piped, sandboxed=command)
        self._watchdog = Watchdog(self.pid, writable, limits, self._end_tree)

    def wait(self, timeout: float | None = None) -> Completed:
        done = super().wait(timeout)
        if self._watchdog and self._watchdog.exceeded:
            return self._watchdog.explain(done)
        if done.exit_code and done.stderr.startswith("sandbox-exec: "):
            said = done.stderr.partition("\n")[0]
            if said.startswith("sandbox-exec: execvp"):
                raise cannot_run(self._name, said.rpartition(": ")[2])
            raise not_started(said)
        return done

    def end(self) -> None:
        with self._ending:
            super().end()
            if self._watchdog:
                self._watchdog.finish()
            self._folders.discard()


def profile_arguments(readable: Sequence[str], writable: Sequence[str]) -> list[str]:
    """Return the arguments for sandbox-exec. Paths go as parameters, so that none can be a rule."""
    paths = {f"READ_{number}": path for number, path in enumerate(readable)}
    rules = [f'(allow file-read* file-map-executable (subpath (param "{name}")))' for name in paths]
    for number, path in enumerate(writable):
        paths[name := f"WRITE_{number}"] = path
        beneath = f'(subpath (param "{name}"))'
        rules += [
            f"(allow file-read* file-write* file-map-executable {beneath})",
            f"(allow network-bind network-inbound (local unix-socket {beneath}))",
            f"(allow network-outbound (remote unix-socket {beneath}))",
        ]
    profile = "\n".join([_RULES.read_text(encoding="utf-8"), *rules])
    return ["-p", profile, *(f"-D{name}={path}" for name, path in paths.items()), "--"]
