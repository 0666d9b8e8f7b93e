"""For tests that need the sandbox: without one they are skipped, but in CI they fail."""

import os

import pytest

from twinrun import sandbox
from twinrun.errors import UnavailableError

NO_SANDBOX = {"TWINRUN_BWRAP": "/nonexistent/bwrap"}


def require_sandbox():
    try:
        return sandbox.verified()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{error.message}. {error.remedy}")
