"""The environments and snapshots that twinrun keeps, and their removal."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from twinrun.runtime import sandbox
from twinrun.runtime.environments import shared
from twinrun.system import locks, store

DAY = 86400
_KEPT_DAYS = 30
# Patterns, below the cache.
_SMALL_CACHES = (
    *("bytecode", "build-needs", "fresh-locks", "hatch-defaults", "interpreters", "origins"),
    *("programs", "environments/*.unfit", "repositories/*/declared"),
)


class Kept(Struct, frozen=True):
    # "dependencies", "tools", "snapshot", "caches", or "unfinished" for an interrupted build.
    kind: str
    title: str
    path: str
    last_used: float
    python: str | None = None
    manager: str | None = None

    def size(self) -> int:
        """Count its bytes. A file that is linked from a manager's cache counts in full."""
        total = 0
        for folder, _, names in os.walk(self.path):
            with contextlib.suppress(OSError):
                total += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
        return total


def list_kept() -> list[Kept]:
    """List what is stored, the most recently used first."""
    return sorted(_scan(), key=lambda kept: -kept.last_used)


def remove(kept: Kept) -> bool:
    """Remove it, or return False if a run is using it."""
    folder = Path(kept.path)
    with (_if_free if kept.kind == "snapshot" else shared.if_unused)(folder) as is_unused:
        if is_unused:
            # Without its contents, a half-removed snapshot is written again in full.
            store.remove(folder / "contents")
            store.remove(folder / "state/built")
            shared.discard(folder)
    return is_unused


def remove_leftovers() -> None:
    """Bytecode, small caches, and sandboxes that a killed run left. All of it is made again."""
    for pattern in _SMALL_CACHES:
        for path in store.cache_dir().glob(pattern):
            with contextlib.suppress(OSError):
                store.remove(path)
    for slot in filter(Path.is_dir, store.cache_dir().glob("sandboxes/*")):
        with _if_free(slot) as is_free:
            if is_free:
                sandbox.discard(slot)


def remove_forgotten() -> None:
    """Remove what no run has used for a month."""
    for kept in list_kept():
        if time.time() - kept.last_used > _KEPT_DAYS * DAY:
            remove(kept)


@contextlib.contextmanager
def _if_free(slot: Path) -> Iterator[bool]:
    lock = locks.try_lock(slot.with_name(f"{slot.name}.lock"))
    with lock or contextlib.nullcontext():
        yield lock is not None


def _scan() -> Iterator[Kept]:
    for folder in filter(Path.is_dir, shared.shared_home().glob("*")):
        if info := shared.read_info(folder):
            manager = info.manager.name if info.manager else None
            yield Kept(info.kind, info.title, str(folder), _time(folder), info.python, manager)
        else:
            yield Kept("unfinished", folder.name, str(folder), _time(folder))
    for repository in (store.cache_dir() / "repositories").glob("*"):
        name = repository.name.rpartition("-")[0]
        for slot in filter(Path.is_dir, repository.glob("snapshots/*")):
            yield Kept("snapshot", f"{name} {slot.name}", str(slot), _time(slot))
        for folder in repository.glob("checkout/*"):
            yield Kept("caches", name, str(folder), _time(folder))


def _time(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except OSError:  # Another run has just removed it.
        return time.time()
