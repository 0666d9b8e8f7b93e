"""What all analyzers share. An adapter says how to call its tool and how to read the answer."""

from twinrun.checks.analyzers.call import Call, NothingChecked, Stopped, VersionRefused, decode
from twinrun.checks.analyzers.check import Analyzer
from twinrun.checks.analyzers.installation import Needs

__all__ = ["Analyzer", "Call", "Needs", "NothingChecked", "Stopped", "VersionRefused", "decode"]
