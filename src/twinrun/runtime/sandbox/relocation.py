"""Point copied files at each other, where a backend cannot show them at their first paths."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from twinrun.system import store

_LARGEST_TEXT = 2**22


class Relocation:
    """Folders of twinrun's cache, each with the place of its copy there."""

    def __init__(self, moves: Mapping[Path, Path]) -> None:
        # Only the part below the cache, which is ASCII, and so reads the same in a URL or a string.
        self._moves = {_below_cache(old): _below_cache(new) for old, new in moves.items()}
        names = b"|".join(map(re.escape, self._moves))
        self._pattern = re.compile(rb"(?:%s)(?![\w.-])" % names)

    def text(self, text: str) -> str:
        return os.fsdecode(self._data(os.fsencode(text)))

    def path(self, path: Path) -> Path:
        return Path(self.text(str(path)))

    def rewrite(self, folder: Path, names: Iterable[str]) -> None:
        """Rewrite the links and the text among some files. Each keeps its time."""
        for file in (folder / name for name in names):
            if file.is_symlink():
                if (target := self.text(os.readlink(file))) != os.readlink(file):
                    file.unlink()
                    file.symlink_to(target)
            elif file.is_file() and (found := file.stat()).st_size <= _LARGEST_TEXT:
                old = file.read_bytes()
                if b"\0" not in old and (new := self._data(old)) != old:
                    file.write_bytes(new)
                    os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns))

    def _data(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda found: self._moves[found[0]], data)


def files_below(folder: Path) -> list[str]:
    """List the files and links of a folder, without bytecode, which holds the paths of before."""
    names = []
    for parent, inner, files in os.walk(folder):
        inner[:] = [name for name in inner if name != "__pycache__"]
        links = (name for name in inner if os.path.islink(f"{parent}/{name}"))
        names += [os.path.relpath(f"{parent}/{name}", folder) for name in (*files, *links)]
    return names


def _below_cache(path: Path) -> bytes:
    return os.fsencode(path.relative_to(store.cache_dir()))
