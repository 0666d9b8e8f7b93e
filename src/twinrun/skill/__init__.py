"""The Agent Skills bundle that teaches a coding agent to use twinrun."""

from twinrun.skill.bundle import NAME, build_bundle
from twinrun.skill.install import AGENT_FOLDERS, Installation, inspect_copy, install

__all__ = ["AGENT_FOLDERS", "NAME", "Installation", "build_bundle", "inspect_copy", "install"]
