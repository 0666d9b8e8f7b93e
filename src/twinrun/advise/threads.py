"""Run calls to a model at the same time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

from twinrun.system import process

T = TypeVar("T")

_SECONDS_TO_END = 5


def side_by_side(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Return each call's result. On an error or an interruption, end their processes first."""
    if len(calls) == 1:
        return [calls[0]()]
    futures: list[Future[T]] = [Future() for _ in calls]

    def work(call: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    try:
        # Not a pool, whose exit would wait for a server that may answer in half an hour.
        for pair in zip(calls, futures, strict=True):
            threading.Thread(target=work, args=pair, daemon=True).start()
        return [future.result() for future in futures]
    except BaseException:
        with process.cancelling():
            wait(futures, _SECONDS_TO_END)
        raise
