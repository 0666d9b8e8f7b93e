"""The hooks, for pytest 4 and later. Under xdist each worker records its own tests.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import os
import re
import sys
from importlib import import_module
from typing import Any, Iterator

import pytest

from . import pytest_coverage, pytest_options
from .calls import monitoring
from .databases import use_own_databases
from .plan import Test
from .pytest_pauses import Pauses
from .recorder import current

recorder = current()
plan = recorder.plan
# Only pytest and plugins named with -p are loaded, and they stay. No collection need search them.
gc.freeze()

_PLACE = re.compile(r'^(?:E?\s*File "(.+?)", line (\d+)|(\S.*?):(\d+): )', re.MULTILINE)
_MACHINERY = re.compile(r'^  File ".*[/\\](?:_pytest|pluggy|unittest)[/\\].*\n(?:    .*\n)*', re.M)
# With pytest 9's subtests, the test that holds a failed one fails too.
_ECHO = re.compile(r"contains \d+ failed subtest")

if int(pytest.__version__.split(".")[0]) < 6:
    # Its rewritten modules would land beside the tests, whatever PYTHONPYCACHEPREFIX says.
    sys.dont_write_bytecode = True


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    pytest_options.override_early(early_config.known_args_namespace, args, plan)
    outcome: Any = yield
    if outcome.excinfo:
        error = outcome.excinfo[1]
        recorder.fail_to_start(error.__cause__ or error.__context__ or error)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    pytest_options.override(config, plan)
    config.pluginmanager.register(_Hooks(config), "twinrun")
    if recorder.tracer and not monitoring:
        config.pluginmanager.register(Pauses(recorder.tracer))
    if recorder.journal:
        runners = import_module("twinrun_replay.runners")
        config.pluginmanager.register(runners.pytest_plugin(recorder.journal))
    if plan.files is not None:
        is_modern = hasattr(pytest, "version_tuple")
        config.pluginmanager.register(_Narrowing() if is_modern else _OldNarrowing())
    configuration = getattr(config, "inipath", None) or getattr(config, "inifile", None)
    file = configuration and plan.relative(str(configuration))
    recorder.emit("configured", version=pytest.__version__, file=file)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: Any) -> None:
    """Ids are numbered in a set's order, which can turn on addresses and so differ in each run."""
    for mark in metafunc.definition.iter_markers("parametrize"):
        if len(mark.args) > 1 and isinstance(mark.args[1], (set, frozenset)):
            names, rows, *rest = mark.args
            ordered = sorted(rows, key=lambda row: re.sub(r" at 0x\w+", "", repr(row)))
            object.__setattr__(mark, "args", (names, ordered, *rest))


class _Narrowing:
    """Leaves out the files that hold no wanted test. Naming the others would bypass ignores."""

    def __init__(self) -> None:
        self._wanted = {plan.absolute(name) for name in plan.files or ()}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: object) -> bool | None:
        return self._ignores(str(collection_path))

    def _ignores(self, path: str) -> bool | None:
        is_needed = path in self._wanted or path.endswith("__init__.py") or os.path.isdir(path)
        return None if is_needed else True


class _OldNarrowing(_Narrowing):
    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, path: object) -> bool | None:
        return self._ignores(str(path))


