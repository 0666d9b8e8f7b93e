"""Run a command that the repository declares, or put a caller's suspicion to the test."""

from twinrun.checks.validation.command import validate
from twinrun.checks.validation.suspicions import examine, read_suspicions
from twinrun.model.suspicion import Suspicion

__all__ = ["Suspicion", "examine", "read_suspicions", "validate"]
