"""The approved `advise` table, documents and overlays, read from the context commit."""

import posixpath
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from twinrun.advise.rubrics import in_order
from twinrun.codemap.audit.instructions import is_instruction_file
from twinrun.model.config import read_project_config
from twinrun.source.git import Source
from twinrun.source.git.tree import SYMLINK
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

EVERY_RUBRIC = "all"
_LARGEST_OVERLAY = 64 * 2**10


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Paths, folders or patterns. By default, the files that instruct coding agents.
    documents: tuple[str, ...] | None = None
    # A file of additions by rubric, or under "all".
    overlays: dict[str, str] = {}
    # The files that pin dependencies, where they are not the usual ones.
    locks: tuple[str, ...] | None = None
    # Commits by package, which the lock must agree with.
    pins: dict[str, str] = {}
    # The GitHub logins that may post a record, and whose records are believed.
    publishers: tuple[str, ...] = ()

    def may_publish(self, login: str | None) -> bool:
        return (login or "").lower() in {name.lower() for name in self.publishers if name}


class Document(Struct, frozen=True):
    path: str
    sha256: str


class Approved(Struct, frozen=True):
    policy: Policy
    # The requirements files that the approved configuration selects.
    requirements: tuple[str, ...] | None
    documents: tuple[Document, ...]
    overlays: dict[str, str]
    missing: tuple[str, ...]

    def proposals(self, changed: Collection[str]) -> tuple[str, ...]:
        """Return the changed files that are, or would become, approved documents or overlays."""
        listed = (*(self.policy.documents or ()), *self.policy.overlays.values())
        found = {path for entry in listed for path in _matching(entry, changed)}
        return tuple(sorted({*found, *_by_default(self.policy, changed)}))


def read_approved(context: Source) -> Approved:
    config = read_project_config(context.read)
    where = f"[tool.twinrun.advise] at {context.label}"
    policy = userfiles.convert(config.advise or {}, Policy, where)
    in_order(policy.overlays.keys() - {EVERY_RUBRIC}, f"{where}: overlays")
    listed = policy.documents or ()
    for entry in (*listed, *policy.overlays.values(), *(policy.locks or ())):
        if posixpath.normpath(entry).split("/")[0] in ("", ".", ".."):
            remedy = "Write a path from the repository's top folder."
            raise InputError(f"{where}: `{entry}` is not inside the repository", remedy)
    regular = {path for path, entry in context.tree.items() if entry.mode != SYMLINK}
    found = {entry: sorted(_matching(entry, regular)) for entry in listed}
    paths = list(dict.fromkeys(path for matches in found.values() for path in matches))
    paths += _by_default(policy, regular)
    digests = {path: store.digest(data) for path, data in context.read_many(paths)}
    missing = [entry for entry, matches in found.items() if not matches]
    overlays = {}
    for rubric, path in policy.overlays.items():
        if path not in regular or (data := context.read(path)) is None:
            missing.append(path)
        else:
            overlays[rubric] = userfiles.decode(data, path, _LARGEST_OVERLAY).strip()
    documents = tuple(Document(path, digests[path]) for path in paths)
    return Approved(policy, config.requirements, documents, overlays, tuple(missing))


def _by_default(policy: Policy, paths: Collection[str]) -> list[str]:
    """Return the instruction files, topmost first, unless the policy lists its own documents."""
    found = filter(is_instruction_file, paths if policy.documents is None else ())
    return sorted(found, key=lambda path: (path.count("/"), path))


def _matching(entry: str, paths: Collection[str]) -> Iterator[str]:
    entry = posixpath.normpath(entry)
    for path in paths:
        if path == entry or path.startswith(f"{entry}/") or fnmatchcase(path, entry):
            yield path
