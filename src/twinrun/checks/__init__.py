"""The checks, one module each. A module's `CHECK` is imported only when it is about to run."""

from importlib import import_module

from twinrun.checks.protocol import Check
from twinrun.model.request import Depth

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
    "pytest": "tests.pytest",
    "unittest": "tests.unittest",
}

# Supplemental checks run from their depth on. Findings of one severity keep this order.
SUPPLEMENTAL_CHECKS = {
    "suppressions": ("suppressions.check", Depth.QUICK),
    "security": ("analyzers.security", Depth.STANDARD),
    "contracts": ("contracts.check", Depth.STANDARD),
    "http-api": ("http_api.check", Depth.STANDARD),
    "public-api": ("public_api.check", Depth.STANDARD),
    "behavior": ("behavior.check", Depth.STANDARD),
    "old-tests": ("tests.old_tests", Depth.STANDARD),
    "diff-coverage": ("tests.diff_coverage", Depth.STANDARD),
    "mutation": ("tests.mutation", Depth.DEEP),
}


def load_check(name: str) -> Check:
    """A check of either table, or "command", which runs those of the configuration."""
    module = (
        SUPPLEMENTAL_CHECKS[name][0]
        if name in SUPPLEMENTAL_CHECKS
        else PROJECT_CHECKS.get(name, name)
    )
    check: Check = import_module(f"{__name__}.{module}").CHECK
    return check
