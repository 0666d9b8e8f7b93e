"""Environments that every side and repository shares, each under a digest of its inputs.

A virtual environment cannot be moved, so one is built in place, under a lock, and published by
writing its `info` file last. Whatever has none, or no longer matches it, is built again.
"""

import contextlib
import itertools
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.project import Capability, ManagerRecord
from twinrun.project.errors import PreparationError
from twinrun.runtime.environments.interpreter import Interpreter, probe
from twinrun.runtime.environments.search import program_in
from twinrun.runtime.environments.venv import Environment
from twinrun.system import locks, store
from twinrun.system.redact import redact

_log = logging.getLogger(__name__)


class EnvironmentInfo(Struct, frozen=True, kw_only=True):
    # "dependencies" or "tools".
    kind: str
    title: str
    manager: ManagerRecord | None = None
    # Projects of the repository that each snapshot must build for itself: their folders.
    local: tuple[str, ...] = ()
    python: str = ""
    # Name, version and origin.
    closure: tuple[tuple[str, str, str], ...] = ()
    signature: str = ""


class SharedEnvironment:
    """With no `interpreter`, whoever fills it installs one in it."""

    def __init__(self, key: object, interpreter: Interpreter | None) -> None:
        self.folder = shared_home() / store.digest([key, interpreter and interpreter.identity])[:20]
        self._interpreter = interpreter

    @property
    def environment(self) -> Environment:
        prefix = self.folder / "env"
        return (
            Environment(prefix, self._interpreter) if self._interpreter else with_own_python(prefix)
        )

    def info(self) -> EnvironmentInfo | None:
        """Set if it was published and is still as it was."""
        info = read_info(self.folder)
        with contextlib.suppress(PreparationError):
            return info if info and info.signature == self.environment.signature() else None
        return None

    def obtain(
        self, fill: Callable[[Path], EnvironmentInfo], held: contextlib.ExitStack
    ) -> EnvironmentInfo:
        """Have `fill` build its prefix if need be, and keep it from removal while `held` lasts."""
        with locks.locked(_lock(self.folder)):
            lease(self.folder, held)
            if info := self.info():
                return info
            cause = "it is incomplete or was changed" if self.folder.exists() else "it is new"
            _log.info("building the environment %s, since %s", self.folder, cause)
            discard(self.folder)
            self.folder.mkdir(parents=True)
            try:
                return self._publish(fill(self.folder / "env"))
            except BaseException:
                discard(self.folder)
                raise

    def _publish(self, info: EnvironmentInfo) -> EnvironmentInfo:
        for each in self.environment.distributions().values():
            # Installers leave a password out of a package's address, but not a token in its query.
            if (masked := redact(text := each.text("direct_url.json"))) != text:
                store.publish(each.info / "direct_url.json", masked.encode())
        found = self.environment.distributions()
        closure = tuple((name, each.version, each.origin) for name, each in sorted(found.items()))
        lines = (
            f"{name}=={version}{origin and f'  # {origin}'}\n" for name, version, origin in closure
        )
        store.publish(self.folder / "resolution.txt", "".join(lines).encode())
        version, signature = self.environment.interpreter.version, self.environment.signature()
        info = replace(info, python=version, closure=closure, signature=signature)
        store.save_cached(self.folder / "info", info)
        return info


def with_own_python(prefix: Path) -> Environment:
    """Return an environment that is an installation of Python too, as conda's are."""
    program = program_in(prefix)
    if not (program and (python := probe(program))):
        raise PreparationError(
            Capability.INTERPRETER,
            "the project's environment holds no Python of 3.8 or later",
            "Add `python` to its dependencies. If pip can install the project, pass --manager pip.",
        )
    return Environment(prefix.resolve(), python)


def shared_home() -> Path:
    return store.cache_dir() / "environments"


def read_info(folder: Path) -> EnvironmentInfo | None:
    return store.load_cached(folder / "info", EnvironmentInfo)


def bytecode_home() -> Path:
    """Return the folder for the bytecode of all that runs on the host."""
    return store.cache_dir() / "bytecode"


def bytecode_of(folder: Path) -> Path:
    return bytecode_home() / folder.relative_to(folder.anchor)


def discard(folder: Path) -> None:
    store.remove(folder / "info")
    store.remove(folder)
    store.remove(bytecode_of(folder))


def lease(folder: Path, held: contextlib.ExitStack) -> None:
    """Mark a folder as in use while `held` lasts."""
    attempts = (locks.try_lock(_lock(folder, f"-{n}")) for n in itertools.count(1))
    held.enter_context(next(filter(None, attempts)))
    with contextlib.suppress(OSError):
        os.utime(folder)


@contextlib.contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Yield whether no run is building or using it. None can start to within the block."""
    leases = _lock(folder).parent.glob(f"{folder.name}-*.lock")
    with contextlib.ExitStack() as stack:
        for path in itertools.chain([_lock(folder)], leases):
            if not (lock := locks.try_lock(path)):
                yield False
                return
            stack.enter_context(lock)
        yield True


def _lock(folder: Path, suffix: str = "") -> Path:
    return store.cache_dir() / "locks" / f"{folder.name}{suffix}.lock"
