"""Which processes are the sandbox's. An orphan passes to the supervisor, so none is missed."""

from __future__ import annotations

import os

from .kernel import SIGKILL


def is_inside(process: int) -> bool:
    """Tell whether a process, or a thread, descends from the supervisor."""
    while process > 1:
        process = _parent_and_group(process)[0]
        if process == os.getpid():
            return True
    return False


def descendants() -> dict[int, int]:
    """Return the group of each process in the sandbox."""
    children: dict[int, dict[int, int]] = {}
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        parent, group = _parent_and_group(process)
        children.setdefault(parent, {})[process] = group
    found: dict[int, int] = {}
    pending = [os.getpid()]
    while pending:
        own = children.pop(pending.pop(), {})
        found.update(own)
        pending += own
    return found


def kill_descendants() -> None:
    """Kill by groups, which no fork outruns. The command's session keeps strangers out of them."""
    for group in set(descendants().values()) - {os.getpgrp()}:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.killpg(group, SIGKILL)
        except ProcessLookupError:
            pass


def _parent_and_group(process: int) -> tuple[int, int]:
    try:
        with open(f"/proc/{process}/stat", "rb") as file:
            _, parent, group = file.read().rpartition(b")")[2].split()[:3]
    except (OSError, ValueError):
        return 0, 0
    return int(parent), int(group)
