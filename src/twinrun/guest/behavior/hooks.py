"""The two ways to have the interpreter feed a tracer. Either is off until it is switched on."""

from __future__ import annotations

import functools
import sys
from types import CodeType, FrameType
from typing import Any

from .tracing import ProgramTracer, Stop

# Not one of those that debuggers, profilers and coverage tools are given.
_TOOL = 4


class TraceHooks:
    """Hooks that use `sys.settrace`."""

    def __init__(self, tracer: ProgramTracer) -> None:
        self._tracer = tracer

    def switch(self, on: bool) -> bool:
        """Turn the hooks on or off, and return whether they were on."""
        was_on = sys.gettrace() is not None
        sys.settrace(self._on_call if on else None)
        return was_on

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        return self._on_event if self._tracer.enter(frame) else None

    def _on_event(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self._tracer.run_line(frame)
        else:
            self._tracer.leave(frame, event)
        return self._on_event


class MonitoringHooks:
    """Hooks that use `sys.monitoring`, which slows only the watched code."""

    def __init__(self, tracer: ProgramTracer, monitoring: Any) -> None:
        self._tracer, self._monitoring = tracer, monitoring
        self._is_on = False
        # Each is kept alive, so that its id stays its own.
        self._followed: dict[int, CodeType] = {}
        events = monitoring.events
        self._local_events = events.LINE | events.JUMP | events.PY_RETURN | events.PY_YIELD
        monitoring.use_tool_id(_TOOL, "twinrun")
        for event, callback in (
            (events.PY_START, self._on_start),
            (events.PY_RESUME, self._on_start),
            (events.PY_THROW, self._on_start),
            (events.LINE, self._on_line),
            (events.JUMP, self._on_jump),
            (events.PY_RETURN, functools.partial(self._on_leave, "return")),
            (events.PY_YIELD, functools.partial(self._on_leave, "return")),
            (events.RAISE, functools.partial(self._on_leave, "exception")),
        ):
            monitoring.register_callback(_TOOL, event, callback)
        # Set once, since each change makes the interpreter prepare all code anew.
        everywhere = events.PY_START | events.PY_RESUME | events.PY_THROW | events.RAISE
        monitoring.set_events(_TOOL, everywhere)

    def switch(self, on: bool) -> bool:
        """Turn the hooks on or off, and return whether they were on."""
        was_on, self._is_on = self._is_on, on
        return was_on

    def _on_start(self, code: CodeType, *_: object) -> None:
        try:
            if self._is_on and self._tracer.enter(sys._getframe(1)):
                self._follow(code)
        except Stop:
            # As a trace function that raises is dropped, so that the program can clean up.
            self._is_on = False
            raise

    def _follow(self, code: CodeType) -> None:
        if id(code) not in self._followed:
            self._followed[id(code)] = code
            self._monitoring.set_local_events(_TOOL, code, self._local_events)

    def _on_line(self, code: CodeType, line: int) -> None:
        self._run_line(sys._getframe(1))

    def _on_jump(self, code: CodeType, source: int, target: int) -> Any:
        """Count a loop within one line, which runs that line again with no event of its own."""
        lines = _lines_by_offset(code)
        if target > source or lines.get(source) is None or lines[source] != lines.get(target):
            return self._monitoring.DISABLE
        self._run_line(sys._getframe(1))
        return None

    def _run_line(self, frame: FrameType) -> None:
        try:
            if self._is_on:
                self._tracer.run_line(frame)
        except Stop:
            self._is_on = False
            raise

    def _on_leave(self, event: str, code: CodeType, *_: object) -> None:
        if self._is_on and id(code) in self._followed:
            self._tracer.leave(sys._getframe(1), event)


def hooks_for(tracer: ProgramTracer) -> TraceHooks | MonitoringHooks:
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(_TOOL) is None:
        return MonitoringHooks(tracer, monitoring)
    return TraceHooks(tracer)


@functools.lru_cache(maxsize=1000)
def _lines_by_offset(code: Any) -> dict[int, int | None]:
    return {offset: line for start, end, line in code.co_lines() for offset in range(start, end, 2)}
