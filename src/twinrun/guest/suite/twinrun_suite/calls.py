"""Which of the project's functions and lines run, by the cheapest means that this Python has."""

from __future__ import annotations

import sys
import threading
from dis import findlinestarts
from sys import getprofile, gettrace, settrace
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

# The two ids that Python reserves for no debugger, coverage tool, profiler or optimizer.
_CALL_TOOL, _LINE_TOOL = 3, 4

# Absent before Python 3.12.
monitoring: Any = getattr(sys, "monitoring", None)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


class MonitoredCalls:
    """Only the project's code is instrumented, and each function only until its first call."""

    intact = True

    def __init__(self) -> None:
        self._called: list[CodeType] = []
        self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
        self._arm = monitoring.set_local_events
        monitoring.use_tool_id(_CALL_TOOL, "twinrun")
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(_CALL_TOOL, event, self._on_call)

    def watch(self, module: CodeType) -> None:
        for code in nested(module):
            self._arm(_CALL_TOOL, code, self._events)

    def drain(self) -> list[CodeType]:
        # One by one, since another thread may be adding to them.
        called = [self._called.pop() for _ in range(len(self._called))]
        for code in called:
            self._arm(_CALL_TOOL, code, self._events)
        return called

    def stop(self) -> None:
        """What is still armed costs one call each."""

    def _on_call(self, code: CodeType, _offset: int) -> None:
        # Returning DISABLE would take `restart_events`, which also restarts every other tool's.
        self._arm(_CALL_TOOL, code, 0)
        self._called.append(code)


class ProfiledCalls:
    """cProfile's hook is written in C, and leaves the trace hook to coverage.py and debuggers."""

    def __init__(self) -> None:
        from _lsprof import Profiler

        class Restorable(Profiler):
            """pytest-benchmark sets the hook aside, and puts it back as if it were a function."""

            was_set_aside = False

            def __call__(self, *_: object) -> None:
                self.was_set_aside = True
                self.enable(subcalls=False, builtins=False)

        self._profiler: Any = Restorable(subcalls=False, builtins=False)
        self._in_threads: dict[tuple[str, int], CodeType] = {}
        self._resume()
        threading.setprofile(self._on_thread_event)

    @property
    def intact(self) -> bool:
        """Whether every call since the last `drain` was seen."""
        return not self._profiler.was_set_aside and self._is_installed

    @property
    def _is_installed(self) -> bool:
        return getprofile() is self._profiler

    def watch(self, module: CodeType) -> None:
        """Every call is seen."""

    def drain(self) -> list[CodeType]:
        self._pause()
        called: list[Any] = [entry.code for entry in self._profiler.getstats()]
        self._profiler.clear()
        self._profiler.was_set_aside = False
        while self._in_threads:
            called.append(self._in_threads.popitem()[1])
        self._resume()
        return called

    def stop(self) -> None:
        self._pause()
        threading.setprofile(None)

    def _pause(self) -> None:
        if self._is_installed:
            self._profiler.disable()

    def _resume(self) -> None:
        if getprofile() is None:
            self._profiler.enable(subcalls=False, builtins=False)

    def _on_thread_event(self, frame: FrameType, event: str, _argument: object) -> None:
        if event == "call":
            code = frame.f_code
            self._in_threads[code.co_filename, code.co_firstlineno] = code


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
        """There is one trace hook. Take it back if it is free, but never from another tool."""
        if monitoring:
            return
        if gettrace() is None:
            settrace(self._hook)
        elif gettrace() is not self._hook:
            self.intact = False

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
