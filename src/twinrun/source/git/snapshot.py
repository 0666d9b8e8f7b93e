"""A source's exact bytes on disk, outside the repository.

A snapshot lives in a numbered slot that one review holds at a time. Its path is stable and only
what differs is rewritten, so environments, bytecode and the tools' own caches stay warm.
"""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from twinrun.source.git.history import write_git_folder
from twinrun.source.git.source import Source
from twinrun.source.git.tree import EXECUTABLE, SUBMODULE, SYMLINK, Entry
from twinrun.system import locks, store
from twinrun.system.errors import InputError

# Size, modification time and change time.
_Stat = tuple[int, int, int]


class _Written(msgspec.Struct, array_like=True, gc=False):
    mode: str
    oid: str
    stat: _Stat


class _Contents(msgspec.Struct):
    """What the slot held when it was last updated. Names are bytes, since any are legal."""

    files: dict[bytes, _Written] = {}
    outputs: dict[bytes, _Stat] = {}
    clock: int = 0


class Snapshot:
    def __init__(self, source: Source, slot: Path) -> None:
        self.source = source
        # In ASCII, since in a C locale Python cannot start with another path in a .pth file.
        name = "".join(c if c.isascii() else "_" for c in source.repository.root.name)
        self.root = slot / "tree" / (name or "root")
        # For what belongs with this snapshot but not in it: its environments and caches.
        self.state = slot / "state"
        self._contents_file = slot / "contents"
        self._contents = store.load_cached(self._contents_file, _Contents) or _Contents()
        self._links: list[str] = []

    @property
    def outputs(self) -> list[str]:
        """The files that a build made and that are still as it left them."""
        return [os.fsdecode(name) for name in self._contents.outputs]

    def files(self) -> list[str]:
        """Return the source and its build outputs, without links, `.git` or tests' leftovers."""
        paths = (path for path, entry in self.source.tree.items() if entry.mode != SUBMODULE)
        return list(dict.fromkeys([*paths, *self.outputs]))

    def update(self) -> None:
        """Hold the source and the kept outputs, and nothing else."""
        tree, contents = self.source.as_read, self._contents
        self.root.mkdir(parents=True, exist_ok=True)
        self.state.mkdir(exist_ok=True)
        found = dict(self._scan())
        contents.outputs = {
            name: stat
            for name, stat in contents.outputs.items()
            if found.get(path := os.fsdecode(name)) == stat
            and tree.get(path) == _entry(contents.files.get(name))
        }
        stale = self._remove_strays(found)
        # mypy and bytecode trust a whole-second time, so no two contents of a file share one.
        clock = max(int(time.time()), contents.clock + 1)
        for path, data in self.source.read_many(stale):
            self._write(path, data, found.get(path), clock)
        if stale or len(found) != len(contents.files) + len(contents.outputs):
            contents.files = {n: w for n, w in contents.files.items() if os.fsdecode(n) in tree}
            store.save_cached(self._contents_file, contents)
        for path, entry in tree.items():
            if entry.mode == SUBMODULE:
                self._place(path).mkdir(exist_ok=True)
        write_git_folder(self.source, self.root)
        self.link(self._links)

    def keep_outputs(self) -> None:
        """Let what a build has just written survive later updates."""
        files = self._contents.files
        self._contents.outputs = {
            name: stat
            for path, stat in self._scan()
            if ((name := os.fsencode(path)) not in files or files[name].stat != stat)
            and path not in self._links
        }
        store.save_cached(self._contents_file, self._contents)

    def discard_outputs(self, folder: str = ".") -> None:
        """Remove all but the source below one folder, before a build."""
        prefix = b"" if folder == "." else os.fsencode(f"{folder}/")
        outputs = self._contents.outputs
        self._contents.outputs = {
            n: stat for n, stat in outputs.items() if not n.startswith(prefix)
        }
        store.save_cached(self._contents_file, self._contents)
        self.update()

    def link(self, paths: Iterable[str]) -> None:
        """Point to ignored files of the checkout, such as `.env`. No copy of them is stored."""
        checkout = self.source.repository.root
        wanted = [p for p in paths if p not in self.source.tree and (checkout / p).exists()]
        for path in wanted:
            if not os.path.lexists(link := self._place(path)):
                link.symlink_to(checkout / path)
        self._links = list(dict.fromkeys([*self._links, *wanted]))

    def _remove_strays(self, found: dict[str, _Stat]) -> list[str]:
        """Remove what does not belong, and list the files that must be written."""
        tree, contents = self.source.as_read, self._contents
        for path in found.keys() - tree.keys():
            if os.fsencode(path) not in contents.outputs:
                (self.root / path).unlink()
                with contextlib.suppress(OSError):
                    # Python would import an emptied folder as a namespace package.
                    os.removedirs((self.root / path).parent)
        self.root.mkdir(parents=True, exist_ok=True)
        stale = []
        for path, entry in tree.items():
            name = os.fsencode(path)
            written = contents.files.get(name)
            intact = written and (written.stat == found.get(path) or name in contents.outputs)
            if entry.mode != SUBMODULE and not (intact and _entry(written) == entry):
                stale.append(path)
        return stale

    def _write(self, path: str, data: bytes, found: _Stat | None, clock: int) -> None:
        name, (mode, oid) = os.fsencode(path), self.source.as_read[path]
        if self.source.is_working_tree and path not in self.source.lfs_files:
            # From the bytes themselves: a checkout's may differ from its blob, or have just moved.
            oid = self.source.repository.blob_id(data)
        if found and self._contents.files.get(name) == _Written(mode, oid, found):
            return
        file = self._place(path)
        store.remove(file)
        if mode == SYMLINK:
            file.symlink_to(os.fsdecode(data))
        else:
            file.write_bytes(data)
            file.chmod(0o755 if mode == EXECUTABLE else 0o644)
            os.utime(file, (clock, clock))
        self._contents.clock = clock
        self._contents.files[name] = _Written(mode, oid, _stat(file.lstat()))

    def _place(self, path: str) -> Path:
        """Return where a path goes, with its folders made. A crafted tree cannot lead outside."""
        parts = path.split("/")
        folder = self.root
        if any(part.lower() in ("", ".", "..", ".git") for part in parts):
            raise InputError(f"the source holds an unsafe path: {path}", "Remove or rename it.")
        for part in parts[:-1]:
            folder /= part
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        return folder / parts[-1]

    def _scan(self, folder: str = "") -> Iterator[tuple[str, _Stat]]:
        with os.scandir(self.root / folder) as scan:
            entries = [entry for entry in scan if folder or entry.name != ".git"]
        if folder and not entries:
            (self.root / folder).rmdir()
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from self._scan(f"{folder}{entry.name}/")
            else:
                yield folder + entry.name, _stat(entry.stat(follow_symlinks=False))


@contextlib.contextmanager
def open_snapshot(source: Source, role: str) -> Iterator[Snapshot]:
    """Hold the first free slot of a role, such as "base" or "head", filled with a source."""
    slots = store.repository_cache(source.repository.root) / "snapshots"
    with locks.first_free(slots / role) as slot:
        snapshot = Snapshot(source, slot)
        snapshot.update()
        yield snapshot


def _entry(written: _Written | None) -> Entry | None:
    return Entry(written.mode, written.oid) if written else None


def _stat(found: os.stat_result) -> _Stat:
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
