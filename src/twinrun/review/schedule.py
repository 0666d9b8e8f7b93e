"""Run a review's jobs side by side, each after those that it waits for."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

from msgspec import Struct

from twinrun.model.check import CheckRecord
from twinrun.review.compare import Result
from twinrun.review.plan import Job
from twinrun.system import process
from twinrun.system.process.overlap import usable_cores


class Stop(Struct, frozen=True):
    """Why a review ended before its jobs did."""

    # False where the time limit passed.
    by_signal: bool
    running: tuple[Job, ...]


def run_jobs(
    jobs: list[Job],
    run: Callable[[Job, Mapping[str, Future[CheckRecord]]], Result],
    workers: int | None,
    when_idle: Callable[[], object],
    seconds: float | None = None,
) -> tuple[list[Result], Stop | None]:
    """Return each job's result. After `seconds`, or on a signal, the jobs are cut short.

    `when_idle` runs as soon as a worker has no job to start without waiting.
    """
    futures: dict[Job, Future[Result]] = {}
    records = {job: Future[CheckRecord]() for job in jobs}
    started: list[Job] = []

    def work(job: Job) -> Result:
        try:
            for each in () if job.check.starts_early else job.after:
                records[each].result()
            started.append(job)
            result = run(job, {each.task.id: records[each] for each in job.after})
        except BaseException as error:
            records[job].set_exception(error)
            raise
        records[job].set_result(result.record)
        return result

    # A job is queued behind those that it waits for, so that waiting cannot hold up the pool.
    ready = sorted((job for job in jobs if not job.after), key=lambda job: -job.check.usual_seconds)
    with ThreadPoolExecutor(workers or usable_cores()) as pool:
        by_signal = False
        try:
            for job in ready:
                futures[job] = pool.submit(work, job)
            pool.submit(when_idle)
            for job in (job for job in jobs if job.after):
                futures[job] = pool.submit(work, job)
            wait(futures.values(), seconds, FIRST_EXCEPTION)
        except KeyboardInterrupt:
            if len(futures) < len(jobs):
                raise
            by_signal = True
        finally:
            running = tuple(job for job in started if not futures[job].done())
            if is_cut_short := not all(future.done() for future in futures.values()):
                # Those that are still queued run too, and end at once as timed out.
                with process.cancelling():
                    wait(futures.values())
    results = [futures[job].result() for job in jobs]
    return results, Stop(by_signal, running) if is_cut_short or by_signal else None
