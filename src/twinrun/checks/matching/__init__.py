"""Which findings of head were already in base."""

from twinrun.checks.matching.identity import acceptances, finding_ids
from twinrun.checks.matching.match import already_in_base

__all__ = ["acceptances", "already_in_base", "finding_ids"]
