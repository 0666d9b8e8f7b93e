"""The file system that a command sees, as arguments for bubblewrap."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from twinrun.runtime.sandbox.backend import Limits, Mounts
from twinrun.runtime.sandbox.system_files import NOT_PROGRAMS, PROGRAMS, SETTINGS

HOME = "/home/sandbox"
_TEMPORARY = ("/dev/shm", "/tmp", "/var/tmp", HOME)
_LONGEST_LINK_CHAIN = 40


def mount_arguments(mounts: Mounts, limits: Limits) -> list[str]:
    size = ("--size", str(limits.written // 4))
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    for folder in _TEMPORARY:
        arguments += [*size, "--tmpfs", folder]
    for path in SETTINGS:
        arguments += ["--ro-bind-try", path, path]
    placed, empty = _place(mounts.readable, tuple(mounts.writable.items()), mounts.hidden)
    arguments += placed
    for folder in (*empty, "/proc", "/dev", "/"):
        arguments += ["--remount-ro", folder]
    return arguments


@functools.lru_cache(maxsize=32)
def _place(
    readable: tuple[Path, ...], writable: tuple[tuple[Path, Path], ...], hidden: tuple[Path, ...]
) -> tuple[list[str], list[str]]:
    """Return the arguments for these mounts, and the new, empty folders among them."""
    steps: dict[Path, tuple[str, ...]] = {}
    for path in (*map(Path, PROGRAMS), *readable):
        if os.path.exists(path):
            steps |= {link: ("--symlink", os.readlink(link)) for link in _links_on_the_way(path)}
            steps[path.resolve()] = ("--ro-bind", str(path.resolve()))
    for path in (*map(Path, NOT_PROGRAMS), *hidden):
        if os.path.isdir(path) and path.resolve().parent != path.resolve():
            steps[path.resolve()] = ("--tmpfs",)
    steps |= {inside: ("--bind", str(outside)) for inside, outside in writable}

    # The folders made on the way to a read-only one are read-only too, even below /tmp.
    parents = {path.parent for path, step in steps.items() if step[0] == "--ro-bind"}
    sealed = {each for each in parents if set(map(str, each.parents)).intersection(_TEMPORARY)}
    masks = {path for path, step in steps.items() if step[0] == "--tmpfs"}
    steps |= dict.fromkeys(sealed - steps.keys(), ("--tmpfs",))

    made: dict[Path, str] = {}
    arguments: list[str] = []
    for path in sorted(steps):  # A folder sorts before what it holds.
        kind = steps[path][0]
        around = next((made[parent] for parent in path.parents if parent in made), "--tmpfs")
        # Within a visible folder only a mask adds anything; elsewhere there is nothing to mask.
        is_needed = path in masks if around != "--tmpfs" else path not in masks or path in sealed
        if is_needed or kind == "--bind":
            made[path] = kind
            arguments += [*steps[path], str(path)]
    return arguments, [str(path) for path, kind in made.items() if kind == "--tmpfs"]


def _links_on_the_way(path: Path, allowed: int = _LONGEST_LINK_CHAIN) -> Iterator[Path]:
    """Find each link that resolving a path passes through.

    An interpreter is often behind several.
    """
    folder = Path(path.anchor)
    for part in path.parts[1:]:
        step = folder / part
        if allowed and step.is_symlink():
            yield step
            yield from _links_on_the_way(folder / os.readlink(step), allowed - 1)
        folder = step.resolve()
