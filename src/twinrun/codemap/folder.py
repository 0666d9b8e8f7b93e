"""Read and replace the map's folder as a whole: a failure or a kill leaves one good version."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from twinrun.codemap.location import MAP_FOLDER, Location, location_for, refuse_links
from twinrun.source.git import Repository
from twinrun.system import locks, store, userfiles
from twinrun.system.errors import InputError

_MOST_BYTES = 256 * 2**20


@contextlib.contextmanager
def locked(repository: Repository) -> Iterator[None]:
    """Exclude other runs, and finish or undo the swap of one that was killed."""
    with locks.locked(store.repository_data(repository.root) / "map.lock"):
        _recover(location_for(repository, "local"))
        _recover(location_for(repository, "worktree"))
        yield


def read_folder(location: Location) -> dict[str, bytes]:
    """Return every file of the map, by its path within the folder."""
    refuse_links(location.checkout, MAP_FOLDER)
    for place in (location.folder.parent, location.folder):
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file, where the map needs a folder", "Rename it.")
    found, pending = {}, [""] if location.folder.exists() else []
    while pending:
        prefix = pending.pop()
        for entry in list(os.scandir(location.folder / prefix)):
            name = prefix + entry.name
            if entry.is_symlink():
                refuse_links(location.checkout, f"{MAP_FOLDER}/{name}")
            elif entry.is_dir():
                pending.append(f"{name}/")
            elif entry.is_file():
                found[name] = _read(Path(entry.path), entry.stat().st_size)
    return found


def replace_folder(location: Location, files: Mapping[str, bytes]) -> None:
    folder, stage, backup = location.folder, location.stage, location.backup
    try:
        for parent in {(stage / name).parent for name in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (stage / name).write_bytes(data)
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(folder / name, stage / name)
        if folder.exists():
            folder.rename(backup)
        stage.rename(folder)
    finally:
        _recover(location)


def _recover(location: Location) -> None:
    if not any(map(os.path.lexists, (location.stage, location.backup))):
        return
    refuse_links(location.checkout, location.backup.relative_to(location.checkout).as_posix())
    if location.backup.exists() and not os.path.lexists(location.folder):
        location.backup.rename(location.folder)
    elif location.backup.exists():
        # Renamed first, so that a half-removed backup is never taken for a whole one.
        store.remove(location.stage)
        location.backup.rename(location.stage)
    store.remove(location.stage)


def _read(file: Path, size: int) -> bytes:
    return userfiles.read_bytes(file, min(size + 2**16, _MOST_BYTES))
