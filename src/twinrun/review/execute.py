"""Run one check on one side or on the pair, through the cache. It always gives an outcome."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.protocol import PairCheck, SnapshotCheck, Task
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Observation
from twinrun.review.cache import ResultCache
from twinrun.review.plan import Job
from twinrun.runtime.side import Side
from twinrun.system.crash import save_traceback
from twinrun.system.errors import TwinrunError


class Run(Struct, frozen=True):
    outcome: Outcome
    cached: bool = False


class Executor(Struct, frozen=True):
    cache: ResultCache
    # Whether head is still the source that was hashed, and so the one that a key names.
    is_unmoved: Callable[[], bool]

    def on_side(
        self, job: Job, check: SnapshotCheck, side: Side, explain: tuple[Observation, ...] = ()
    ) -> Run:
        task = replace(job.task, explain=explain)

        def keys() -> list[object]:
            inputs = check.inputs(side, task)
            if inputs is None:
                return []
            whole = (_circumstances(task, side), inputs)
            # A base that was an earlier head has a whole result. Else it may run only a part.
            return [whole, (whole, explain)] if explain and not check.is_analyzer else [whole]

        return self._run(task, keys, lambda: check.run(side, task))

    def on_pair(self, job: Job, check: PairCheck) -> Run:
        base, head, task = job.project.base, job.project.head, job.task

        def keys() -> list[object]:
            after = check.inputs(head, task)
            before = check.inputs(base, task) if base and after is not None else ()
            if before is None or after is None:
                return []
            request = task.request
            return [
                (
                    _circumstances(task, head),
                    request.depth,
                    request.expect_same_behavior,
                    before,
                    after,
                )
            ]

        return self._run(task, keys, lambda: check.run(base, head, task))

    def _run(self, task: Task, keys: Callable[[], list[object]], run: Callable[[], Outcome]) -> Run:
        for key in _keys_or_none(task, keys):
            if (outcome := self.cache.get(key)) is not None:
                return Run(outcome, cached=True)
        outcome = guarded(run)
        # Asked again, since a run can teach a check what it really reads.
        if (known := _keys_or_none(task, keys)) and self.is_unmoved():
            self.cache.put(known[-1], outcome)
        return Run(outcome)


def guarded(run: Callable[[], Outcome]) -> Outcome:
    """One check's trouble never hides what the others found, and never reads as a pass."""
    try:
        return run()
    except TwinrunError as error:
        return Outcome(status=Status.UNAVAILABLE, reason=error.message, remedy=error.remedy or None)
    except OSError as error:
        remedy = "Check the free space and permissions there."
        return Outcome(status=Status.FAILED, reason=str(error), remedy=remedy)
    except Exception as error:
        reason = f"twinrun hit a bug: {error!r}"
        return Outcome(status=Status.FAILED, reason=reason, remedy=save_traceback(error))


def _keys_or_none(task: Task, keys: Callable[[], list[object]]) -> list[object]:
    try:
        return keys() if task.use_cache else []
    except (TwinrunError, OSError):
        # The run itself will meet the same trouble, and report it.
        return []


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
        request.all_tests,
    )
