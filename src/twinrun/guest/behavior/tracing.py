"""Feedback from one program: the watched lines that ran, comparisons, and the types passed in."""

from __future__ import annotations

import contextlib
import gc
import inspect
import itertools
from types import CodeType, FrameType, FunctionType
from typing import Any, Iterator

from .project import Project
from .shapes import fits, shape_of

PROGRAM = "<program>"
# A line is known by one number: its file's place in the watch list times this, plus its own.
FILE_STRIDE = 1_000_000
_MOST_STEPS = 60_000
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_ANY_ARGUMENTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Stop(BaseException):
    """Ends a program that ran past its allowance."""


def watched_lines(setup: dict[str, Any], project: Project) -> dict[str, tuple[int, set[int]]]:
    """By file name: the number that its lines are counted from, and the watched ones."""
    watch = setup["watch"]
    return {
        filename: (
            watch[path]["index"] * FILE_STRIDE,
            {line for first, last in watch[path]["spans"] for line in range(first, last + 1)},
        )
        for filename, path in project.paths.items()
        if path in watch
    }


class Tracer:
    def __init__(self, setup: dict[str, Any], project: Project) -> None:
        self._project = project
        self.watched = watched_lines(setup, project)
        # Functions of which it is enough to know that they were called.
        self._entries = set(setup["entries"])
        self._comparisons: dict[int, list[CodeType]] = {}
        for line, pair in setup["comparisons"]:
            with contextlib.suppress(SyntaxError):
                self._comparisons.setdefault(line, []).append(compile(pair, "<pair>", "eval"))
        self._functions = {
            id(thing.__code__): thing
            for thing in (gc.get_objects() if setup["notes_arguments"] else ())
            if type(thing) is FunctionType and project.owns(thing)
        }
        self._parameters: dict[int, dict[str, tuple[Any, list[Any]]]] = {}
        self.reset(compares=False)

    def reset(self, compares: bool) -> None:
        self.steps = 0
        self.lines: set[int] = set()
        self.features: set[int] = set()
        self.operands: dict[tuple[str, str], None] = {}
        self.arguments: set[tuple[str, str, bool | None]] = set()
        self._entered: set[FrameType] = set()
        self._unread = dict.fromkeys(self._comparisons, 3) if compares else {}

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise Stop
        code = frame.f_code
        if id(code) in self._functions and self._is_entered_from_outside(frame):
            with contextlib.suppress(Exception):
                self._note_arguments(frame)
        watched = self.watched.get(code.co_filename)
        if watched is None or code.co_name == "<module>":
            return None
        offset, previous = watched[0], 0
        if code.co_firstlineno not in watched[1]:
            if offset + code.co_firstlineno in self._entries:
                self.lines.add(offset + code.co_firstlineno)
                self.features.add(offset + code.co_firstlineno)
            return None

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal previous
            line = offset + frame.f_lineno if event == "line" else -len(event)
            self.features.add(hash((previous, line)))
            previous = line
            if line > 0:
                self.lines.add(line)
                self.steps += 1
                if self.steps > _MOST_STEPS:
                    raise Stop
                if self._unread.get(line):
                    self._note_operands(frame, line)
            return on_line

        return on_line

    def _is_entered_from_outside(self, frame: FrameType) -> bool:
        """Directly, or through wrappers that pass on whatever they get."""
        caller = frame.f_back
        while caller and caller.f_code.co_filename != PROGRAM:
            code = caller.f_code
            is_wrapper = code.co_flags & _ANY_ARGUMENTS == _ANY_ARGUMENTS
            if code.co_filename in self._project.paths and not is_wrapper:
                return False
            caller = caller.f_back
        # A generator is entered again for each item, with its arguments no longer as given.
        is_first = frame not in self._entered
        if frame.f_code.co_flags & RESUMABLE:
            self._entered.add(frame)
        return is_first

    def _note_operands(self, frame: FrameType, line: int) -> None:
        self._unread[line] -= 1
        for index, pair in enumerate(self._comparisons[line]):
            with contextlib.suppress(Exception):
                left, right = eval(pair, frame.f_globals, frame.f_locals)
                if type(left) in (int, float) and type(right) in (int, float):
                    self.features.add(hash((line, index, max(-2, min(2, int(left - right))))))
                many = type(right) in (tuple, list, set, frozenset, dict)
                for other in itertools.islice(right, 6) if many else [right]:
                    if _is_small(left) and _is_small(other) and len(self.operands) < 24:
                        self.operands[repr(left), repr(other)] = None

    def _note_arguments(self, frame: FrameType) -> None:
        function = self._functions[id(frame.f_code)]
        if id(function) not in self._parameters:
            namespace = self._project.namespace(function.__globals__)
            parameters = inspect.signature(function, follow_wrapped=False).parameters
            self._parameters[id(function)] = {
                name: (parameter, shape_of(parameter.annotation, namespace))
                for name, parameter in parameters.items()
                if name not in ("self", "cls")
            }
        values = frame.f_locals
        for name, (parameter, shape) in self._parameters[id(function)].items():
            given = [(name, values[name])]
            if parameter.kind is parameter.VAR_KEYWORD:
                given = [(f"**{key}", value) for key, value in values[name].items()]
            elif parameter.kind is parameter.VAR_POSITIONAL:
                given = [(name, value) for value in values[name][:8]]
            for label, value in given:
                if value is not parameter.default:
                    verdict = fits(value, shape)
                    for place, kind in _types(f"{function.__qualname__}:{label}", value):
                        self.arguments.add((place, kind, verdict))


def _types(place: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    kind = next(base for base in type(value).__mro__ if base.__module__ != "__main__")
    yield place, kind.__name__
    if depth < 2 and kind in (list, tuple, set, frozenset, dict):
        for item in itertools.islice(value.values() if kind is dict else value, 12):
            yield from _types(place + "[]", item, depth + 1)
        if kind is dict:
            yield from {(place + "{}", type(key).__name__) for key in itertools.islice(value, 12)}


def _is_small(value: Any) -> bool:
    if type(value) in (str, bytes):
        return len(value) < 80
    return type(value) in (int, float) and abs(value) < 1e18
