"""Run scripts or tests, each in a process of its own, and say how each one ended.

Usage: run_scripts.py REQUEST. The answers go into the request's folder, one file for each.
"""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import json
import os
import runpy
import signal
import sys
import threading
import traceback
import types
from typing import Any

_open, _dump, _exit = open, json.dump, os._exit


def describe(error: BaseException) -> dict[str, Any]:
    try:
        message = str(error)
    except Exception:
        message = ""
    causes: list[BaseException] = [error]
    while len(causes) < 10 and (cause := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(cause)
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "causes": [
            [type(each).__name__, getattr(each, "errno", None) or 0]
            for each in causes
            if isinstance(getattr(each, "errno", None) or 0, int)
        ],
        "message": message[:2000],
        "frames": [[frame.filename, frame.lineno or 0, frame.name] for frame in frames[-200:]],
    }


def run_script(path: str) -> dict[str, Any]:
    sys.argv = [path]
    try:
        with _open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        return {"obstacle": f"it does not parse: {error}"}
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as error:
        return {"error": describe(error)} if error.code else {}
    except BaseException as error:
        return {"error": describe(error)}
    return {}


class LineWatch:
    """Notices whether any of some lines of a file runs, or whether a data file is opened."""

    def __init__(self, ending: str, lines: list[int]) -> None:
        self._ending, self._lines = os.sep + os.path.normpath(ending), set(lines)
        self.was_reached = False
        if ending.endswith(".py"):
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)
        else:
            sys.addaudithook(self._on_audit)

    def _on_call(self, frame: Any, _event: str, _argument: object) -> Any:
        is_watched = not self.was_reached and frame.f_code.co_filename.endswith(self._ending)
        return self._on_event if is_watched else None

    def _on_event(self, frame: Any, event: str, _argument: object) -> Any:
        self.was_reached |= event == "line" and frame.f_lineno in self._lines
        return self._on_event

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            self.was_reached |= os.path.abspath(arguments[0]).endswith(self._ending)


class Results:
    """A pytest plugin that keeps how the test ended."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []
        self.passed = False
        self.skipped = False

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        wraps = type(error).__name__ == "CollectError" and error.__cause__
        self.errors.append(error.__cause__ if wraps else error)

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        """Run an `async` test that no plugin has taken."""
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = inspect.signature(pyfuncitem.obj).parameters
        asyncio = importlib.import_module("asyncio")
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.passed |= report.when == "call" and report.passed
        self.skipped |= report.skipped


def run_with_pytest(name: str, cache: str) -> dict[str, Any]:
    pytest = importlib.import_module("pytest")
    results = Results()
    in_this_process = ["-n0"] if importlib.util.find_spec("xdist") else []
    # coverage.py would take over the trace hook.
    unmeasured = ["--no-cov"] if importlib.util.find_spec("pytest_cov") else []
    options = ["-x", "-q", "-o", f"cache_dir={cache}", *in_this_process, *unmeasured]
    status = pytest.main([name, *options], [results])
    if results.errors:
        return {"error": describe(results.errors[0])}
    if results.passed and status in (0, 1):  # 1 with no error is a floor on coverage, or the like.
        return {}
    return {
        "obstacle": "the test was skipped" if results.skipped else "pytest did not run the test"
    }


def run_test_file(path: str) -> dict[str, Any]:
    """Run the test cases and plain test functions of a file, where there is no pytest."""
    import unittest

    module = types.ModuleType("reproduction")
    try:
        vars(module).update(runpy.run_path(path, run_name=module.__name__))
    except BaseException as error:
        return {"error": describe(error)}
    suite = unittest.TestLoader().loadTestsFromModule(module)
    for name, function in vars(module).items():
        if name.startswith("test") and inspect.isfunction(function):
            if inspect.signature(function).parameters or inspect.iscoroutinefunction(function):
                return {"obstacle": f"{name} needs pytest, which the project does not have"}
            suite.addTest(unittest.FunctionTestCase(function))
    return run_suite(suite)


def run_with_unittest(name: str) -> dict[str, Any]:
    import unittest

    loader = unittest.TestLoader()
    suite = loader.loadTestsFromName(
        name.replace(".py::", ".").replace("::", ".").replace("/", ".")
    )
    return {"obstacle": "unittest could not load the test"} if loader.errors else run_suite(suite)


def run_suite(suite: Any) -> dict[str, Any]:
    import unittest

    errors = []

    class Result(unittest.TestResult):
        def addError(self, test: Any, err: Any) -> None:
            errors.append(err[1])

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            errors.extend(err[1:2] if err else ())

    result = Result()
    suite.run(result)
    if errors:
        return {"error": describe(errors[0])}
    ran = result.testsRun - len(result.skipped) - len(result.expectedFailures)
    return {} if ran > 0 else {"obstacle": "the test was skipped"}


def names_a_path(test: str) -> bool:
    """Tell a pytest id from a unittest id, which is dotted and may hold ".py" in the middle."""
    return "/" in test or test.partition("::")[0].endswith(".py")


def run(kind: str, subject: str, answer: str, watched: Any = None) -> None:
    """Run one script or test, write its answer, and end this process."""
    own = os.getpid()
    watch = LineWatch(*watched) if watched else None
    if kind == "script":
        found = run_script(subject)
    elif names_a_path(subject) and importlib.util.find_spec("pytest"):
        found = run_with_pytest(subject, answer + ".cache")
    else:
        found = run_test_file(subject) if os.path.isabs(subject) else run_with_unittest(subject)
    if watch and not watch.was_reached and not found:
        found = {"obstacle": "it passed without running the suspected line"}
    if os.getpid() == own:
        write(answer, found)
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    # A thread that it left running must not turn a result into a timeout.
    _exit(0)


def run_in_fork(kind: str, subject: str, answer: str, seconds: float) -> None:
    child = os.fork()
    if child == 0:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        run(kind, subject, answer)
    status = os.waitpid(child, 0)[1]
    if not os.path.exists(answer):
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        write(answer, {"timed_out": True} if code == -signal.SIGALRM else {"exit_code": code})


def write(answer: str, found: dict[str, Any]) -> None:
    with _open(answer, "w", encoding="utf-8") as file:
        _dump(found, file)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    # Last, for a project that is not installed and leaves its paths to its test runner.
    sys.path[:] = [os.getcwd(), *sys.path[1:], *request["import_roots"]]
    exec(request["prelude"], {})
    if len(request["jobs"]) == 1:
        kind, subject, answer = request["jobs"][0]
        run(kind, subject, answer, request.get("watched"))
    for kind, subject, answer in request["jobs"]:
        run_in_fork(kind, subject, answer, request["seconds"])
    _exit(0)


if __name__ == "__main__":
    main()
