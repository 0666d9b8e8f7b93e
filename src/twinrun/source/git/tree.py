"""List the files of a commit, the index or the working tree, each with the id of its content."""

import os
import re
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from twinrun.source.git.conversions import Conversions, holds_lfs_object, lfs_objects
from twinrun.source.git.repository import Repository
from twinrun.system.errors import InputError, UnavailableError

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    oid: str


# By path from the repository root, with forward slashes.
Tree = Mapping[str, Entry]


class WorkingTree(NamedTuple):
    tree: Tree
    untracked: frozenset[str]
    # Those whose content is not in the checkout: outside a sparse one, or left as LFS pointers.
    absent: frozenset[str]
    # Those that have CRLF line ends here, and LF in a commit.
    crlf: frozenset[str]
    read_at: int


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
_LARGEST_UNTRACKED = 2**30
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history")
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
    """Return what a commit would hold, and the paths whose conflicts are not yet resolved."""
    index = _read_index(repository)
    tree = {path: staged.entry for path, staged in index.items() if not staged.intent_to_add}
    return tree, [path for path, staged in index.items() if staged.in_conflict]


def working_tree(repository: Repository) -> WorkingTree:
    """Tracked and untracked files as they are now, with the ids that `git add` would give them."""
    read_at = time.time_ns()
    index = _read_index(repository)
    untracked = _untracked(repository)
    # A file changed in the same instant as the index was written can hide behind its old times.
    written = repository.index_file.stat().st_mtime_ns if index else 0
    folders, lfs = _RealFolders(str(repository.root)), lfs_objects(repository)
    tree, absent, touched = {}, set(), {}
    for path in sorted([*index, *untracked]):
        staged = index.get(path)
        found = folders.lstat(path)
        if staged and staged.entry.mode == SUBMODULE:
            tree[path] = staged.entry
        elif found is None or stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
            if staged and staged.outside_sparse_checkout:
                tree[path] = staged.entry
                absent.add(path)
        elif staged is None:
            _refuse_if_huge(path, found)
            tree[path] = _hash(repository, path, found)
        else:
            is_as_staged = _is_as_staged(staged, found, written)
            tree[path] = staged.entry if is_as_staged else _hash(repository, path, found)
            if tree[path] != staged.entry:
                touched[path] = staged.entry
            elif (large := lfs.get(staged.entry.oid)) and large.stat().st_size != found.st_size:
                absent.add(path)
    crlf = _undo_conversions(repository, tree, touched, lfs)
    return WorkingTree(tree, frozenset(untracked), frozenset(absent), frozenset(crlf), read_at)


def touched_since(repository: Repository, paths: Iterable[str], moment: int) -> list[str]:
    """Return the files that are gone, or that may have been written after a moment."""
    folders = _RealFolders(str(repository.root))
    return [
        path
        for path in paths
        if (found := folders.lstat(path)) is None or found.st_ctime_ns >= moment - _CLOCK_SLACK
    ]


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
    listing = repository.output("ls-files", "-s", "-z", "--debug")
    records = _STAGED.findall(listing)
    # Git does not promise this layout, and a file passed over would read as deleted.
    if len(records) != listing.count(b"\0"):
        raise UnavailableError("cannot read this Git's listing of the index", "Please report it.")
    for record in records:
        mode, oid, stage, path, changed, changed_ns, modified, modified_ns, size, flags = record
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
        path.removesuffix(mark)
        for path in paths
        for mark in _ENVIRONMENT_MARKS
        if path.endswith(f"/{mark}")
    )
    # A name that ends in a slash is another repository.
    return [
        path
        for path in paths
        if not (path.endswith("/") or path.startswith(environments) or _DEBRIS.search(path))
        and not (path.endswith(".json") and _is_saved_report(f"{repository.root}/{path}"))
    ]


def _is_saved_report(file: str) -> bool:
    """Tell whether a file is a report, or is about to be. A report cannot vouch for itself."""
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


def _refuse_if_huge(path: str, found: os.stat_result) -> None:
    if found.st_size > _LARGEST_UNTRACKED:
        raise InputError(
            f"the untracked file {path} is larger than {_LARGEST_UNTRACKED // 2**30} GiB",
            "Have Git ignore it, in .gitignore or .git/info/exclude.",
        )


def _undo_conversions(
    repository: Repository, tree: dict[str, Entry], touched: Tree, lfs: Mapping[str, Path]
) -> set[str]:
    """Take out of `tree` what Git itself would not call a change. Returns the files with CRLF."""
    conversions = Conversions(repository)
    crlf = conversions.checked_out_with_crlf([p for p in tree if p.endswith(".gitattributes")])
    files = [path for path in touched if SYMLINK not in (tree[path].mode, touched[path].mode)]
    for path in files:
        staged = touched[path]
        if not conversions.tracks_modes:
            tree[path] = tree[path]._replace(mode=staged.mode)
        if staged.oid in lfs and holds_lfs_object(repository.root / path, lfs[staged.oid]):
            tree[path] = tree[path]._replace(oid=staged.oid)
    for path, oid in conversions.ids_with_lf(files):
        if oid != tree[path].oid:
            tree[path] = tree[path]._replace(oid=oid)
            crlf.add(path)
    return crlf
