"""See which of some lines run, by this Python's cheapest means."""

from __future__ import annotations

import threading
from dis import findlinestarts
from sys import gettrace, settrace
from types import CodeType, FrameType
from typing import Any, Callable

from .calls import LINE_TOOL, monitoring, nested


class Lines:
    """The lines that run in code which holds a wanted line. Files go by their absolute paths.

    Before Python 3.12 the hook slows every call, so it is set only while a wanted line is awaited.
    """

    def __init__(self, wanted: dict[str, set[int]]) -> None:
        self._wanted = wanted
        self._watched: dict[tuple[str, int], set[int]] = {}
        self._awaited: dict[str, set[int]] = {path: set() for path in wanted}
        self._hook: Callable[..., Any] = self._on_call
        self.seen: dict[str, set[int]] = {path: set() for path in wanted}
        self.intact = self._is_on = True
        if monitoring:
            monitoring.use_tool_id(LINE_TOOL, "twinrun")
            monitoring.register_callback(LINE_TOOL, monitoring.events.LINE, self._on_line)
        elif gettrace() is None:
            threading.settrace(self._hook)

    def watch(self, module: CodeType, path: str) -> None:
        for code in nested(module) if path in self._wanted else ():
            starts = {line or 0 for _, line in findlinestarts(code)}
            last = max(starts, default=0)
            if any(code.co_firstlineno <= line <= last for line in self._wanted[path]):
                self._watched[code.co_filename, code.co_firstlineno] = self.seen[path]
                self._awaited[path] |= starts & self._wanted[path]
                self.switch(self._is_on)
                if monitoring:
                    monitoring.set_local_events(LINE_TOOL, code, monitoring.events.LINE)

    def switch(self, is_on: bool) -> None:
        """Take the one trace hook if it is needed and free, but never from another tool."""
        if monitoring:
            return
        self._is_on = is_on
        if is_on and any(not lines <= self.seen[path] for path, lines in self._awaited.items()):
            self.intact &= gettrace() in (None, self._hook)
            if gettrace() is None:
                settrace(self._hook)
        elif gettrace() is self._hook:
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
