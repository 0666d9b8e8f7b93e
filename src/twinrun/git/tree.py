"""List the files of a commit, the index or the working tree, each with the id of its content."""

import os
import re
import stat
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from twinrun.git.repository import Repository

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    oid: str


# By path from the repository root, with forward slashes.
Tree = Mapping[str, Entry]


class _Staged(NamedTuple):
    entry: Entry
    # Change time, modification time and size, as Git last saw them.
    seen: tuple[int, int, int]
    in_conflict: bool
    outside_sparse_checkout: bool
    intent_to_add: bool


_STAGED = re.compile(
    rb"(\d{6}) (\w+) (\d)\t([^\0]+)\0"
    rb"\s+ctime: (\d+):(\d+)\s+mtime: (\d+):(\d+)\s+dev:.*\s+uid:.*\s+size: (\d+)\s+flags: (\w+)\n"
)
_INTENT_TO_ADD, _SKIP_WORKTREE = 1 << 29, 1 << 30
# Some file systems keep times in whole seconds, or in twos.
_CLOCK_SLACK = 2 * 10**9
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Never source, even where no ignore file says so.
_DEBRIS = re.compile(r"(^|/)(__pycache__/|\.env$|\.coverage$|[^/]+\.egg-info/)")


def commit_tree(repository: Repository, commit: str) -> dict[str, Entry]:
    tree = {}
    listing = repository.output("ls-tree", "-r", "-z", "--full-tree", commit)
    for record in os.fsdecode(listing).split("\0")[:-1]:
        about, _, path = record.partition("\t")
        mode, _, oid = about.split(" ")
        tree[path] = Entry(mode, oid)
    return tree


def index_tree(repository: Repository) -> tuple[dict[str, Entry], list[str]]:
    """What a commit would hold, and the paths whose conflicts are not yet resolved."""
    index = _read_index(repository)
    tree = {path: staged.entry for path, staged in index.items() if not staged.intent_to_add}
    return tree, [path for path, staged in index.items() if staged.in_conflict]


def working_tree(repository: Repository) -> tuple[dict[str, Entry], set[str], int]:
    """Tracked and untracked files as they are now, which are untracked, and when they were read."""
    read_at = time.time_ns()
    index = _read_index(repository)
    untracked = _untracked(repository)
    # A file changed in the same instant as the index was written can hide behind its old times.
    written = repository.index_file.stat().st_mtime_ns if index else 0
    folders = _RealFolders(str(repository.root))
    tree, touched = {}, []
    for path in sorted([*index, *untracked]):
        staged = index.get(path)
        found = folders.lstat(path)
        if staged and staged.entry.mode == SUBMODULE:
            tree[path] = staged.entry
        elif found is None or stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
            if staged and staged.outside_sparse_checkout:
                tree[path] = staged.entry
        elif staged and _is_as_staged(staged, found, written):
            tree[path] = staged.entry
        else:
            tree[path] = _hash(repository, path, found)
            if staged and tree[path] != staged.entry:
                touched.append(path)
    tree |= _undo_checkout_conversions(repository, {path: tree[path] for path in touched}, index)
    return tree, set(untracked), read_at


def touched_since(repository: Repository, paths: Iterable[str], moment: int) -> list[str]:
    """The files that are gone, or that may have been written after a moment."""
    folders = _RealFolders(str(repository.root))
    return [
        path
        for path in paths
        if (found := folders.lstat(path)) is None or found.st_ctime_ns >= moment - _CLOCK_SLACK
    ]


def is_lfs_pointer(data: bytes) -> bool:
    return data.startswith(_LFS_POINTER)


class _RealFolders:
    """Looks at files as Git does: one beyond a linked folder is not there."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._known = {"": True}

    def lstat(self, path: str) -> os.stat_result | None:
        try:
            return (
                os.lstat(f"{self._root}/{path}") if self._is_real(path.rpartition("/")[0]) else None
            )
        except OSError:
            return None

    def _is_real(self, folder: str) -> bool:
        if folder not in self._known:
            found = self.lstat(folder)
            self._known[folder] = found is not None and stat.S_ISDIR(found.st_mode)
        return self._known[folder]


def _read_index(repository: Repository) -> dict[str, _Staged]:
    index = {}
    for record in _STAGED.finditer(repository.output("ls-files", "-s", "-z", "--debug")):
        mode, oid, stage, path, changed, changed_ns, modified, modified_ns, size, flags = (
            record.groups()
        )
        bits = int(flags, 16)
        index[os.fsdecode(path)] = _Staged(
            Entry(mode.decode(), oid.decode()),
            (
                int(changed) * 10**9 + int(changed_ns),
                int(modified) * 10**9 + int(modified_ns),
                int(size),
            ),
            in_conflict=stage != b"0",
            outside_sparse_checkout=bool(bits & _SKIP_WORKTREE),
            intent_to_add=bool(bits & _INTENT_TO_ADD),
        )
    return index


def _untracked(repository: Repository) -> list[str]:
    listing = repository.output("ls-files", "-z", "--others", "--exclude-standard")
    paths = os.fsdecode(listing).split("\0")[:-1]
    environments = tuple(
        path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")
    )
    # A name that ends in a slash is another repository.
    return [
        path
        for path in paths
        if not (path.endswith("/") or path.startswith(environments) or _DEBRIS.search(path))
        and not (path.endswith(".json") and _is_saved_report(f"{repository.root}/{path}"))
    ]


def _is_saved_report(file: str) -> bool:
    """A report cannot be part of the source that it vouches for. A redirection starts it empty."""
    if not os.path.isfile(file):
        return False
    with open(file, "rb") as opened:
        start = opened.read(400).replace(b"\0", b"")
    return not start or (b'"schema_version"' in start and b'"merge_eligible"' in start)


def _is_as_staged(staged: _Staged, found: os.stat_result, written: int) -> bool:
    return (
        staged.seen == (found.st_ctime_ns, found.st_mtime_ns, found.st_size)
        and found.st_ctime_ns < written
        and not (staged.in_conflict or staged.intent_to_add)
    )


def _hash(repository: Repository, path: str, found: os.stat_result) -> Entry:
    file = f"{repository.root}/{path}"
    if stat.S_ISLNK(found.st_mode):
        return Entry(SYMLINK, repository.blob_id(os.fsencode(os.readlink(file))))
    mode = EXECUTABLE if found.st_mode & stat.S_IXUSR else FILE
    return Entry(mode, repository.file_id(file, found.st_size))


def _undo_checkout_conversions(
    repository: Repository, touched: Tree, index: Mapping[str, _Staged]
) -> dict[str, Entry]:
    """Line ends and modes that Git itself would not call a change."""
    undone = {}
    for path, entry in touched.items():
        staged = index[path].entry
        if SYMLINK in (entry.mode, staged.mode):
            continue
        mode, oid = entry
        if mode != staged.mode and repository.ask("config", "--bool", "core.filemode") == "false":
            mode = staged.mode
        if oid != staged.oid:
            oid = _cleaned_id(repository, path) or oid
        undone[path] = Entry(mode, oid)
    return undone


def _cleaned_id(repository: Repository, path: str) -> str | None:
    """The id that `git add` would give a file with CRLF line ends. No filter program runs."""
    with (repository.root / path).open("rb") as file:
        if b"\r\n" not in file.read(2**16):
            return None
    attributes = repository.ask("check-attr", "filter", "--", path) or ""
    return repository.ask("hash-object", "--", path) if attributes.endswith("unspecified") else None
