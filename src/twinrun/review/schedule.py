"""Run jobs side by side. Those that must not overlap take turns in the runtime."""

import os
import threading
from collections.abc import Callable, Sequence

from twinrun.system import process


def in_parallel(tasks: Sequence[Callable[[], object]], jobs: int | None) -> None:
    """Start in the order given. An error or an interruption ends every child, and is passed on.

    These are plain threads, since an executor would import `logging` on every review.
    """
    waiting = list(reversed(tasks))
    errors: list[BaseException] = []
    choosing, ended = threading.Lock(), threading.Semaphore(0)

    def take() -> Callable[[], object] | None:
        with choosing:
            return waiting.pop() if waiting else None

    def work() -> None:
        try:
            while task := take():
                task()
        except BaseException as error:
            errors.append(error)
        ended.release()

    count = min(jobs or _usable_cores(), len(tasks))
    workers = [threading.Thread(target=work) for _ in range(count)]
    try:
        for worker in workers:
            worker.start()
        for _ in workers:
            ended.acquire()
            if errors:
                raise errors[0]
    except BaseException:
        with choosing:
            waiting.clear()
        with process.cancelling():
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join()
        raise


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
