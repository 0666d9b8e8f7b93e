"""The tests of one side, and how the project runs them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.tests.launch import launch
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.run import Run
from twinrun.model.config import CheckConfig
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side

RUNNERS = ("pytest", "unittest")


class Suite(Struct, frozen=True):
    side: Side
    runner: str
    # What follows `python` when the user runs the tests.
    arguments: tuple[str, ...]
    settings: CheckConfig
    env: Mapping[str, str]
    # Test files to run even if the runner's pattern would pass them over.
    named: tuple[str, ...] = ()
    # What pytest-xdist is to take `-n auto` for, if not the machine's cores.
    workers: int | None = None

    @classmethod
    def of(cls, side: Side, runner: str) -> Suite:
        settings = side.config.check(runner)
        # A stranger's change does not get to choose the arguments.
        declared = side.authority.discovery.declaration(runner)
        args = declared.args if settings.args is None else settings.args
        arguments = (*(declared.program or ("-m", runner)), *args)
        return cls(side, runner, arguments, settings, declared.env | (settings.env or {}))

    def on(self, side: Side) -> Suite:
        """Return the same command, on another side's files."""
        return replace(self, side=side)

    @property
    def borrows_runner(self) -> bool:
        """Whether the tests are for pytest, though the project names it in no list of its own."""
        plan = self.side.plan
        is_declared = self.runner != "pytest" or "pytest" in plan.pins or plan.failure
        return not (is_declared or "pytest" in self.side.environment.packages())

    def session(self, work: Work = Work.OWN_CHECK) -> contextlib.AbstractContextManager[Session]:
        if self.borrows_runner:
            return self.side.tool_session(["pytest"], with_project=True, work=work)
        return self.side.session(work)

    def run(self, plan: RunPlan, *, work: Work = Work.OWN_CHECK) -> Run:
        with self.session(work) as session:
            return self.run_in(session, plan)

    def run_in(self, session: Session, plan: RunPlan, *, timeout: float | None = None) -> Run:
        return launch(self, session, plan, timeout)