class _Hooks:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._threshold: float | None = None
        self._test: Test | None = None
        self._tests: dict[str, Test] = {}
        self._skipped = False
        self._seconds = 0.0
        self._attempts = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        self._threshold = pytest_coverage.take_threshold(self._config, plan)
        pytest_options.include_named(self._config, plan)
        if getattr(self._config.option, "reuse_db", False):
            self._config.option.reuse_db = False
            use_own_databases(plan)
        if self._config.pluginmanager.has_plugin("dsession") and recorder.tracer:
            # The workers that it has started are traced in their own right.
            recorder.tracer.forgive_processes()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        file = _file_of(collector)
        if recorder.tracer and file.endswith(".py") and not file.endswith("__init__.py"):
            with recorder.tracer.collecting(file):
                yield
        else:
            yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed and not self._is_worker:
            path = report.nodeid.partition("::")[0]
            root = getattr(self._config, "rootpath", None) or self._config.rootdir
            file = plan.relative(os.path.normpath(os.path.join(str(root), path)))
            self._fail(report.nodeid, "collect", report, file)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        yield
        tests = [self._describe(item) for item in items]
        self._tests = {item.nodeid: test for item, test in zip(items, tests)}
        items[:] = [items[position] for position in recorder.choose(tests)]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        test = self._test = self._tests.get(item.nodeid) or self._describe(item)
        self._skipped, self._seconds, self._attempts = False, 0.0, 0
        recorder.begin(test.id)
        outcome: Any = yield
        self._test = None
        if not outcome.excinfo:
            recorder.end(test.id, skipped=self._skipped, seconds=self._seconds)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        self._attempts += 1
        if self._test and self._attempts > 1:
            recorder.emit("repeated", test=self._test.id)
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._test is None:
            return
        self._seconds += getattr(report, "duration", 0.0)
        self._skipped |= report.skipped and not hasattr(report, "context")
        if report.failed and not _ECHO.match(report.longreprtext):
            self._fail(self._test.id, report.when, report, self._test.file)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        if recorder.tracer and self._test:
            # The request also knows the fixtures that were asked for on the way.
            names = getattr(getattr(item, "_request", None), "fixturenames", ())
            recorder.tracer.uses(self._test.id, {f"fixture {name}" for name in names})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        tracer, span = recorder.tracer, f"fixture {fixturedef.argname}"
        if tracer is None or fixturedef.scope == "function":
            yield
            return
        # Finalizers run last first, so these two enclose the fixture's own.
        fixturedef.addfinalizer(lambda: tracer.leave(span))
        tracer.enter(span)
        yield
        tracer.leave(span)
        fixturedef.addfinalizer(lambda: tracer.enter(span))

    def pytest_internalerror(self, excrepr: object) -> None:
        recorder.emit("stopped", reason=str(excrepr).strip().splitlines()[-1])

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        recorder.emit("stopped", reason=excinfo.exconly())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Iterator[None]:
        if self._is_worker:
            # The controller may end a worker as soon as it has reported.
            recorder.close()
        yield
        if not self._is_worker:
            if coverage := pytest_coverage.measure(self._config, plan, self._threshold):
                recorder.emit("covered", **coverage)
            recorder.emit("finished")

    def _describe(self, item: Any) -> Test:
        name = item.nodeid
        if getattr(self._config.option, "loadgroup", False) and name.rfind("@") > name.rfind("]"):
            name = name.rpartition("@")[0]
        file = _file_of(item)
        code = getattr(getattr(item, "_obj", None), "__code__", None)
        is_here = code and plan.relative(code.co_filename) == file
        return Test(name, file, code.co_firstlineno if code and is_here else None)

    def _fail(self, name: str, phase: str, report: Any, file: str) -> None:
        detail = _MACHINERY.sub("", report.longreprtext)
        crash = getattr(report.longrepr, "reprcrash", None)
        lines = [
            int(place[2] or place[4])
            for place in _PLACE.finditer(detail)
            if plan.relative(os.path.abspath(place[1] or place[3])) == file
        ]
        message = crash.message if crash else _gist(detail)
        recorder.fail(name, phase, message, detail, file, lines[-1] if lines else None)


def _file_of(node: Any) -> str:
    return plan.relative(str(getattr(node, "path", None) or node.fspath))


def _gist(detail: str) -> str:
    """Return the error, in a report that is only text: an import's, a doctest's or a plugin's."""
    errors = [line[1:].strip() for line in detail.splitlines() if line.startswith("E ")]
    if errors:
        return next((line for line in errors if re.match(r"[\w.]+(:|$)", line)), errors[0])
    doctest = re.search(r"^(Expected|Differences|UNEXPECTED EXCEPTION).*", detail, re.M | re.S)
    return " ".join(doctest[0].partition("\nTraceback")[0].split()) if doctest else detail
