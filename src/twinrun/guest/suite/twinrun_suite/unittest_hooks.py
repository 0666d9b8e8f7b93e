"""Steer and record unittest's text runner, on which Django's runner also stands."""

from __future__ import annotations

import re
import sys
import unittest
from os.path import abspath
from platform import python_version
from time import perf_counter
from traceback import format_exception_only
from typing import Any, Callable, Iterator

from .plan import Test
from .recorder import Recorder

_PLACE = re.compile(r'^\s*File "(.+?)", line (\d+), in (\S+)', re.MULTILINE)
# How unittest names a failure that belongs to no one test: "setUpClass (tests.test_a.Cases)".
_GROUP = re.compile(r"(setUp|tearDown)\w+ \((.+)\)")


def install(recorder: Recorder) -> None:
    original = unittest.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        # Only the outermost run is the suite's: a test may start a runner of its own.
        unittest.TextTestRunner.run = original  # type: ignore[method-assign]
        recorder.emit("configured", version=python_version(), file=None)
        listener = _Listener(recorder)
        make_result = runner._makeResult
        runner._makeResult = lambda: listener.listen_to(make_result())
        runner.failfast, runner.tb_locals = recorder.plan.stop_at_failure, False
        result = original(runner, listener.choose(suite))
        recorder.emit("finished")
        return result

    unittest.TextTestRunner.run = run  # type: ignore[method-assign, assignment]


class _Listener:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._plan = recorder.plan
        self._waiting: dict[str, Test] = {}
        self._running: Test | None = None
        self._began = 0.0
        self._skipped = False

    def choose(self, suite: Any) -> Any:
        cases = []
        for case in _flatten(suite):
            if type(case).__name__ == "_FailedTest":
                self._fail_to_load(case._testMethodName, str(case._exception))
            else:
                cases.append(case)
        tests = [self._describe(case) for case in cases]
        chosen = self._recorder.choose(tests)
        self._waiting = {tests[position].id: tests[position] for position in chosen}
        is_whole = chosen == list(range(suite.countTestCases()))
        return suite if is_whole else unittest.TestSuite(cases[position] for position in chosen)

    def listen_to(self, result: Any) -> Any:
        self._result = result
        for name, listener in (
            ("startTest", self._on_start),
            ("stopTest", self._on_stop),
            ("addError", self._on_failure),
            ("addFailure", self._on_failure),
            ("addSubTest", self._on_subtest),
            ("addSkip", self._on_skip),
            ("addExpectedFailure", self._on_skip),
            ("addUnexpectedSuccess", self._on_unexpected_success),
        ):
            setattr(result, name, _also(listener, getattr(result, name)))
        return result

    def _describe(self, case: Any) -> Test:
        if doctest := getattr(case, "_dt_test", None):
            return Test(case.id(), self._plan.relative(abspath(doctest.filename or "")), None)
        module = sys.modules.get(type(case).__module__)
        file = self._plan.relative(abspath(getattr(module, "__file__", None) or ""))
        code = getattr(getattr(type(case), case._testMethodName, None), "__code__", None)
        is_here = code and self._plan.relative(abspath(code.co_filename)) == file
        return Test(case.id(), file, code.co_firstlineno if code and is_here else None)

    def _on_start(self, case: Any) -> None:
        self._running = self._waiting.pop(case.id(), None) or self._describe(case)
        self._began, self._skipped = perf_counter(), False
        self._recorder.begin(self._running.id)

    def _on_stop(self, case: Any) -> None:
        if self._running:
            seconds = max(perf_counter() - self._began, 0.0)
            self._recorder.end(self._running.id, skipped=self._skipped, seconds=seconds)
        self._running = None

    def _on_skip(self, case: Any, _reason: object) -> None:
        if self._running:
            self._skipped |= not hasattr(case, "test_case")
        else:
            for test in self._stand_in_for(case):
                self._recorder.end(test.id, skipped=True, seconds=0.0)

    def _on_subtest(self, case: Any, _subtest: object, error: Any) -> None:
        if error:
            self._on_failure(case, error)

    def _on_unexpected_success(self, _case: Any) -> None:
        if test := self._running:
            message = "passed, but is marked as an expected failure"
            self._recorder.fail(test.id, "call", message, message, test.file, None)

    def _on_failure(self, case: Any, error: Any) -> None:
        detail = self._result._exc_info_to_string(error, case)
        message = "".join(format_exception_only(error[0], error[1])).strip()
        if self._running:
            callers = {place[3] for place in _PLACE.finditer(detail)}
            phase = "setup" if callers & {"setUp", "asyncSetUp", "_pre_setup"} else "call"
            self._fail(self._running, phase, message, detail)
        elif tests := self._stand_in_for(case):
            for test in tests:
                self._fail(test, "setup", message, detail)
                self._recorder.end(test.id, skipped=False, seconds=0.0)
        else:
            self._recorder.fail("", "session", f"{case}: {message}", detail, None, None)

    def _stand_in_for(self, case: Any) -> list[Test]:
        """Return the tests that will not start, since their class or module was not set up."""
        group = _GROUP.fullmatch(case.id())
        prefix = f"{group[2]}." if group and group[1] == "setUp" else None
        names = [n for n in self._waiting if n == case.id() or (prefix and n.startswith(prefix))]
        return [self._waiting.pop(name) for name in names]

    def _fail(self, test: Test, phase: str, message: str, detail: str) -> None:
        lines = [
            int(place[2])
            for place in _PLACE.finditer(detail)
            if self._plan.relative(abspath(place[1])) == test.file
        ]
        self._recorder.fail(
            test.id, phase, message, detail, test.file, lines[-1] if lines else None
        )

    def _fail_to_load(self, module: str, detail: str) -> None:
        places = [(self._plan.relative(abspath(p[1])), int(p[2])) for p in _PLACE.finditer(detail)]
        ending = module.replace(".", "/")
        own = [p for p in places if p[0].endswith((f"{ending}.py", f"{ending}/__init__.py"))]
        file, line = own[0] if own else (None, None)
        self._recorder.fail(module, "collect", detail.strip().splitlines()[-1], detail, file, line)


def _flatten(suite: Any) -> Iterator[Any]:
    for each in suite:
        if isinstance(each, unittest.BaseTestSuite):
            yield from _flatten(each)
        else:
            yield each


def _also(listener: Callable[..., object], method: Callable[..., object]) -> Callable[..., object]:
    def both(*arguments: object) -> object:
        listener(*arguments)
        return method(*arguments)

    return both
