"""See which of the project's functions and lines run, by this Python's cheapest means."""

from __future__ import annotations

import functools
import re
import sys
import threading
import weakref
from collections import defaultdict
from contextlib import suppress
from dis import findlinestarts
from sys import getprofile, gettrace, settrace
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable, Iterator, Tuple

# The two ids that Python reserves for no debugger, coverage tool, profiler or optimizer.
_CALL_TOOL, _LINE_TOOL = 3, 4
# In each test, the callers of this many calls of a function are noted.
_CALLS_FOLLOWED = 3
_RUNNER = re.compile(r"[/\\](_pytest|pluggy|twinrun_suite)[/\\]|unittest[/\\](case|suite)")

# A function, and one under which it ran.
Pair = Tuple[CodeType, CodeType]

# Absent before Python 3.12.
monitoring: Any = getattr(sys, "monitoring", None)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def is_wrapper(code: CodeType) -> bool:
    """Tell whether a function has the form of a cache around another: a closure or a descriptor."""
    return code.co_name == "__get__" or bool(set(code.co_freevars) - {"__class__"})


def is_runner(code: CodeType) -> bool:
    """Tell whether a frame is the test runner's, above which no caller matters."""
    return _RUNNER.search(code.co_filename) is not None


def first_caller(is_wanted: Callable[[str], bool]) -> str:
    """Return the file of the nearest caller of an audited function whose file is wanted."""
    frame: FrameType | None = sys._getframe()
    while frame and "twinrun_suite" in frame.f_code.co_filename:
        frame = frame.f_back
    while frame and not is_wanted(frame.f_code.co_filename):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else "<none>"


class MonitoredCalls:
    """Only watched code is instrumented, and each function only for its first few calls."""

    intact = True

    def __init__(self, is_own: Callable[[CodeType], bool]) -> None:
        self._is_own = is_own
        # By id, since a code object is slow to hash and equals its copy in another file.
        self._called: dict[int, CodeType] = {}
        self._counts: dict[int, int] = {}
        self._pairs: list[Pair] = []
        self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
        self._arm = monitoring.set_local_events
        monitoring.use_tool_id(_CALL_TOOL, "twinrun")
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(_CALL_TOOL, event, self._on_call)

    def watch(self, code: CodeType) -> None:
        self._arm(_CALL_TOOL, code, self._events)

    def drain(self) -> tuple[list[CodeType], list[Pair]]:
        """Return the code that ran since the last time, and each callee with its callers."""
        called, pairs = self._called, self._pairs
        self._called, self._counts, self._pairs = {}, {}, []
        # Copied, since another thread may still be adding to them.
        codes = list(called.values())
        for code in codes:
            self._arm(_CALL_TOOL, code, self._events)
        return codes, pairs[:]

    def pause(self) -> None:
        """Do nothing, since what is still armed costs only a few calls each."""

    stop = pause

    def _on_call(self, code: CodeType, _offset: int) -> None:
        key = id(code)
        self._called[key] = code
        count = self._counts[key] = self._counts.get(key, 0) + 1
        if count >= _CALLS_FOLLOWED:
            # Returning DISABLE would take `restart_events`, which also restarts every other tool's.
            self._arm(_CALL_TOOL, code, 0)
        frame = sys._getframe(1).f_back
        if frame and not self._is_own(frame.f_code) and is_wrapper(frame.f_code):
            self._pairs.append((code, frame.f_code))
        while frame and not self._is_own(frame.f_code):
            frame = None if is_runner(frame.f_code) else frame.f_back
        if frame:
            self._pairs.append((code, frame.f_code))


