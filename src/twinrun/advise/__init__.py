"""Advice from a model, over exact commits and within a budget. It never changes a verdict."""

from twinrun.advise.engine import advise
from twinrun.advise.request import AdviceRequest, Mode, Preferences
from twinrun.advise.result import Advice, Verdict

__all__ = ["Advice", "AdviceRequest", "Mode", "Preferences", "Verdict", "advise"]
