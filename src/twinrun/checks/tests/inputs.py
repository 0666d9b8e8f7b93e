"""List all that the result of a side's tests depends on."""

import os
import stat
from pathlib import Path

from twinrun.checks.tests.suite import Suite
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.process import lasting_environment


def inputs(suite: Suite) -> object:
    """Return every file that the tests can see, and those outside that they last read."""
    side = suite.side
    outside = store.load_cached(state_folder(suite) / "outside", list[str]) or []
    stamps = [stamp(side.source, path) for path in outside]
    return circumstances(suite), side.source.identity, side.environment.ignored_files(), stamps


def circumstances(suite: Suite) -> object:
    """Return what must stay the same for one run to say anything about the next."""
    side = suite.side
    return (
        store.installation(),
        side.project,
        side.environment.identity(),
        (suite.arguments, suite.settings.cwd, suite.named),
        store.digest({**lasting_environment(), **suite.env}),
        side.environment.linked_files(),
    )


def state_folder(suite: Suite) -> Path:
    """Return the folder for this way of running the tests, as from a shell or from a hook."""
    root = suite.side.source.repository.root
    return store.repository_cache(root) / "tests" / store.digest(circumstances(suite))[:32]


def stamp(source: Source, path: str) -> str:
    """Return a text that changes with the content of a file that is not source."""
    try:
        found = os.stat(source.repository.root / path)
    except (OSError, ValueError):
        return ""
    return f"{found.st_size} {found.st_mtime_ns}" if stat.S_ISREG(found.st_mode) else "other"
