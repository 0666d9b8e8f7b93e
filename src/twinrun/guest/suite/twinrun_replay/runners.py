"""Play scenarios under pytest, or under unittest's runner, on which Django's stands too.

A test runs once for each of its scenarios, so its own fixtures restore the state in between.
"""

from __future__ import annotations

import copy
import functools
import importlib
import unittest
from typing import Any, Iterator

from .journal import Journal, wall_time


def pytest_plugin(journal: Journal) -> object:
    pytest = importlib.import_module("pytest")
    run_protocol = importlib.import_module("_pytest.runner").runtestprotocol

    def passes(item: Any, following: Any) -> bool:
        # With its parent as the next item, a test is torn down even if it runs again.
        reports = run_protocol(item, log=False, nextitem=following and following.parent)
        return all(report.passed for report in reports)

    def run_all(_: object, session: Any) -> bool:
        items = {item.nodeid: item for item in session.items}
        scenarios = journal.scenarios(list(items))
        deadline = wall_time() + journal.request["seconds"]
        following = [*(items[test] for test, _ in scenarios[1:]), None]
        for (test, change), after in zip(scenarios, following):
            journal.play(test, change, functools.partial(passes, items[test], after), deadline)
        return True

    def listen(_: object) -> Iterator[None]:
        with journal.listening():
            yield

    hooks = {
        "pytest_runtestloop": pytest.hookimpl(tryfirst=True)(run_all),
        "pytest_runtest_call": pytest.hookimpl(hookwrapper=True, trylast=True)(listen),
    }
    return type("Replay", (), hooks)()


def take_over_unittest(journal: Journal) -> None:
    runner: Any = unittest.TextTestRunner
    original = runner.run

    def run_all(own: Any, suite: Any) -> Any:
        # Only the outermost run is the suite's: a test may start a runner of its own.
        runner.run = original
        cases = {case.id(): case for case in cases_in(suite)}
        deadline = wall_time() + journal.request["seconds"]
        scenarios = journal.scenarios(list(cases))
        played = (playing(cases[test], change, journal, deadline) for test, change in scenarios)
        return original(own, unittest.TestSuite(played))

    runner.run = run_all


def playing(original: Any, change: Any, journal: Journal, deadline: float) -> Any:
    """Return a copy of a test case that runs as a scenario."""
    case = copy.copy(original)
    run = case.run

    def passes() -> bool:
        result = unittest.TestResult()
        with journal.listening():
            run(result)
        return result.wasSuccessful() and not result.skipped

    case.run = lambda *_, **__: journal.play(case.id(), change, passes, deadline)
    return case


def cases_in(suite: Any) -> Iterator[Any]:
    for each in suite:
        if isinstance(each, unittest.BaseTestSuite):
            yield from cases_in(each)
        else:
            yield each
