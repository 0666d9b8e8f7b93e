"""Run commands where they can harm nothing, and only once a probe has shown that to be so."""

from twinrun.runtime.sandbox.backend import Limits, Mounts
from twinrun.runtime.sandbox.box import Box, open_box
from twinrun.runtime.sandbox.choice import Verdict, probe, verified
from twinrun.runtime.sandbox.files import copy_files, discard, read_file
from twinrun.runtime.sandbox.gates import CONTAINMENT, ISOLATION, Gate
from twinrun.runtime.sandbox.installation import installation
from twinrun.runtime.sandbox.unchanged import unchanged

__all__ = [
    "CONTAINMENT",
    "ISOLATION",
    "Box",
    "Gate",
    "Limits",
    "Mounts",
    "Verdict",
    "copy_files",
    "discard",
    "installation",
    "open_box",
    "probe",
    "read_file",
    "unchanged",
    "verified",
]
