"""Trace only while a test or a fixture runs. Before Python 3.12, pytest's own work costs the most.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any, Iterator

import pytest

from .tracer import Tracer


class Pauses:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        with self._tracer.following(self._has_own_hooks(session.config.hook)):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_fixture_setup(self) -> Iterator[None]:
        with self._tracer.following(True):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        with self._tracer.following(True):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Iterator[None]:
        with self._tracer.following(True):
            yield

    def _has_own_hooks(self, hooks: Any) -> bool:
        """Tell whether the project's own code takes part in running each test."""
        return any(
            self._tracer.is_own(each.function)
            for name, hook in vars(hooks).items()
            if name.startswith(("pytest_runtest", "pytest_fixture"))
            for each in hook.get_hookimpls()
        )
