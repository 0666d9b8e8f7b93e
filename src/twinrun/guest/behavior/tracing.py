"""Feedback from one program: the watched lines that ran, comparisons, and the types passed in."""

from __future__ import annotations

import contextlib
import itertools
from types import CodeType, FrameType
from typing import Any

from .arguments import Arguments
from .project import ProjectModules

# A line is known by one number: its file's place in the watch list times this, plus its own.
FILE_STRIDE = 1_000_000
_MOST_STEPS = 60_000


def feature(line: int, detail: object) -> int:
    """Return a number for an event at a line. Its lowest bit is left free for the search."""
    return line << 32 | (hash(detail) & 0x7FFFFFFF) << 1


def line_of(feature: int) -> int:
    return feature >> 32


class Stop(BaseException):
    """Ends a program that ran past its limits."""


def watched_lines(
    setup: dict[str, Any], project: ProjectModules
) -> dict[str, tuple[int, set[int]]]:
    """Return by file name the number that its lines count from, and its watched lines."""
    watch = setup["watch"]
    return {
        filename: (
            watch[path]["index"] * FILE_STRIDE,
            {line for first, last in watch[path]["spans"] for line in range(first, last + 1)},
        )
        for filename, path in project.paths.items()
        if path in watch
    }


class ProgramTracer:
    def __init__(self, setup: dict[str, Any], project: ProjectModules) -> None:
        self.arguments = Arguments(project)
        self._watched = watched_lines(setup, project)
        # Functions of which it is enough to know that they were called.
        self._entries = set(setup["entries"])
        self._comparisons: dict[int, list[CodeType]] = {}
        for line, pair in setup["comparisons"]:
            with contextlib.suppress(SyntaxError):
                self._comparisons.setdefault(line, []).append(compile(pair, "<pair>", "eval"))
        self.reset(compares=False)

    def reset(self, compares: bool) -> None:
        self.steps = 0
        self.lines: set[int] = set()
        self.features: set[int] = set()
        self.operands: dict[tuple[str, str], None] = {}
        # The last line or event of each call, since a feature is a step from one to the next.
        self._previous: dict[int, int | str] = {}
        self.arguments.started_generators.clear()
        self._unread = dict.fromkeys(self._comparisons, 3) if compares else {}

    def enter(self, frame: FrameType) -> bool:
        """Note that a call starts or resumes, and return whether to follow its lines."""
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise Stop
        code = frame.f_code
        if id(code) in self.arguments.functions:
            self.arguments.note(frame)
        watched = self._watched.get(code.co_filename)
        if watched is None or code.co_name == "<module>":
            return False
        offset, lines = watched
        if code.co_firstlineno in lines:
            self._previous[id(frame)] = 0
            return True
        if offset + code.co_firstlineno in self._entries:
            self.lines.add(offset + code.co_firstlineno)
            self.features.add(feature(offset + code.co_firstlineno, 0))
        return False

    def run_line(self, frame: FrameType) -> None:
        line = self._watched[frame.f_code.co_filename][0] + frame.f_lineno
        self.features.add(feature(line, self._previous.get(id(frame), 0)))
        self._previous[id(frame)] = line
        self.lines.add(line)
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise Stop
        if self._unread.get(line):
            self._note_operands(frame, line)

    def leave(self, frame: FrameType, event: str) -> None:
        """Note that a call ends, by a `return` or an `exception`."""
        code = frame.f_code
        start = self._watched[code.co_filename][0] + code.co_firstlineno
        self.features.add(feature(start, (self._previous.get(id(frame), 0), event)))
        self._previous[id(frame)] = event

    def _note_operands(self, frame: FrameType, line: int) -> None:
        self._unread[line] -= 1
        for index, pair in enumerate(self._comparisons[line]):
            with contextlib.suppress(Exception):
                left, right = eval(pair, frame.f_globals, frame.f_locals)
                if type(left) in (int, float) and type(right) in (int, float):
                    gap = max(-2, min(2, int(left - right)))
                    self.features.add(feature(line, (index, gap)))
                many = type(right) in (tuple, list, set, frozenset, dict)
                for other in itertools.islice(right, 6) if many else [right]:
                    if _is_small(left) and _is_small(other) and len(self.operands) < 24:
                        self.operands[repr(left), repr(other)] = None


def _is_small(value: Any) -> bool:
    if type(value) in (str, bytes):
        return len(value) < 80
    return type(value) in (int, float) and abs(value) < 1e18
