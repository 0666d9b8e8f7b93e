"""Run commands where they can harm nothing, and only once a probe has shown that to be so."""

from twinrun.sandbox.backend import Layout, Limits
from twinrun.sandbox.box import Box, open_box
from twinrun.sandbox.files import copy_files, discard, read_file
from twinrun.sandbox.gates import Gate, find_backend, probe, verified
from twinrun.sandbox.installation import installation
from twinrun.sandbox.witness import unchanged

__all__ = [
    "Box",
    "Gate",
    "Layout",
    "Limits",
    "copy_files",
    "discard",
    "find_backend",
    "installation",
    "open_box",
    "probe",
    "read_file",
    "unchanged",
    "verified",
]
