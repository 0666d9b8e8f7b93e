"""See which of the project's functions run, by this Python's cheapest means."""

from __future__ import annotations

import functools
import re
import sys
import threading
import weakref
from collections import defaultdict
from contextlib import suppress
from sys import getprofile
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable, Dict, Iterator, Mapping, Tuple, TypeVar

T = TypeVar("T")

# The two ids that Python reserves for no debugger, coverage tool, profiler or optimizer.
_CALL_TOOL, LINE_TOOL = 3, 4
# In each test, the callers of this many calls of a function are noted.
_CALLS_FOLLOWED = 3
_RUNNER = re.compile(r"[/\\](_pytest|pluggy|twinrun_suite)[/\\]|unittest[/\\](case|suite)")

# A function, and one under which it ran.
Pair = Tuple[CodeType, CodeType]
# What ran, and each callee with its callers, by their keys.
Calls = Tuple[Dict[int, CodeType], Dict[Tuple[int, int], Pair]]

# Absent before Python 3.12.
monitoring: Any = getattr(sys, "monitoring", None)
# A code object is slow to hash and equals its copy in another file, and `id` calls audit hooks.
key_of: Callable[[object], int] = object.__hash__


class ByFile(Dict[str, T]):
    """Answers a question about each file only once, and then at the speed of a dictionary."""

    def __init__(self, question: Callable[[str], T]) -> None:
        self._question = question

    def __missing__(self, path: str) -> T:
        return self.setdefault(path, self._question(path))


_is_runners = ByFile(_RUNNER.search)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def is_wrapper(code: CodeType) -> bool:
    """Tell whether a function has the form of a cache around another: a closure or a descriptor."""
    return code.co_name == "__get__" or code.co_freevars not in ((), ("__class__",))


def is_runner(code: CodeType) -> bool:
    """Tell whether a frame is the test runner's, above which no caller matters."""
    return bool(_is_runners[code.co_filename])


class MonitoredCalls:
    """Only watched code is instrumented, and each function only for its first few calls."""

    intact = True

    def __init__(self, own: Mapping[str, object]) -> None:
        """`own` tells of each file whether it is the project's."""
        self._own = own
        self._called: dict[int, CodeType] = {}
        self._counts: dict[int, int] = {}
        self._pairs: dict[tuple[int, int], Pair] = {}
        self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
        self._arm = monitoring.set_local_events
        monitoring.use_tool_id(_CALL_TOOL, "twinrun")
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(_CALL_TOOL, event, self._on_call)

    def watch(self, code: CodeType) -> None:
        self._arm(_CALL_TOOL, code, self._events)

    def drain(self) -> Calls:
        """Return the calls since the last time."""
        # Copied, since another thread may still be adding to them.
        called, pairs, counts = self._called.copy(), self._pairs.copy(), self._counts
        self._called, self._counts, self._pairs = {}, {}, {}
        for key, code in called.items():
            if counts.get(key, _CALLS_FOLLOWED) >= _CALLS_FOLLOWED:
                self._arm(_CALL_TOOL, code, self._events)
        return called, pairs

    def switch(self, is_on: bool) -> None:
        """Do nothing, since what is armed costs only a few calls each."""

    def stop(self) -> None:
        """Do nothing, for the same reason."""

    def _on_call(self, code: CodeType, _offset: int) -> None:
        key = key_of(code)
        self._called[key] = code
        count = self._counts[key] = self._counts.get(key, 0) + 1
        if count >= _CALLS_FOLLOWED:
            # Returning DISABLE would take `restart_events`, which also restarts every other tool's.
            self._arm(_CALL_TOOL, code, 0)
        frame = nearest = sys._getframe(1).f_back
        while frame:
            caller = frame.f_code
            is_own = self._own[caller.co_filename]
            if not is_own and _is_runners[caller.co_filename]:
                return
            if is_own or (frame is nearest and is_wrapper(caller)):
                self._pairs[key, key_of(caller)] = code, caller
            frame = None if is_own else frame.f_back


