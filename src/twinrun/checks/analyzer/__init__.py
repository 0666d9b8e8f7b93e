"""What all analyzers share. An adapter says how to call its tool and how to read the answer."""

from twinrun.checks.analyzer.call import Call, NothingChecked, Stopped, VersionRefused, decode
from twinrun.checks.analyzer.check import Analyzer
from twinrun.checks.analyzer.installation import Needs

__all__ = ["Analyzer", "Call", "Needs", "NothingChecked", "Stopped", "VersionRefused", "decode"]