class ProfiledCalls:
    """cProfile's hook is written in C, and leaves the trace hook to coverage.py and debuggers."""

    def __init__(self, is_own: Callable[[CodeType], bool]) -> None:
        from _lsprof import Profiler

        class Restorable(Profiler):
            """pytest-benchmark sets the hook aside, and puts it back as if it were a function."""

            was_set_aside = False

            def __call__(self, *_: object) -> None:
                self.was_set_aside = True
                self.enable(subcalls=True, builtins=False)

        self._is_own = is_own
        self._profiler: Any = Restorable(subcalls=True, builtins=False)
        self._in_threads: dict[tuple[int, int], Pair] = {}
        self._resume()
        threading.setprofile(self._on_thread_event)

    @property
    def intact(self) -> bool:
        """Whether every call since the last `drain` was seen."""
        return not self._profiler.was_set_aside and self._is_installed

    @property
    def _is_installed(self) -> bool:
        return getprofile() is self._profiler

    def watch(self, code: CodeType) -> None:
        """Do nothing, since every call is seen."""

    def drain(self) -> tuple[list[CodeType], list[Pair]]:
        """Return the code that ran since the last time, and each callee with its callers."""
        self.pause()
        entries = self._profiler.getstats()
        self._profiler.clear()
        self._profiler.was_set_aside = False
        called = [entry.code for entry in entries]
        direct = [(call.code, entry.code) for entry in entries for call in entry.calls or ()]
        while self._in_threads:
            direct.append(self._in_threads.popitem()[1])
            called.append(direct[-1][0])
        pairs = list(self._past_libraries(direct))
        self._resume()
        return called, pairs

    def stop(self) -> None:
        self.pause()
        threading.setprofile(None)

    def _past_libraries(self, direct: list[Pair]) -> Iterator[Pair]:
        """Pair the project's functions with the nearest of its own that may have called them."""
        callers: dict[int, list[CodeType]] = defaultdict(list)
        for callee, caller in direct:
            callers[id(callee)].append(caller)
        for callee, first in direct:
            if not self._is_own(callee):
                continue
            pending, seen = [first], {id(first)}
            while pending:
                caller = pending.pop()
                is_own = self._is_own(caller)
                if is_own or (caller is first and is_wrapper(caller)):
                    yield callee, caller
                if not is_own and not is_runner(caller):
                    pending += [each for each in callers[id(caller)] if id(each) not in seen]
                    seen.update(map(id, pending))

    def pause(self) -> None:
        """See no call until the next `drain`."""
        if self._is_installed:
            self._profiler.disable()

    def _resume(self) -> None:
        if getprofile() is None:
            self._profiler.enable(subcalls=True, builtins=False)

    def _on_thread_event(self, frame: FrameType, event: str, _argument: object) -> None:
        if event == "call":
            callee, caller = frame.f_code, (frame.f_back or frame).f_code
            self._in_threads[id(callee), id(caller)] = callee, caller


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


class Lines:
    """The lines that run in code which holds a wanted line. Files go by their absolute paths."""

    def __init__(self, wanted: dict[str, set[int]]) -> None:
        self._wanted = wanted
        self._watched: dict[tuple[str, int], set[int]] = {}
        self._hook: Callable[..., Any] = self._on_call
        self.seen: dict[str, set[int]] = {path: set() for path in wanted}
        self.intact = True
        if monitoring:
            monitoring.use_tool_id(_LINE_TOOL, "twinrun")
            monitoring.register_callback(_LINE_TOOL, monitoring.events.LINE, self._on_line)
        elif gettrace() is None:
            threading.settrace(self._hook)
        self.renew()

    def watch(self, module: CodeType, path: str) -> None:
        for code in nested(module) if path in self._wanted else ():
            last = max((line or 0 for _, line in findlinestarts(code)), default=0)
            if any(code.co_firstlineno <= line <= last for line in self._wanted[path]):
                self._watched[code.co_filename, code.co_firstlineno] = self.seen[path]
                if monitoring:
                    monitoring.set_local_events(_LINE_TOOL, code, monitoring.events.LINE)

    def renew(self) -> None:
        """Take the one trace hook back if it is free, but never from another tool."""
        if monitoring:
            return
        if gettrace() is None:
            settrace(self._hook)
        elif gettrace() is not self._hook:
            self.intact = False

    def pause(self) -> None:
        if not monitoring and gettrace() is self._hook:
            settrace(None)

    def _on_line(self, code: CodeType, line: int) -> object:
        self._watched[code.co_filename, code.co_firstlineno].add(line)
        return monitoring.DISABLE

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        code = frame.f_code
        seen = self._watched.get((code.co_filename, code.co_firstlineno))
        if seen is None:
            return None

        def on_event(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line":
                seen.add(frame.f_lineno)
            return on_event

        return on_event
