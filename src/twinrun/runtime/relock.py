"""A base whose lock is stale, under a change that repairs it."""

from collections.abc import Mapping

from twinrun.model.project import Capability
from twinrun.runtime.plan import Selection
from twinrun.runtime.side import Side


def with_repaired_lock(base: Side, head: Side) -> Side | None:
    """Base with head's lock, where its own is stale and the change may be what repairs it."""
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
    """Whether head locks every package that base does, and as base does."""
    old, new = base.plan.selection, head.plan.selection
    if not (old and new):
        return False
    return bool(_versions(old)) and _versions(old).items() <= _versions(new).items()


def _versions(selection: Selection) -> Mapping[str, object]:
    pinned = {name: pin.version for name, pin in selection.requirements.items() if pin.version}
    versions = selection.locked if selection.lock else pinned
    return {name: version for name, version in versions.items() if name != selection.name}
