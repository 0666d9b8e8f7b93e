"""Run a review's jobs side by side, each after those that it waits for."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

from twinrun.model.check import CheckRecord
from twinrun.review.compare import Result
from twinrun.review.plan import Job
from twinrun.system import process


def run_jobs(
    jobs: list[Job],
    run: Callable[[Job, Mapping[str, CheckRecord]], Result],
    workers: int | None,
    when_idle: Callable[[], object],
) -> list[Result]:
    """Return each job's result. An error or an interruption ends every child, and is passed on.

    `when_idle` runs as soon as a worker has no job to start without waiting.
    """
    futures: dict[Job, Future[Result]] = {}

    def work(job: Job) -> Result:
        return run(job, {each.task.id: futures[each].result().record for each in job.after})

    # A job is queued behind those that it waits for, so that waiting cannot hold up the pool.
    ready = sorted((job for job in jobs if not job.after), key=lambda job: -job.check.usual_seconds)
    with ThreadPoolExecutor(workers or _usable_cores()) as pool:
        try:
            for job in ready:
                futures[job] = pool.submit(work, job)
            pool.submit(when_idle)
            for job in (job for job in jobs if job.after):
                futures[job] = pool.submit(work, job)
            for future in wait(futures.values(), return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            with process.cancelling():
                pool.shutdown(cancel_futures=True)
            raise
    return [futures[job].result() for job in jobs]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
