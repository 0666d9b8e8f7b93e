"""Tell when base cannot run on the versions that it names, and what it runs on instead."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping

from twinrun.model.project import Capability
from twinrun.runtime.plan import Selection
from twinrun.runtime.side import Side
from twinrun.source.git import Diff
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_DEPENDENCY_FILE = re.compile(
    r"(^|/)(Pipfile|setup\.(py|cfg)|pixi\.toml|pylock[^/]*\.toml|[^/]*\.lock"
    r"|[^/]*(environment|conda)[^/]*\.ya?ml|[^/]*(requirements|constraints).*\.(txt|in))$"
)


def with_repaired_lock(base: Side, head: Side) -> Side | None:
    """Return base with head's lock, where its own is stale and the change may repair it."""
    failure, new = base.environment.record.failure, head.plan.selection
    if not failure or failure.capability is not Capability.LOCK or not new or head.trust.untrusted:
        return None
    paths = [new.lock] if new.lock else new.requirement_files
    locks = {path: head.source.read(path) for path in paths if path in head.source.tree}
    if all(base.source.read(path) == data for path, data in locks.items()):
        return None
    repaired = base.variant(locks)
    return None if repaired.environment.prepare().failure else repaired


def keeps_versions(base: Side, head: Side) -> bool:
    """Tell whether head locks every package that base does, and as base does."""
    old, new = base.plan.selection, head.plan.selection
    if not (old and new):
        return False
    return bool(_versions(old)) and _versions(old).items() <= _versions(new).items()


def shares_edited_environment(base: Side, head: Side, diff: Diff) -> bool:
    """Tell whether one selected environment serves both sides, whose dependencies differ."""
    old, new = base.plan, head.plan
    if not (head.config.environment and old.existing and new.existing):
        return False
    return old.existing.prefix == new.existing.prefix and any(
        _listed_dependencies(change.path, change.old)
        != _listed_dependencies(change.path, change.new)
        for change in diff
    )


def _listed_dependencies(path: str, data: bytes) -> object:
    """Return what a file says of dependencies, in a form that can only be compared."""
    if posixpath.basename(path) == "pyproject.toml":
        with contextlib.suppress(InputError):
            return list(_dependency_tables(userfiles.parse_toml(data, path)))
    elif not _DEPENDENCY_FILE.search(path):
        return None
    return [line for each in data.splitlines() if (line := each.partition(b"#")[0].strip())]


def _dependency_tables(table: Mapping[str, object]) -> Iterator[object]:
    for key, value in table.items():
        if "dependenc" in key or key == "sources":
            yield value
        elif isinstance(value, dict):
            yield from _dependency_tables(value)


def _versions(selection: Selection) -> Mapping[str, object]:
    pinned = {name: pin.version for name, pin in selection.requirements.items() if pin.version}
    versions = selection.locked if selection.lock else pinned
    return {name: version for name, version in versions.items() if name != selection.name}
