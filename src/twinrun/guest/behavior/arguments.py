"""The types that a program passes to the project's functions, and whether they fit."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import itertools
from types import FrameType, FunctionType
from typing import Any, Iterator

from .project import ProjectModules
from .shapes import fits, shape_of

PROGRAM = "<program>"
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Without an annotation, a default of such a type shows what a parameter takes.
_SCALARS = (bool, int, float, str, bytes)
# A method that is called through its class can be given these for `self`, though none is its own.
_NO_RECEIVERS = (*_SCALARS, list, tuple, set, dict, type(None))
_CACHE = type(functools.lru_cache(len))
_ANY_ARGUMENTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Arguments:
    def __init__(self, project: ProjectModules) -> None:
        self._project = project
        # Both by the id of a function's code.
        self.functions: dict[int, FunctionType] = {}
        self._parameters: dict[int, dict[str, tuple[inspect.Parameter, list[Any]]]] = {}
        # Where a value went, its type, and whether it fits the annotation.
        self.passed: set[tuple[str, str, bool | None]] = set()
        self.started_generators: set[FrameType] = set()
        self._caches: list[Any] = []

    def find_functions(self, *, with_arguments: bool) -> None:
        """Find the project's functions and caches that were made since the last `gc.freeze()`."""
        for thing in gc.get_objects():
            if with_arguments and type(thing) is FunctionType and self._project.owns(thing):
                self.functions[id(thing.__code__)] = thing
            elif type(thing) is _CACHE and self._project.owns(thing) and not thing.cache_info()[3]:
                self._caches.append(thing)

    def clear_caches(self) -> None:
        """Empty the caches that no import filled. A hit would hide a call's lines and types."""
        for cache in self._caches:
            cache.cache_clear()

    def called(self) -> list[int]:
        return list(self._parameters)

    def read_signatures(self, called: list[int]) -> None:
        """Read the signatures of the functions that a fork called, so that later forks need not."""
        for key in called:
            with contextlib.suppress(Exception):
                self._parameters_of(key)

    def note(self, frame: FrameType) -> None:
        """Note the arguments of a call of one of `functions`, if the program made it."""
        if self._is_from_the_program(frame) and not self._resumes(frame):
            with contextlib.suppress(Exception):
                self._note_values(frame)

    def _is_from_the_program(self, frame: FrameType) -> bool:
        """Return whether the program made a call, directly or through forwarding wrappers."""
        caller = frame.f_back
        while caller:
            code = caller.f_code
            if code.co_filename == PROGRAM:
                break
            is_wrapper = code.co_flags & _ANY_ARGUMENTS == _ANY_ARGUMENTS
            if code.co_filename in self._project.paths and not is_wrapper:
                return False
            caller = caller.f_back
        return True

    def _resumes(self, frame: FrameType) -> bool:
        """Return whether a generator is entered again, when its arguments may have changed."""
        is_started = frame in self.started_generators
        if frame.f_code.co_flags & RESUMABLE:
            self.started_generators.add(frame)
        return is_started

    def _note_values(self, frame: FrameType) -> None:
        key, values = id(frame.f_code), frame.f_locals
        function = self.functions[key].__qualname__
        if type(values.get("self", self)) in _NO_RECEIVERS:
            self.passed.add((f"{function}:self", type(values["self"]).__name__, False))
        for name, (parameter, shape) in self._parameters_of(key).items():
            if values[name] is parameter.default:
                continue
            given = [(name, values[name])]
            if parameter.kind is parameter.VAR_KEYWORD:
                given = [(f"**{keyword}", value) for keyword, value in values[name].items()]
            elif parameter.kind is parameter.VAR_POSITIONAL:
                given = [(name, value) for value in values[name][:8]]
            for label, value in given:
                verdict = fits(value, shape)
                if (
                    verdict is None
                    and type(value) is type(parameter.default)
                    and type(value) in _SCALARS
                ):
                    verdict = True
                for place, kind in _types(f"{function}:{label}", value):
                    self.passed.add((place, kind, verdict))

    def _parameters_of(self, key: int) -> dict[str, tuple[inspect.Parameter, list[Any]]]:
        if key not in self._parameters:
            function = self.functions[key]
            namespace = self._project.namespace(function.__globals__)
            parameters = inspect.signature(function, follow_wrapped=False).parameters
            self._parameters[key] = {
                name: (parameter, shape_of(parameter.annotation, namespace))
                for name, parameter in parameters.items()
                if name not in ("self", "cls")
            }
        return self._parameters[key]


def _types(place: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    kind = next(base for base in type(value).__mro__ if base.__module__ != "__main__")
    yield place, kind.__name__
    if depth < 2 and kind in (list, tuple, set, frozenset, dict):
        for item in itertools.islice(value.values() if kind is dict else value, 12):
            yield from _types(place + "[]", item, depth + 1)
        if kind is dict:
            yield from {(place + "{}", type(key).__name__) for key in itertools.islice(value, 12)}
