"""Obtain the source of each pinned dependency, and decide which of its links are kept."""

import os
import posixpath

from msgspec import Struct

from twinrun.advise.pins import GitPin
from twinrun.advise.request import AdviceRequest
from twinrun.advise.revisions import raw_source
from twinrun.advise.stores import open_store, require_commit
from twinrun.source import github as forge
from twinrun.source.git import Repository, Source
from twinrun.source.git.tree import EXECUTABLE, FILE, SUBMODULE, SYMLINK
from twinrun.system.errors import InputError

_MOST_LINKS_FOLLOWED = 40


class Dependency(Struct, frozen=True):
    pin: GitPin
    source: Source
    # The links that are kept, each with the regular file that it ends at.
    links: dict[str, str]
    # Submodules, and the other links.
    left_out: tuple[str, ...]


def obtain(pin: GitPin, request: AdviceRequest) -> Dependency:
    repository = _store(pin, request)
    if require_commit(repository, pin.commit, f"the commit of {pin.name}") != pin.commit:
        raise InputError(f"{pin.lock} pins {pin.name} to a tag's id", "Pin the commit itself.")
    source = raw_source(repository, pin.commit)
    special = [path for path, entry in source.tree.items() if entry.mode in (SYMLINK, SUBMODULE)]
    targets = {path: os.fsdecode(data) for path, data in source.read_many(special)}
    links = {path: end for path in targets if (end := _follow(source, targets, path))}
    return Dependency(pin, source, links, tuple(path for path in special if path not in links))


def _store(pin: GitPin, request: AdviceRequest) -> Repository:
    if folder := request.dependencies_dir:
        repository = posixpath.basename(pin.url.rstrip("/")).removesuffix(".git")
        names = (f"{name}{end}" for name in (pin.name, repository) if name for end in ("", ".git"))
        present = (name for name in names if (folder / name).is_dir())
        return open_store(folder / next(present, pin.name))
    if request.local_sources:
        raise InputError(
            f"{pin.lock} pins {pin.name} from Git, and --local-sources fetches nothing",
            f"Clone it as DIR/{pin.name}, and pass --dependencies-dir DIR.",
        )
    mirror = forge.Mirror(pin.url, history=False)
    mirror.fetch([pin.commit])
    return mirror.repository


def _follow(source: Source, targets: dict[str, str], link: str) -> str | None:
    """Return the regular file that a chain of links ends at, if no step leaves the tree."""
    reached: list[str] = []
    ahead = link.split("/")[::-1]
    followed = 0
    while ahead:
        part = ahead.pop()
        if "/".join(reached) in source.tree:  # A file where a folder is needed.
            return None
        if part == "..":
            if not reached or not source.files("/".join(reached)):
                return None
            reached.pop()
        elif (target := targets.get("/".join([*reached, part]))) is not None:
            followed += 1
            if target.startswith("/") or followed > _MOST_LINKS_FOLLOWED:
                return None
            ahead += target.split("/")[::-1]
        elif part not in ("", "."):
            reached.append(part)
    entry = source.tree.get(end := "/".join(reached))
    return end if entry and entry.mode in (FILE, EXECUTABLE) else None
