"""Run jobs side by side. Those that must not overlap take turns in the runtime."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from twinrun import process

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T], jobs: int | None) -> list[R]:
    """Start in the order given. An interruption ends every child before it is passed on."""
    pool = ThreadPoolExecutor(jobs or _usable_cores())
    try:
        return list(pool.map(work, items))
    except BaseException:
        with process.cancelling():
            pool.shutdown(cancel_futures=True)
        raise
    finally:
        pool.shutdown()


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
