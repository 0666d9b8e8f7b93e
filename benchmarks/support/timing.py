"""Time commands, and report medians with their spread."""

import contextlib
import os
import platform
import resource
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import psutil


class Timing(NamedTuple):
    wall: float
    cpu: float


def timed(work: Callable[[], object]) -> Timing:
    """The CPU time is that of the child processes that the work waited for."""
    cpu, wall = _children_cpu(), time.perf_counter()
    work()
    return Timing(time.perf_counter() - wall, _children_cpu() - cpu)


def timed_on_machine(work: Callable[[], object]) -> Timing:
    """The CPU time is that of the whole machine, so it counts processes that nobody waits for."""
    cpu, wall = _machine_cpu(), time.perf_counter()
    work()
    return Timing(time.perf_counter() - wall, _machine_cpu() - cpu)


def spread(values: Sequence[float]) -> str:
    """The median, with the quartiles where there are enough values."""
    median = f"{statistics.median(values):.2f}"
    if len(values) < 4:
        return median
    low, _, high = statistics.quantiles(values, n=4)
    return f"{median} ({low:.2f}–{high:.2f})"


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[1]:.1f}, Python {platform.python_version()}"
    )


def _machine_cpu() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_megabytes(work: Callable[[], object]) -> float:
    """Return the most memory that all the processes below this one held together, by sampling."""
    most = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not wait([running], timeout=1).done:
            held = 0
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    held += process.memory_full_info().pss
            most = max(most, held)
        running.result()
    return most / 2**20
