"""Run one check on one side or on the pair, through the cache. It always gives an outcome."""

import logging
from collections.abc import Callable

from msgspec import Struct

from twinrun.checks.protocol import PairCheck, SnapshotCheck, Task
from twinrun.model.check import Outcome, Status
from twinrun.review.cache import ResultCache
from twinrun.review.plan import Job
from twinrun.runtime.side import Side
from twinrun.system import process
from twinrun.system.crash import save_traceback
from twinrun.system.errors import DamagedCacheError, TwinrunError

log = logging.getLogger(__name__)

STOPPED = "the review was stopped before it finished"


class Run(Struct, frozen=True):
    outcome: Outcome
    cached: bool = False


class Executor(Struct, frozen=True):
    cache: ResultCache
    # Whether head is still the source that was hashed, and so the one that a key names.
    is_unmoved: Callable[[], bool]

    def on_head(self, job: Job, check: SnapshotCheck) -> Run:
        head, task = job.project.head, job.task
        return self._run(job, lambda: _side_key(check, head, task), lambda: check.run(head, task))

    def on_base(self, job: Job, check: SnapshotCheck, base: Side, seen: Outcome) -> Run:
        """Ask base about head's outcome. This is the only way in which such a check meets base."""
        head, task = job.project.head, job.task
        return self._run(
            job,
            lambda: _side_key(check, base, task, check.question(seen, task)),
            lambda: check.ask_base(base, head, seen, task),
        )

    def on_pair(self, job: Job, check: PairCheck) -> Run:
        base, head, task = job.project.base, job.project.head, job.task

        def key() -> object | None:
            after = check.inputs(head, task)
            before = check.base_inputs(base, task) if base and after is not None else ()
            if before is None or after is None:
                return None
            asked = task.request.depth, task.request.expect_same_behavior
            return _circumstances(task, head), asked, before, after

        return self._run(job, key, lambda: check.run(base, head, task))

    def _run(self, job: Job, key: Callable[[], object | None], run: Callable[[], Outcome]) -> Run:
        before = _key_or_none(job.task, key)
        if before is not None and (outcome := self.cache.get(before)):
            log.info("%s: an earlier result has the same inputs, so it is reused", job.name)
            return Run(outcome, cached=True)
        outcome = guarded(run)
        # Asked again, since a run can teach a check what it really reads.
        if (after := _key_or_none(job.task, key)) is not None and self.is_unmoved():
            self.cache.put(after, outcome)
        return Run(outcome)


def guarded(run: Callable[[], Outcome]) -> Outcome:
    """Turn any error into an outcome that did not complete, so that it never reads as a pass."""
    try:
        process.raise_if_cancelled()
        try:
            outcome = run()
        except DamagedCacheError as error:
            log.info("%s, so the check starts again", error.message)
            outcome = run()
        # Its workers may have been ended under it, which it could take for a result.
        process.raise_if_cancelled()
        return outcome
    except process.Cancelled:
        return Outcome(status=Status.TIMED_OUT, reason=STOPPED)
    except TwinrunError as error:
        return Outcome(status=Status.UNAVAILABLE, reason=error.message, remedy=error.remedy or None)
    except OSError as error:
        remedy = "Check the free space and permissions there."
        return Outcome(status=Status.FAILED, reason=str(error), remedy=remedy)
    except Exception as error:
        reason = f"twinrun hit a bug: {error!r}"
        return Outcome(status=Status.FAILED, reason=reason, remedy=save_traceback(error))


def _key_or_none(task: Task, key: Callable[[], object | None]) -> object | None:
    try:
        return key() if task.use_cache else None
    except (TwinrunError, OSError, process.Cancelled):
        # The run itself will meet the same trouble, and report it.
        return None


def _side_key(check: SnapshotCheck, side: Side, task: Task, question: object = ()) -> object | None:
    """Return a side's key. With no question, a base that was once a head finds its own result."""
    inputs = check.inputs(side, task)
    return None if inputs is None else (_circumstances(task, side), inputs, question)


def _circumstances(task: Task, side: Side) -> object:
    request = task.request
    return (
        str(side.source.repository.root),
        side.project,
        task.id,
        task.settings,
        side.trust,
        request.paths,
        request.shard,
        request.selects_tests,
    )
