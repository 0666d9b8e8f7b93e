"""The files of a checkout that Git ignores, which a check that runs there can still read."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from twinrun.source.git.repository import Repository

# A folder with one of these is an environment or a tool's cache.
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_BY_PRODUCT = re.compile(r"__pycache__|\.git|\.hypothesis|\.coverage|\.DS_Store|.*\.(egg-info|pyc)")


def ignored_entries(repository: Repository) -> list[str]:
    """Return the topmost ignored files and folders, without environments and caches."""
    listing = repository.output("ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    paths = (path.rstrip("/") for path in os.fsdecode(listing).split("\0")[:-1])
    return [path for path in paths if not _is_passed_over(repository.root / path)]


def stamps(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Yield the path, size and time of each file at or below some paths."""
    for path in sorted(paths):
        file = root / path
        # Installing a package of Node's changes the time of its folder.
        if file.is_dir() and not file.is_symlink() and file.name != "node_modules":
            inner = (each.name for each in file.iterdir() if not _is_passed_over(each))
            yield from stamps(root, (f"{path}/{name}" for name in inner))
        elif file.exists():
            found = file.stat()
            yield path, found.st_size, found.st_mtime_ns


def _is_passed_over(path: Path) -> bool:
    return bool(_BY_PRODUCT.fullmatch(path.name)) or any(os.path.exists(path / m) for m in _MARKS)
