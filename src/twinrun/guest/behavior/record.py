"""Run the project's tests, and write down their calls of public functions as programs.

The outermost call that can be written as source is recorded, and any call of a watched function
within it.
"""

from __future__ import annotations

import collections
import contextlib
import importlib.util
import inspect
import json
import os
import random
import resource
import signal
import sys
import unittest
from types import FrameType
from typing import Any, Iterator, NamedTuple

from .arguments import RESUMABLE
from .catalog import methods, unwrapped
from .project import ProjectModules
from .tracing import watched_lines
from .value_source import RecordedCall, SourceWriter

_SECONDS_PER_TEST = 3
_CALLS_PER_TEST = 150
_STEPS_PER_TEST = 40_000
# macOS counts it in bytes, and Linux in kilobytes.
_MOST_MEMORY = 500_000 * (1024 if sys.platform == "darwin" else 1)
_CASES_PER_TEST = 40
_OPERATORS = {
    "__call__": "{0}({rest})",
    "__getitem__": "{0}[{rest}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__contains__": "{1} in {0}",
    "__format__": "format({0}, {1})",
    "__eq__": "{0} == {1}",
    "__lt__": "{0} < {1}",
    "__le__": "{0} <= {1}",
    "__gt__": "{0} > {1}",
    "__ge__": "{0} >= {1}",
    "__add__": "{0} + {1}",
    "__sub__": "{0} - {1}",
    "__mul__": "{0} * {1}",
    "__truediv__": "{0} / {1}",
    "__or__": "{0} | {1}",
    "__and__": "{0} & {1}",
}


class PublicFunction(NamedTuple):
    name: str
    kind: str
    # What a caller names: the function, or the class of a static method.
    owner: Any
    function: Any