class ProfiledCalls:
    """cProfile's hook is written in C, and leaves the trace hook to coverage.py and debuggers."""

    def __init__(self, own: Mapping[str, object]) -> None:
        from _lsprof import Profiler

        class Restorable(Profiler):
            """pytest-benchmark sets the hook aside, and puts it back as if it were a function."""

            was_set_aside = False

            def __call__(self, *_: object) -> None:
                self.was_set_aside = True
                self.enable(subcalls=True, builtins=False)

        self._own = own
        self._profiler: Any = Restorable(subcalls=True, builtins=False)
        self._in_threads: dict[tuple[int, int], Pair] = {}
        self._is_on = self._has_missed = False
        self.switch(True)
        threading.setprofile(self._on_thread_event)

    @property
    def intact(self) -> bool:
        """Whether every call since the last `drain` was seen."""
        is_displaced = self._is_on and not self._is_installed
        return not (self._profiler.was_set_aside or self._has_missed or is_displaced)

    @property
    def _is_installed(self) -> bool:
        return getprofile() is self._profiler

    def watch(self, code: CodeType) -> None:
        """Do nothing, since every call is seen."""

    def switch(self, is_on: bool) -> None:
        """Take the one profile hook if it is free, or give it up."""
        self._has_missed |= self._is_on and not self._is_installed
        self._is_on = is_on
        if is_on and getprofile() is None:
            self._profiler.enable(subcalls=True, builtins=False)
        elif not is_on and self._is_installed:
            self._profiler.disable()

    def drain(self) -> Calls:
        """Return the calls since the last time."""
        own, was_on = self._own, self._is_on
        self.switch(False)
        entries = [
            each
            for each in self._profiler.getstats()
            if own[each.code.co_filename] or not _is_runners[each.code.co_filename]
        ]
        self._profiler.clear()
        self._profiler.was_set_aside = self._has_missed = False
        called = [entry.code for entry in entries]
        direct = [(call.code, entry.code) for entry in entries for call in entry.calls or ()]
        while self._in_threads:
            direct.append(self._in_threads.popitem()[1])
            called.append(direct[-1][0])
        pairs = {(key_of(each[0]), key_of(each[1])): each for each in self._past_libraries(direct)}
        self.switch(was_on)
        return dict(zip(map(key_of, called), called)), pairs

    def stop(self) -> None:
        self.switch(False)
        threading.setprofile(None)

    def _past_libraries(self, direct: list[Pair]) -> Iterator[Pair]:
        """Pair the project's functions with the nearest of its own that may have called them."""
        own, from_libraries = self._own, []
        callers: dict[int, list[CodeType]] = defaultdict(list)
        for pair in direct:
            if not own[pair[0].co_filename]:
                callers[key_of(pair[0])].append(pair[1])
            elif own[pair[1].co_filename]:
                yield pair
            else:
                from_libraries.append(pair)
        for callee, first in from_libraries:
            pending, seen = [first], {key_of(first)}
            while pending:
                caller = pending.pop()
                is_own = own[caller.co_filename]
                if is_own or (caller is first and is_wrapper(caller)):
                    yield callee, caller
                if not is_own:
                    pending += [e for e in callers[key_of(caller)] if key_of(e) not in seen]
                    seen.update(map(key_of, pending))

    def _on_thread_event(self, frame: FrameType, event: str, _argument: object) -> None:
        if event == "call":
            callee, caller = frame.f_code, (frame.f_back or frame).f_code
            self._in_threads[key_of(callee), key_of(caller)] = callee, caller


class CacheHits:
    """Notices the calls that `functools.lru_cache` answers, which run no Python code."""

    def __init__(self) -> None:
        self._counts: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
        original = functools.update_wrapper

        @functools.wraps(original)
        def update_wrapper(wrapper: Any, wrapped: Any, *args: Any, **kwargs: Any) -> Any:
            if type(wrapper).__name__ == "_lru_cache_wrapper" and type(wrapped) is FunctionType:
                with suppress(TypeError):  # The first releases of 3.8 allow no weak reference.
                    self._counts[wrapper] = 0
            return original(wrapper, wrapped, *args, **kwargs)

        functools.update_wrapper = update_wrapper

    def drain(self) -> Iterator[CodeType]:
        """Yield the functions whose cache was hit since the last time."""
        for reference in self._counts.keyrefs():
            if (cache := reference()) and (hits := cache.cache_info()[0]) != self._counts[cache]:
                self._counts[cache] = hits
                yield cache.__wrapped__.__code__
