"""Do a piece of work once, however many threads ask for it."""

import functools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Concatenate, ParamSpec, TypeVar

from twinrun.system.errors import DamagedCacheError

Owner = TypeVar("Owner")
P = ParamSpec("P")
T = TypeVar("T")

_choosing = threading.Lock()


def once(work: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """Keep a function's result, or its error, for as long as its first argument lives.

    The other arguments must be hashable. Unlike with `functools.cache`, a thread that asks
    while the work is under way waits for it. Work that met a damaged cache may be tried again.
    """

    @functools.wraps(work)
    def shared(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        mine: Future[T] = Future()
        key = (work, *args, *kwargs.items())
        with _choosing:
            results: dict[Hashable, Future[T]] = vars(owner).setdefault("_once", {})
            result = results.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(work(owner, *args, **kwargs))
            except BaseException as error:
                if isinstance(error, DamagedCacheError):
                    del results[key]
                mine.set_exception(error)
        return result.result()

    return shared
