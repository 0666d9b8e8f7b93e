"""Dependencies that have moved on while a project stood still."""

from collections.abc import Mapping
from datetime import UTC, datetime

from twinrun.model.check import Tool
from twinrun.model.project import Capability
from twinrun.runtime.plan import Selection
from twinrun.runtime.side import Side


def dated_remedy(side: Side, tool: Tool | None) -> str | None:
    """For a check that fails on this side, where that may come from releases newer than it."""
    selection, source = side.plan.selection, side.source
    if side.config.as_of or not selection or not source.history:
        return None
    is_fixed = selection.lock or side.plan.existing
    if is_fixed and not (tool and tool.environment == "tool"):
        return None
    seconds = source.repository.ask(
        "log", "-1", "--no-show-signature", "--format=%ct", source.history
    )
    day = datetime.fromtimestamp(int(seconds), UTC).date() if seconds else None
    if day is None or day >= datetime.now(UTC).date():
        return None
    return (
        "What the project does not pin was installed in its newest release. For the releases of "
        f"the day of commit {source.history[:7]}, pass `--as-of {day}`."
    )


def with_repaired_lock(base: Side, head: Side) -> Side | None:
    """Base with head's lock, where its own is stale and the change may be what repairs it."""
    failure, new = base.record.failure, head.plan.selection
    if not failure or failure.capability is not Capability.LOCK or not new or head.trust.untrusted:
        return None
    paths = [new.lock] if new.lock else new.requirement_files
    locks = {path: head.source.read(path) for path in paths if path in head.source.tree}
    if all(base.source.read(path) == data for path, data in locks.items()):
        return None
    repaired = base.variant(locks)
    return None if repaired.prepare().failure else repaired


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
