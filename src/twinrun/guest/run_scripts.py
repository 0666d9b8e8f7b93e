"""Run scripts or tests, each in a process of its own, and say how each one ended.

Usage: run_scripts.py REQUEST. The answers go into the request's folder, one file for each.
"""

from __future__ import annotations

import importlib.util
import json
import os
import runpy
import signal
import sys
import traceback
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

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.passed |= report.when == "call" and report.passed
        self.skipped |= report.skipped


def run_with_pytest(name: str, cache: str) -> dict[str, Any]:
    pytest = importlib.import_module("pytest")
    results = Results()
    in_this_process = ["-n0"] if importlib.util.find_spec("xdist") else []
    status = pytest.main(
        [name, "-x", "-q", "-o", f"cache_dir={cache}", *in_this_process], [results]
    )
    if results.errors:
        return {"error": describe(results.errors[0])}
    if results.passed and status in (0, 1):  # 1 with no error is a floor on coverage, or the like.
        return {}
    return {
        "obstacle": "the test was skipped" if results.skipped else "pytest did not run the test"
    }


def run_with_unittest(name: str) -> dict[str, Any]:
    import unittest

    errors = []

    class Result(unittest.TestResult):
        def addError(self, test: Any, err: Any) -> None:
            errors.append(err[1])

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            errors.extend(err[1:2] if err else ())

    loader, result = unittest.TestLoader(), Result()
    suite = loader.loadTestsFromName(
        name.replace(".py::", ".").replace("::", ".").replace("/", ".")
    )
    if loader.errors:
        return {"obstacle": "unittest could not load the test"}
    suite.run(result)
    if errors:
        return {"error": describe(errors[0])}
    ran = result.testsRun - len(result.skipped) - len(result.expectedFailures)
    return {} if ran > 0 else {"obstacle": "the test was skipped"}


def names_a_path(test: str) -> bool:
    """Tell a pytest id from a unittest id, which is dotted and may hold ".py" in the middle."""
    return "/" in test or test.partition("::")[0].endswith(".py")


def run(kind: str, subject: str, answer: str) -> None:
    """Run one script or test, write its answer, and end this process."""
    own = os.getpid()
    if kind == "script":
        found = run_script(subject)
    elif names_a_path(subject) and importlib.util.find_spec("pytest"):
        found = run_with_pytest(subject, answer + ".cache")
    else:
        found = run_with_unittest(subject)
    if os.getpid() == own:
        write(answer, found)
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
        run(*request["jobs"][0])
    for kind, subject, answer in request["jobs"]:
        run_in_fork(kind, subject, answer, request["seconds"])
    _exit(0)


if __name__ == "__main__":
    main()
