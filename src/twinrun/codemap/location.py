"""Where a repository's map is: in the checkout, or in a Git worktree of its own."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from twinrun.source.git import Repository, Source
from twinrun.source.git.repository import run_git
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

MAP_FOLDER = "docs/codebase"
MANIFEST_FILE = "_meta/manifest.json"
INDEX_FILE = "_meta/impact.json"
IGNORE_FILE = ".twinrunignore"

_NO_DOWNLOADS = {"GIT_LFS_SKIP_SMUDGE": "1"}

WriteMode = Literal["worktree", "local"]


class Location(Struct, frozen=True):
    mode: WriteMode
    checkout: Path

    @property
    def folder(self) -> Path:
        return self.checkout / MAP_FOLDER

    @property
    def stage(self) -> Path:
        return self.folder.with_name(".codebase.stage")

    @property
    def backup(self) -> Path:
        return self.folder.with_name(".codebase.backup")

    @property
    def has_map(self) -> bool:
        return any(os.path.lexists(each / MANIFEST_FILE) for each in (self.folder, self.backup))


def location_for(repository: Repository, mode: WriteMode) -> Location:
    worktree = store.repository_data(repository.root) / "twinrun-map"
    return Location(mode, repository.root if mode == "local" else worktree)


def find_map(repository: Repository) -> Location | None:
    """Return where the map is. Of two, choose the one that was written last."""
    modes: list[WriteMode] = ["worktree", "local"]
    if _local_mark(repository).exists():
        modes.reverse()
    return next((each for m in modes if (each := location_for(repository, m)).has_map), None)


def remember(repository: Repository, location: Location) -> None:
    if location.mode == "local":
        store.publish(_local_mark(repository), b"")
    else:
        _local_mark(repository).unlink(missing_ok=True)


def advance_worktree(repository: Repository, checkout: Path) -> None:
    """Move the map's worktree to HEAD, unless it is on a branch or would lose work."""
    head = repository.commit("HEAD")
    if not (head and (checkout / ".git").exists()):
        return
    is_detached = run_git(checkout, "symbolic-ref", "-q", "HEAD").returncode == 1
    is_behind = run_git(checkout, "merge-base", "--is-ancestor", "HEAD", head).returncode == 0
    if is_detached and is_behind:
        checkout_head = ("checkout", "--quiet", "--detach", "--no-overwrite-ignore", head)
        run_git(checkout, *checkout_head, env=_NO_DOWNLOADS)


def add_worktree(repository: Repository, checkout: Path) -> None:
    """Check out HEAD there, so that the pages' links lead to source. No branch is made."""
    head = repository.commit("HEAD")
    if head is None:
        raise InputError(
            "a separate worktree needs a commit, and this repository has none",
            "Commit first, or write the map in place with --write-mode local.",
        )
    checkout.parent.mkdir(parents=True, exist_ok=True)
    # --force takes over the entry of a worktree whose folder was deleted.
    add = ("worktree", "add", "--quiet", "--force", "--detach", str(checkout), head)
    answer = run_git(repository.root, *add, env=_NO_DOWNLOADS)
    if answer.returncode:
        raise InputError(
            f"Git cannot add the map's worktree: {answer.stderr.decode(errors='replace').strip()}",
            "Correct that, or write the map in place with --write-mode local.",
        )


def read_ignore_file(source: Source) -> bytes | None:
    data = source.read(IGNORE_FILE)
    file = source.repository.root / IGNORE_FILE
    if data is None and source.is_working_tree and file.is_file() and not file.is_symlink():
        return userfiles.read_bytes(file)  # Someone's own, which Git ignores.
    return data


def repository_path(repository: Repository, typed: str) -> str:
    """Return a path that the user typed as one from the repository root, which is "."."""
    absolute = Path(os.path.normpath(Path.cwd().resolve() / typed))
    # The way to the repository may lead through a link, as /tmp does on macOS.
    for place in (*reversed(absolute.parents), absolute):
        if Path(os.path.realpath(place)) == repository.root:
            return absolute.relative_to(place).as_posix()
    raise InputError(f"{typed} is outside the repository", f"Name a path in {repository.root}.")


def refuse_links(root: Path, path: str) -> None:
    place = root
    for part in path.split("/"):
        place /= part
        if os.path.islink(place):
            raise InputError(
                f"{place.relative_to(root).as_posix()} is a symbolic link",
                "The map never reads or writes through one. Use a real file or folder.",
            )


def _local_mark(repository: Repository) -> Path:
    return store.repository_data(repository.root) / "map-is-local"
