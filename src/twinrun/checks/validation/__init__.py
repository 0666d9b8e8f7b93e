"""Settle by running: a command that the repository declares, or a caller's suspicion."""

from twinrun.checks.validation.command import validate
from twinrun.checks.validation.suspicions import Suspicion, examine, read_suspicions

__all__ = ["Suspicion", "examine", "read_suspicions", "validate"]
