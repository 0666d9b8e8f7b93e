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

# Supplemental checks run from their depth on.
SUPPLEMENTAL_CHECKS = {
    "suppressions": ("suppressions", Depth.QUICK),
    "security": ("security", Depth.STANDARD),
    "contracts": ("contracts", Depth.STANDARD),
    "old-tests": ("old_tests", Depth.STANDARD),
    "public-api": ("public_api", Depth.STANDARD),
    "diff-coverage": ("diff_coverage", Depth.STANDARD),
    "behavior": ("behavior", Depth.STANDARD),
    "http-api": ("http_api", Depth.STANDARD),
    "mutation": ("mutation", Depth.DEEP),
}


def load_check(name: str) -> Check:
    module = PROJECT_CHECKS.get(name) or SUPPLEMENTAL_CHECKS[name][0]
    check: Check = import_module(f"{__name__}.{module}").CHECK
    return check
