"""Where a checkout's files differ from what Git stores: line ends, modes and Git LFS.

No filter program runs, since one may write or fetch.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from twinrun.source.git.repository import Repository

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# A file is held in memory on its way to a snapshot, so a larger one stays a pointer.
_LARGEST_LFS_FILE = 256 * 2**20
_PATHS_AT_A_TIME = 100


class Conversions:
    """Those that the settings and attributes of one checkout ask for."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    @property
    def tracks_modes(self) -> bool:
        return self._settings.get("core.filemode") != "false"

    def checked_out_with_crlf(self, attribute_files: Sequence[str]) -> set[str]:
        """Return the files that are stored with LF.

        Git reads each to tell, so it is seldom asked.
        """
        settings, root = self._settings, self._repository.root
        native = "crlf" if os.name == "nt" else "lf"
        if settings.get("core.autocrlf") == "true" or settings.get("core.eol", native) == "crlf":
            pathspec = ":"
        elif any(b"eol=crlf" in _start_of(root / name) for name in attribute_files):
            pathspec = ":(attr:eol=crlf)"
        else:
            return set()
        listing = os.fsdecode(self._repository.output("ls-files", "-z", "--eol", pathspec))
        rows = (row.partition("\t") for row in listing.split("\0"))
        return {
            path
            for about, _, path in rows
            if about.split()[:2] == ["i/lf", "w/crlf"] and "-text" not in about
        }

    def ids_with_lf(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the ids that `git add` would give those of the files that have CRLF line ends."""
        repository = self._repository
        paths = [path for path in paths if b"\r\n" in _start_of(repository.root / path)]
        for start in range(0, len(paths), _PATHS_AT_A_TIME):
            batch = paths[start : start + _PATHS_AT_A_TIME]
            # Three fields for each: the path, the attribute and its value.
            filters = repository.output("check-attr", "-z", "filter", "--", *batch).split(b"\0")
            plain = [
                path
                for path, name in zip(batch, filters[2::3], strict=True)
                if name in (b"unspecified", b"unset")
            ]
            ids = repository.ask("hash-object", "--", *plain) or ""
            yield from zip(plain, ids.split(), strict=False)

    @cached_property
    def _settings(self) -> dict[str, str]:
        wanted = r"^core\.(autocrlf|eol|filemode)$"
        listing = self._repository.ask("config", "--type=bool-or-str", "--get-regexp", wanted)
        lines = (line.partition(" ") for line in (listing or "").splitlines())
        return {name: value for name, _, value in lines}


def is_lfs_pointer(data: bytes) -> bool:
    return data.startswith(_LFS_POINTER)


def lfs_objects(repository: Repository) -> dict[str, Path]:
    """Return the large files that have been fetched, by the id of each one's pointer."""
    found = {}
    for file in (repository.common_dir / "lfs" / "objects").glob("??/??/*"):
        if (size := file.stat().st_size) <= _LARGEST_LFS_FILE:
            pointer = _LFS_POINTER + os.fsencode(f"v1\noid sha256:{file.name}\nsize {size}\n")
            found[repository.blob_id(pointer)] = file
    return found


def holds_lfs_object(file: Path, stored: Path) -> bool:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest() == stored.name


def with_crlf(data: bytes) -> bytes:
    """Convert line ends to CRLF. As Git does, leave alone what has a CR already, or is binary."""
    return data if b"\r" in data or b"\0" in data else data.replace(b"\n", b"\r\n")


def _start_of(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(2**16)
    except OSError:
        return b""
