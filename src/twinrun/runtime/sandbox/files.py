"""Handle folders that untrusted code has written, where any name may be a link or a pipe."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from twinrun.system import process, store
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

READ_LIMIT = 64 * 2**20


def read_file(folder: Path, name: str | PurePath, limit: int = READ_LIMIT) -> bytes | None:
    """Read a plain file below a folder, by no link. Return None if there is none."""
    path = PurePath(name)
    if path.is_absolute():
        path = path.relative_to(folder)
    try:
        if sys.platform == "win32":  # No sandbox there, so nothing untrusted has written it.
            descriptor = os.open(folder / path, os.O_BINARY)
        else:
            with _parent(folder, path) as parent:
                descriptor = os.open(path.name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except OSError:
        return None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        return None
    with open(descriptor, "rb") as file:
        if os.fstat(descriptor).st_size <= limit:
            return file.read(limit)
    raise UnavailableError(
        f"a command wrote more than {limit / 2**20:g} MiB to {path.name}",
        "Review fewer files at a time, or find out why it writes so much.",
    )


def write_file(folder: Path, name: str, data: bytes, mtime: int, owner: int | None) -> None:
    """Replace a file below a folder, by no link."""
    path, mode = PurePath(name), 0o644
    with _parent(folder, path, make=True) as parent:
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(path.name, dir_fd=parent, follow_symlinks=False)
            mode |= old.st_mode & 0o111
            os.unlink(path.name, dir_fd=parent)
        descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.utime(descriptor, (mtime, mtime))
        if owner is not None:
            os.fchown(descriptor, owner, owner)


def copy_files(source: Path, names: Iterable[str], target: Path, owner: int | None = None) -> None:
    """Copy files with their times, and links as links. No link is followed, on either side."""
    real = {"": True}

    def enter(folder: str) -> bool:
        if folder not in real:
            old, new = source / folder, target / folder
            real[folder] = (
                enter(os.path.dirname(folder))
                and not (old.is_symlink() or new.is_symlink() or new.is_file())
                and old.is_dir()
            )
            if real[folder]:
                new.mkdir(exist_ok=True)
                set_owner(new, owner)
        return real[folder]

    for name in names:
        old, new = f"{source}/{name}", f"{target}/{name}"
        if not enter(os.path.dirname(name)) or not os.path.lexists(old):
            continue
        found = os.lstat(old)
        if os.path.lexists(new):
            store.remove(Path(new))
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(old), new)
        elif stat.S_ISREG(found.st_mode):
            _copy_file(old, new, found)
        else:
            continue
        set_owner(new, owner)


def set_owner(path: Path | str, owner: int | None) -> None:
    if owner is not None:
        os.chown(path, owner, owner, follow_symlinks=False)


def remove_unsafe_entries(folder: Path) -> None:
    """Remove the pipes, and the links that lead out, which could trap a later reader or writer."""
    pending = [str(folder)]
    while pending:
        with contextlib.suppress(OSError):
            os.chmod(current := pending.pop(), stat.S_IRWXU)
            for entry in list(os.scandir(current)):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif not entry.is_file(follow_symlinks=False) and not _leads_within(entry, folder):
                    os.unlink(entry.path)


def discard(folder: Path) -> None:
    try:
        store.remove(folder)
    except (RecursionError, OSError):
        # Nested deeper than Python, or a path, can follow.
        process.run(Command(["chmod", "-R", "u+rwX", str(folder)]), timeout=600)
        process.run(Command(["rm", "-rf", str(folder)]), timeout=600)


def _leads_within(entry: os.DirEntry[str], folder: Path) -> bool:
    return entry.is_symlink() and Path(os.path.realpath(entry)).is_relative_to(folder)


def _copy_file(old: str, new: str, found: os.stat_result) -> None:
    with open(old, "rb", buffering=0) as reader, open(new, "xb") as writer:
        shutil.copyfileobj(reader, writer, 2**20 if found.st_size > 2**16 else 2**16)
    os.chmod(new, 0o755 if found.st_mode & stat.S_IXUSR else 0o644)
    os.utime(new, ns=(found.st_atime_ns, found.st_mtime_ns))


@contextlib.contextmanager
def _parent(folder: Path, path: PurePath, *, make: bool = False) -> Iterator[int]:
    """Yield a descriptor of the folder that holds a path.

    Swapping a link in later cannot move it.
    """
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{path} is not below {folder}")
    with contextlib.ExitStack() as opened:
        current = os.open(folder, os.O_DIRECTORY)
        opened.callback(os.close, current)
        for part in path.parts[:-1]:
            if make:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, dir_fd=current)
            current = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=current)
            opened.callback(os.close, current)
        yield current
