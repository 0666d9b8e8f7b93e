"""What all analyzers share. An adapter says how to call its tool and how to read the answer."""

from twinrun.checks.analyzers.check import Analyzer
from twinrun.checks.analyzers.installation import Needs
from twinrun.checks.analyzers.launch import Launch, NothingChecked, Stopped, VersionRefused, decode

__all__ = ["Analyzer", "Launch", "Needs", "NothingChecked", "Stopped", "VersionRefused", "decode"]
