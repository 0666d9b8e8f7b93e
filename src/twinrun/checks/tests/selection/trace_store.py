"""Keep what a run has shown for the next review."""

import contextlib
import os

from twinrun.checks.tests.inputs import Footprint, state_folder
from twinrun.checks.tests.selection.choose import changed_files, is_unread, reached_by_edits
from twinrun.checks.tests.selection.traces import Knowledge
from twinrun.checks.tests.suite import Suite
from twinrun.system import store

_MOST_KEPT = 8


def knowledge_of(suite: Suite) -> Knowledge | None:
    return store.load_cached(state_folder(suite) / "knowledge", Knowledge)


def remember(suite: Suite, knowledge: Knowledge) -> None:
    folder = state_folder(suite)
    unread = frozenset(path for path in knowledge.tree if is_unread(path, knowledge))
    store.save_cached(folder / "knowledge", knowledge)
    footprint = Footprint.of(suite.side.source, unread, tuple(sorted(knowledge.stamps)))
    store.save_cached(folder / "footprint", footprint)
    with contextlib.suppress(OSError):
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            store.remove(old)


def unreached_tests(base: Suite) -> list[str]:
    """The tests that are known to go on base as they went in the last run, which was head's."""
    knowledge, source = knowledge_of(base), base.side.source
    if knowledge is None:
        return []
    reached = reached_by_edits(knowledge, source, changed_files(knowledge, source))
    if reached.doubt:
        return []
    return [test.id for test in knowledge.among(~reached.bits)]
