"""All that the result of a side's tests depends on."""

import os
import stat
from pathlib import Path

from msgspec import Struct

from twinrun.checks.tests.suite import Suite
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.process import lasting_environment


class Footprint(Struct, frozen=True):
    """What the last traced run read. It is kept apart from the index, which is large."""

    # Documents and the like, in which no edit can matter to any test.
    unread: frozenset[str]
    # Of the source, with the content of those left out.
    digest: str
    # Files that were read but are not source.
    outside: tuple[str, ...]

    @classmethod
    def of(cls, source: Source, unread: frozenset[str], outside: tuple[str, ...]) -> "Footprint":
        return cls(unread, _digest_without(source, unread), outside)


def inputs(suite: Suite) -> object:
    """Files that no test reads are left out, once a run of these very files has shown that."""
    source = suite.side.source
    footprint = store.load_cached(state_folder(suite) / "footprint", Footprint)
    if footprint is None:
        return circumstances(suite), source.identity
    stamps = [stamp(source, path) for path in footprint.outside]
    is_as_traced = _digest_without(source, footprint.unread) == footprint.digest
    return circumstances(suite), footprint.digest if is_as_traced else source.identity, stamps


def circumstances(suite: Suite) -> object:
    """What must stay the same for one run to say anything about the next."""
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
    """There is one for each way in which the tests are run: from a shell, a hook, an editor."""
    root = suite.side.source.repository.root
    return store.repository_cache(root) / "tests" / store.digest(circumstances(suite))[:32]


def stamp(source: Source, path: str) -> str:
    """Stands for the content of a file that is not source."""
    try:
        found = os.stat(source.repository.root / path)
    except (OSError, ValueError):
        return ""
    return f"{found.st_size} {found.st_mtime_ns}" if stat.S_ISREG(found.st_mode) else "other"


def _digest_without(source: Source, unread: frozenset[str]) -> str:
    modes = {path: source.tree[path].mode for path in unread & source.tree.keys()}
    return store.digest([source.digest(source.tree.keys() - unread), modes])
