"""Run, trace and select the project's tests, under pytest or unittest."""

from twinrun.testrun.plan import Plan
from twinrun.testrun.run import Run
from twinrun.testrun.suite import RUNNERS, Suite

__all__ = ["RUNNERS", "Plan", "Run", "Suite"]
