"""Identify the running twinrun by a digest of its files."""

import contextlib
from pathlib import Path

from msgspec import Struct

import twinrun
from twinrun.advise.revisions import raw_source
from twinrun.source.git import Repository, Source
from twinrun.system import store
from twinrun.system.errors import InputError

_PACKAGE = Path(twinrun.__file__).parent
_IN_REPOSITORY = "src/twinrun"


class Tooling(Struct, frozen=True):
    version: str
    digest: str
    # A commit whose `src/twinrun` is, byte for byte, the installed package.
    revision: str | None


def installed_tooling(context: Source) -> Tooling:
    files = {
        file.relative_to(_PACKAGE).as_posix(): file.read_bytes()
        for file in _PACKAGE.rglob("*")
        if file.is_file() and file.parent.name != "__pycache__"
    }
    candidates = [context]
    if _PACKAGE.match(_IN_REPOSITORY):
        with contextlib.suppress(InputError):
            own = Repository.find(_PACKAGE, nested=True)
            candidates.append(raw_source(own, own.commit("HEAD") or "HEAD"))
    revision = next((source.commit for source in candidates if _holds(source, files)), None)
    digest = store.digest({name: store.digest(data) for name, data in files.items()})
    return Tooling(twinrun.__version__, digest, revision)


def _holds(source: Source, files: dict[str, bytes]) -> bool:
    stored = {path: source.tree[path].oid for path in source.files(_IN_REPOSITORY)}
    blob_id = source.repository.blob_id
    return bool(stored) and stored == {
        f"{_IN_REPOSITORY}/{name}": blob_id(data) for name, data in files.items()
    }
