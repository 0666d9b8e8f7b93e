"""The checks, one module each. A module's `CHECK` is imported only when it is about to run."""

from importlib import import_module

from twinrun.checks.protocol import Check
from twinrun.model.request import Depth

# The project's own checks run where discovery finds them.
PROJECT_CHECKS = {
    "ruff": "ruff",
    "ruff-format": "ruff_format",
    "flake8": "flake8",
    "pylint": "pylint",
    "bandit": "bandit",
    "black": "black",
    "isort": "isort",
    "mypy": "mypy",
    "pyright": "pyright",
    "basedpyright": "basedpyright",
    "ty": "ty",
    "pytest": "pytest",
    "unittest": "unittest",
}

# Supplemental checks run from their depth on. Findings of one severity keep this order.
SUPPLEMENTAL_CHECKS = {
    "suppressions": ("suppressions", Depth.QUICK),
    "security": ("security", Depth.STANDARD),
    "contracts": ("contracts", Depth.STANDARD),
    "http-api": ("http_api", Depth.STANDARD),
    "public-api": ("public_api", Depth.STANDARD),
    "behavior": ("behavior", Depth.STANDARD),
    "old-tests": ("old_tests", Depth.STANDARD),
    "diff-coverage": ("diff_coverage", Depth.STANDARD),
    "mutation": ("mutation", Depth.DEEP),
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
