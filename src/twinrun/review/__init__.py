"""The review: scope, sources, plan, checks, matching, verdict."""

from twinrun.review.engine import run_review
from twinrun.review.interruption import Interrupted
from twinrun.review.options import Listener, Options
from twinrun.review.saved import last_options, last_report

__all__ = ["Interrupted", "Listener", "Options", "last_options", "last_report", "run_review"]
