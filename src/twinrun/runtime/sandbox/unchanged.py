"""The last gate: after a run, the repository is as it was."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from twinrun.system.errors import UnavailableError

# What decides Git's history and what Git runs. Editors refresh the index and the remote branches
# by themselves, so those would raise false alarms.
_GIT_STATE = ("HEAD", "config", "packed-refs", "hooks", "refs/heads", "refs/tags")


@contextlib.contextmanager
def unchanged(
    checkout: Path,
    files: Collection[str],
    git_dirs: Collection[Path],
    still_holds: Callable[[str], bool] = lambda name: False,
) -> Iterator[None]:
    """Raise if the block ends with a file changed. `still_holds` excuses one merely touched."""
    before = _observe(checkout, files, git_dirs)
    yield
    after = _observe(checkout, files, git_dirs)
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        if name not in files or not still_holds(name):
            raise UnavailableError(
                f"{name} changed in the repository while the sandbox ran, so its result is void",
                "Run it again, and leave the repository alone until it ends.",
            )


def _observe(
    checkout: Path, files: Collection[str], git_dirs: Collection[Path]
) -> dict[str, tuple[int, ...]]:
    paths = {name: f"{checkout}/{name}" for name in files}
    for place in (folder / name for folder in git_dirs for name in _GIT_STATE):
        for path in place.rglob("*") if place.is_dir() else [place]:
            if path.is_file():
                paths[os.path.relpath(path, checkout)] = str(path)
    observed: dict[str, tuple[int, ...]] = {}
    for name, path_name in paths.items():
        with contextlib.suppress(OSError):
            found = os.lstat(path_name)
            observed[name] = (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    return observed
