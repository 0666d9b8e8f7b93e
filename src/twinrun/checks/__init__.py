"""The tables of checks. A module's `CHECK` is imported only when it is about to run."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from twinrun.checks.protocol import Check, Task
from twinrun.model.request import Depth


class Entry(NamedTuple):
    """Where one of twinrun's own checks is, and when it runs."""

    module: str
    # From this depth on, it runs without being asked for.
    depth: Depth | None
    # Whether a task asks for it in some other way than by name, which makes it required.
    is_asked_for: Callable[[Task], bool] = lambda _: False


# The project's own checks run where discovery finds them.
PROJECT_CHECKS = {
    "ruff": "analyzers.tools.ruff",
    "ruff-format": "analyzers.tools.ruff_format",
    "flake8": "analyzers.tools.flake8",
    "pylint": "analyzers.tools.pylint",
    "bandit": "analyzers.tools.bandit",
    "black": "analyzers.tools.black",
    "isort": "analyzers.tools.isort",
    "mypy": "analyzers.tools.mypy",
    "pyright": "analyzers.tools.pyright",
    "basedpyright": "analyzers.tools.basedpyright",
    "ty": "analyzers.tools.ty",
    "pyrefly": "analyzers.tools.pyrefly",
    "zuban": "analyzers.tools.zuban",
    "pytest": "tests.pytest",
    "unittest": "tests.unittest",
}

# Findings of one severity keep this order.
SUPPLEMENTAL_CHECKS = {
    "suppressions": Entry("suppressions.check", Depth.QUICK),
    "security": Entry("analyzers.security", Depth.STANDARD),
    "contracts": Entry("contracts.check", Depth.STANDARD),
    "http-api": Entry("http_api.check", Depth.STANDARD),
    "db-schema": Entry("db_schema.check", Depth.STANDARD),
    "public-api": Entry("public_api.check", Depth.STANDARD),
    "behavior": Entry(
        "behavior.check",
        Depth.STANDARD,
        lambda task: task.request.expect_same_behavior or bool(task.seeds),
    ),
    "cost": Entry("behavior.cost", Depth.STANDARD),
    "old-tests": Entry("tests.old_tests", Depth.STANDARD),
    "diff-coverage": Entry("tests.diff_coverage", Depth.STANDARD),
    "mutation": Entry("tests.mutation", Depth.DEEP),
}

# These add to a review and never make one by themselves, so `--check` cannot name them.
EVIDENCE = {
    "suspicions": Entry("validation.suspicions", None, lambda task: bool(task.suspicions)),
    "validation": Entry("validation.command", Depth.STANDARD),
}


def load_check(name: str, *, is_command: bool = False) -> Check:
    """Return the check with this id. One that no table has is a command from the configuration."""
    own = {key: entry.module for key, entry in (SUPPLEMENTAL_CHECKS | EVIDENCE).items()}
    module = "command" if is_command else (PROJECT_CHECKS | own).get(name, "command")
    check: Check = import_module(f"{__name__}.{module}").CHECK
    return check