class CallRecorder:
    """The tracer that records calls, which is also the pytest plugin."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self._setup = setup
        self._project = ProjectModules(setup)
        self._watched = watched_lines(setup, self._project)
        self._writer = SourceWriter(self._project)
        self._entries: dict[int, PublicFunction] = {}
        self._answer = open(setup["answer"], "w", encoding="utf-8")  # noqa: SIM115
        self._kept: collections.Counter[Any] = collections.Counter()
        self._lines: list[set[int]] = []
        self._numbers = self._calls = self._steps = self._deadline = 0
        self._test = ""
        self._directory = os.getcwd()
        self._wanted_tests = set(setup["only"]["tests"] if setup["only"] else ())

    def find_entries(self) -> None:
        for _, name, value in self._project.exports():
            found = [PublicFunction(name, "function", value, value)]
            if isinstance(value, type):
                found = [
                    PublicFunction(n, kind, value, f)
                    for n, kind, f in methods(value, self._project)
                ]
            for entry in found:
                function = unwrapped(entry.function)
                if inspect.isfunction(function) and (
                    entry.name in (*_OPERATORS, "__init__") or entry.name[0] != "_"
                ):
                    self._entries.setdefault(
                        id(function.__code__), entry._replace(function=function)
                    )

    def start(self, test: str) -> bool:
        """Start recording a test, and return whether there is room for it."""
        sys.settrace(None)
        # One call more or less among the seeds would send the whole search another way.
        random.seed(test)
        self._test, self._calls, self._lines = test, 0, []
        self._steps += 500
        self._deadline = self._steps + _STEPS_PER_TEST
        signal.signal(signal.SIGALRM, _give_up)
        signal.alarm(_SECONDS_PER_TEST)
        sys.settrace(self._on_call)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        # Work in C takes no steps, so time and memory have bounds of their own.
        is_light = usage.ru_utime < self._setup["seconds"] and usage.ru_maxrss < _MOST_MEMORY
        return bool(is_light and self._steps < self._setup["steps"])

    def pytest_collection_finish(self, session: Any) -> None:
        self.find_entries()
        cases = collections.defaultdict(list)
        for item in filter(self._is_wanted, session.items):
            cases[item.nodeid.partition("[")[0]].append(item)
        order = {path: place for place, path in enumerate(self._setup["test_files"])}
        groups = sorted(cases.items(), key=lambda g: order.get(g[0].partition("::")[0], len(order)))
        session.items[:] = [
            item for _, items in groups for item in items[:: len(items) // _CASES_PER_TEST + 1]
        ]
        self._session = session

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not self.start(nodeid):
            self._session.shouldstop = "enough was recorded"

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.when == "call":
            sys.settrace(None)
            signal.alarm(0)

    def _is_wanted(self, item: Any) -> bool:
        only = self._setup["only"]
        if only is None or item.nodeid in self._wanted_tests:
            return True
        file = getattr(item, "path", None) or item.fspath
        return os.path.relpath(file, self._directory) in only["files"]

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        self._steps += 1
        if self._steps > self._deadline:
            _give_up()
        code = frame.f_code
        watched = self._watched.get(code.co_filename)
        offset = watched[0] if watched and code.co_firstlineno in watched[1] else None
        entry = self._entries.get(id(code))
        call = None
        if entry and self._calls < _CALLS_PER_TEST and (offset is not None or not self._lines):
            self._calls += 1
            try:
                call = self._record_call(entry, frame)
            except unittest.SkipTest:
                # The alarm rings only once, and nothing else would bound the rest of the test.
                raise
            except Exception:
                call = None
        if call is None and (offset is None or not self._lines):
            return None
        frame.f_trace_lines = offset is not None
        if call:
            self._lines.append(set())

        def on_event(frame: FrameType, event: str, result: Any) -> Any:
            nonlocal call
            if event == "line" and self._lines:
                self._steps += 1
                self._lines[-1].add((offset or 0) + frame.f_lineno)
            elif event == "return" and call and entry and self._lines:
                self._finish(entry, call, frame, result)
                call = None
            return on_event

        return on_event

    def _record_call(self, entry: PublicFunction, frame: FrameType) -> RecordedCall | None:
        if frame.f_trace is not None:  # A generator that resumes.
            return None
        self._numbers += 1
        call, writer = RecordedCall(self._numbers), self._writer
        parameters = list(inspect.signature(entry.function).parameters.values())
        values = frame.f_locals
        bound = entry.kind in ("instance", "class")
        receiver = values[parameters.pop(0).name] if bound else entry.owner
        arguments = [
            prefix + writer.source_of(value, call) for prefix, value in _given(parameters, values)
        ]
        rest = ", ".join(arguments)
        if entry.name == "__init__":
            if unwrapped(type(receiver).__init__) is not entry.function:
                return None
            call.text = f"{writer.named(type(receiver), call)}({rest})"
            return call
        subject = writer.source_of(receiver, call)
        if entry.kind == "function":
            call.text = f"{subject}({rest})"
        else:
            form = _OPERATORS.get(entry.name, "{0}." + entry.name + "({rest})")
            call.text = form.format(subject, *arguments, rest=rest)
        maker = writer.maker(receiver)
        if maker and not self._lines and entry.kind == "instance":
            maker.remember(call)
        return call

    def _finish(
        self, entry: PublicFunction, call: RecordedCall, frame: FrameType, result: Any
    ) -> None:
        lines = self._lines.pop()
        if self._lines:
            self._lines[-1] |= lines
        if entry.name == "__init__":
            self._writer.note(frame.f_locals.get(frame.f_code.co_varnames[0]), call)
        elif not frame.f_code.co_flags & RESUMABLE:
            self._writer.note(result, call)
        # A few calls for each path through the watched lines, and for each use of keywords.
        route = (id(entry), frozenset(lines), call.text.count("="))
        if self._kept[route] < (4 if lines else 2) and self._kept[id(entry)] < 300:
            program = call.program()
            if program and not self._kept[tuple(program)]:
                self._kept.update([route, id(entry), tuple(program)])
                print(json.dumps([self._test, program]), file=self._answer, flush=True)


def _given(parameters: list[Any], values: Any) -> Iterator[tuple[str, Any]]:
    spread = any(p.kind is p.VAR_POSITIONAL and values[p.name] for p in parameters)
    for parameter in parameters:
        value = values[parameter.name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from (("", item) for item in value)
        elif parameter.kind is parameter.VAR_KEYWORD:
            yield from ((f"{name}=", item) for name, item in value.items())
        elif parameter.kind is parameter.POSITIONAL_ONLY or (
            parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            and (spread or parameter.default is parameter.empty)
        ):
            yield "", value
        elif value is not parameter.default:
            yield f"{parameter.name}=", value


def _give_up(*_: object) -> None:
    raise unittest.SkipTest("too long to record")


def main(setup: dict[str, Any]) -> None:
    recorder = CallRecorder(setup)
    random.seed(0)
    sys.path.insert(0, os.getcwd())
    if importlib.util.find_spec("pytest"):
        options = ["-q", "--tb=no", "--assert=plain", "--continue-on-collection-errors"]
        for plugin, switch in (("pytest_cov", "--no-cov"), ("xdist", "-n0")):
            options += [switch] if importlib.util.find_spec(plugin) else []
        for plugin in ("randomly", "random_order"):
            options += ["-p", f"no:{plugin}"]
        options += [f"--ignore={path}" for path in setup["other_files"]]
        arguments = [*setup["pytest_args"], *options, "--maxfail=0"]
        importlib.import_module("pytest").main(arguments, plugins=[recorder])
    else:
        _run_unittest(recorder, setup["test_files"])
    os._exit(0)


def _run_unittest(recorder: CallRecorder, paths: list[str]) -> None:
    class Result(unittest.TestResult):
        def startTest(self, test: unittest.TestCase) -> None:
            self.shouldStop = not recorder.start(test.id())

    suite = unittest.TestSuite()
    for path in paths:
        with contextlib.suppress(Exception):
            suite.addTest(unittest.defaultTestLoader.loadTestsFromName(path[:-3].replace("/", ".")))
    recorder.find_entries()
    suite.run(Result())
