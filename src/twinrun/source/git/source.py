"""One version of a repository's files: a commit, the index or the working tree."""

import contextlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.report import SourceRecord
from twinrun.source.git.conversions import lfs_objects, with_crlf
from twinrun.source.git.repository import Repository
from twinrun.source.git.tree import (
    FILE,
    SUBMODULE,
    SYMLINK,
    Entry,
    Tree,
    commit_tree,
    index_tree,
    touched_since,
    working_tree,
)
from twinrun.system import store
from twinrun.system.errors import InputError

_LONGEST_LINK_CHAIN = 20
_LARGEST_GUESS = 2**18
_MOST_RECENT = 2000
_CODE = (".py", ".pyi", ".pyx", ".c", ".h", ".cpp", ".rs", ".toml", ".cfg", ".ini", ".lock")


class Source(Struct, frozen=True, eq=False, dict=True):
    repository: Repository
    label: str
    tree: Tree
    # Set only where the files are exactly this commit's.
    commit: str | None = None
    # The commit that this source is or builds on, from which versions are derived.
    history: str | None = None
    is_working_tree: bool = False
    # A stranger's. It may name no file of the host, and nothing read from it is cached.
    is_untrusted: bool = False
    untracked: frozenset[str] = frozenset()
    # Of the working tree: the files that Git holds and the checkout lacks.
    absent: frozenset[str] = frozenset()
    # Read with CRLF line ends, as the checkout has them, although Git stores them with LF.
    crlf: frozenset[str] = frozenset()
    read_at: int = 0
    # By folder. The files of each are in `tree`; one whose commit is not local stays a link.
    submodules: Mapping[str, Repository] = {}
    overlay: Mapping[str, bytes] = {}

    @classmethod
    def of_commit(cls, repository: Repository, commit: str, label: str | None = None) -> "Source":
        tree = commit_tree(repository, commit)
        return cls(repository, label or commit[:7], tree, commit, commit)._with_submodules()

    @classmethod
    def of_index(cls, repository: Repository, history: str | None = None) -> "Source":
        tree, conflicts = index_tree(repository)
        if conflicts:
            raise InputError(
                f"the index has unresolved conflicts, first in {conflicts[0]}",
                "Resolve them and `git add` the files, or use --scope worktree.",
            )
        history = history or repository.commit("HEAD")
        return cls(repository, "index", tree, history=history)._with_submodules()

    @classmethod
    def of_working_tree(cls, repository: Repository, history: str | None = None) -> "Source":
        """Read the working tree. `history` is the commit at HEAD, if the caller knows it."""
        found = working_tree(repository)
        return cls(
            repository,
            "working tree",
            found.tree,
            history=history or repository.commit("HEAD"),
            is_working_tree=True,
            untracked=found.untracked,
            absent=found.absent,
            crlf=found.crlf,
            read_at=found.read_at,
        )._with_submodules()

    @classmethod
    def empty(cls, repository: Repository) -> "Source":
        return cls(repository, "no commit yet", {})

    @cached_property
    def lfs_files(self) -> Mapping[str, Path]:
        """The content of each Git LFS file that has been fetched, by path."""
        if not (stored := lfs_objects(self.repository)):
            return {}
        return {path: stored[entry.oid] for path, entry in self.tree.items() if entry.oid in stored}

    @cached_property
    def as_read(self) -> Tree:
        """The tree, with other ids for the files that are not read as Git stores them."""
        marks = dict.fromkeys(self.crlf & self.tree.keys(), "crlf")
        marks |= dict.fromkeys(self.lfs_files, "lfs")
        if not marks:
            return self.tree
        tree = dict(self.tree)
        for path, mark in marks.items():
            tree[path] = tree[path]._replace(oid=f"{tree[path].oid}+{mark}")
        return tree

    @cached_property
    def _recent(self) -> dict[str, bytes]:
        return {}

    @cached_property
    def identity(self) -> str:
        """The same for the same bytes, wherever they are."""
        return self.digest(self.tree)

    @property
    def record(self) -> SourceRecord:
        """The record, whose identity is of the files as Git stores them, so checkouts agree."""
        stored = self.identity if self.as_read is self.tree else _digest(self.tree, self.tree)
        return SourceRecord(self.label, stored, self.commit)

    def digest(self, paths: Iterable[str]) -> str:
        """Return the identity of some of the files. Paths that it does not have are passed over."""
        return _digest(self.as_read, paths)

    def files(self, folder: str = ".") -> list[str]:
        """Return every path below a folder."""
        if folder == ".":
            return list(self.tree)
        return [path for path in self.tree if path.startswith(f"{folder}/")]

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if there is none.

        A link is followed only within the source.
        """
        path = posixpath.normpath(path)
        for _ in range(_LONGEST_LINK_CHAIN):
            entry = self.tree.get(path)
            if entry is None or entry.mode == SUBMODULE:
                return None
            if (data := self._recent.get(path)) is None:
                if len(self._recent) > _MOST_RECENT:
                    self._recent.clear()
                data = self._recent[path] = dict(self.read_many([path]))[path]
            if entry.mode != SYMLINK:
                return data
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(data)))
        return None

    def prefetch(self, paths: Iterable[str]) -> None:
        """Fetch in one call to Git what is about to be read file by file."""
        self._recent.update(self.read_many([path for path in paths if path not in self._recent]))

    def read_many(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Raw contents, in any order. That of a link is its target."""
        stored = []
        for path in paths:
            if path in self.overlay:
                yield path, self.overlay[path]
            elif path in self.lfs_files:
                yield path, self.lfs_files[path].read_bytes()
            elif (data := self._read_checkout(path)) is not None:
                yield path, data
            elif self.tree[path].mode != SUBMODULE:
                stored.append(path)
        if len(stored) == 1 and (data := self._same_in_checkout(stored[0])) is not None:
            yield stored.pop(), data
        for folder, group in groupby(sorted(stored, key=self._submodule_of), self._submodule_of):
            names = list(group)
            repository = self.submodules.get(folder, self.repository)
            blobs = repository.blobs(self.tree[name].oid for name in names)
            for name, blob in zip(names, blobs, strict=True):
                yield name, with_crlf(blob) if name in self.crlf else blob

    def with_files(self, files: Mapping[str, bytes | None]) -> "Source":
        """Return this source with some files written or, where the content is None, removed."""
        tree = {path: entry for path, entry in self.tree.items() if path not in files}
        written = {path: data for path, data in files.items() if data is not None}
        for path, data in written.items():
            tree[path] = Entry(FILE, self.repository.blob_id(data))
        overlay, crlf = {**self.overlay, **written}, self.crlf.difference(files)
        return replace(self, tree=tree, commit=None, overlay=overlay, crlf=crlf)

    @property
    def is_checkout(self) -> bool:
        """Whether the checkout holds exactly these files, so that they can run in place."""
        return self.is_working_tree and not (self.overlay or self.absent)

    def moved(self) -> list[str]:
        """Return the files of the working tree that no longer are as they were read."""
        if not self.is_working_tree:
            return []
        # An untracked file that is not code may be a log that the tests rewrite on each run.
        watched = (p for p in self.tree if p not in self.untracked or p.endswith(_CODE))
        touched = touched_since(self.repository, watched, self.read_at)
        touched = [path for path in touched if path not in self.absent]
        if all(self._is_as_read(path) for path in touched):
            return []
        now = Source.of_working_tree(self.repository).tree
        return [path for path in touched if now.get(path) != self.tree[path]]

    def _same_in_checkout(self, path: str) -> bytes | None:
        """Most of a commit's files are there too, and reading one is quicker than starting Git."""
        file = self.repository.root / path
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST_GUESS:
                data = file.read_bytes()
                return data if self.repository.blob_id(data) == self.as_read[path].oid else None
        return None

    def _is_as_read(self, path: str) -> bool:
        data = self._read_checkout(path)
        return data is not None and self.repository.blob_id(data) == self.tree[path].oid

    def _read_checkout(self, path: str) -> bytes | None:
        if not self.is_working_tree:
            return None
        file = self.repository.root / path
        try:
            if file.is_symlink():
                return os.fsencode(os.readlink(file))
            return file.read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            # An untracked file that has gone is in no store. The closing check reports the move.
            return b"" if path in self.untracked else None

    def _submodule_of(self, path: str) -> str:
        return max((f for f in self.submodules if path.startswith(f"{f}/")), key=len, default="")

    def _with_submodules(self) -> "Source":
        links = {path: entry for path, entry in self.tree.items() if entry.mode == SUBMODULE}
        if not links:
            return self
        whole = self
        for folder, link in links.items():
            if inner := self._open_submodule(folder, link.oid):
                whole = whole._including(folder, inner)
        return whole

    def _open_submodule(self, folder: str, commit: str) -> "Source | None":
        checkout = self.repository.root / folder
        if (checkout / ".git").exists():
            repository = Repository.find(checkout, nested=True)
            if self.is_working_tree:
                return Source.of_working_tree(repository)
        else:
            repository = self.repository.with_submodule_objects()
        if not repository.commit(commit):
            return None
        inner = Source.of_commit(repository, commit)
        return replace(inner, absent=frozenset(inner.tree)) if self.is_working_tree else inner

    def _including(self, folder: str, inner: "Source") -> "Source":
        """Return this source, with a submodule's files in the place of its link."""

        def below(paths: Iterable[str]) -> frozenset[str]:
            return frozenset(f"{folder}/{path}" for path in paths)

        tree = {path: entry for path, entry in self.tree.items() if path != folder}
        nested = {f"{folder}/{path}": each for path, each in inner.submodules.items()}
        return replace(
            self,
            tree=tree | {f"{folder}/{path}": entry for path, entry in inner.tree.items()},
            submodules={**self.submodules, folder: inner.repository, **nested},
            untracked=self.untracked | below(inner.untracked),
            absent=self.absent | below(inner.absent),
            crlf=self.crlf | below(inner.crlf),
        )


def _digest(tree: Tree, paths: Iterable[str]) -> str:
    listing = (f"{path}\0{' '.join(tree[path])}" for path in sorted(paths) if path in tree)
    return store.digest(os.fsencode("\0".join(listing)))
