"""Open the sessions in which base's form of the tests is replayed on both sides."""

import contextlib
from collections.abc import Iterator

from twinrun.checks.behavior.replay.aims import Aims
from twinrun.checks.behavior.replay.player import Player, Players
from twinrun.checks.behavior.replay.run import Replay
from twinrun.checks.protocol import Task
from twinrun.checks.tests.callers import known_callers
from twinrun.checks.tests.old_form import edits_to_tests, with_tests_of
from twinrun.checks.tests.renames import file_on_base, id_on_base
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.model.request import Depth
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side


@contextlib.contextmanager
def replayed(base: Side, head: Side, aims: Aims, task: Task) -> Iterator[Replay | None]:
    """Play the tests that reach a change, and keep their sessions open for the block."""
    known = known_callers(head, task, ())
    files = {
        id_on_base(test.id, test.file, task.diff): file
        for test in (aims.tests(known) if known else ())
        if (file := file_on_base(test.file, task.diff))
    }
    if not runner_of(head, task) or (known and not files):
        yield None
        return
    after = suite_of(head, task)
    before = after.on(base)
    if edits_to_tests(base.source, task.diff) or any(c.status == "renamed" for c in task.diff):
        after = with_tests_of(base.source, after, task.diff)
    may_use_host = not (head.trust.untrusted or head.trust.sandbox_only)
    work = Work.OWN_CHECK if known and known.uses_service and may_use_host else Work.OBSERVED
    with before.session(work) as old, after.session(work) as new:
        players = Players(
            Player(before, old, aims.watched(on_base=True), list(aims.data), files),
            Player(after, new, aims.watched(on_base=False), list(aims.data), files),
        )
        replay = Replay(players, aims, effort=5 if task.request.depth is Depth.DEEP else 1)
        replay.play_tests(list(files))
        yield replay
