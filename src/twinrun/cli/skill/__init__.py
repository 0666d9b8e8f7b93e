"""The Agent Skills bundle that teaches a coding agent to use twinrun, and its command."""

from twinrun.cli.skill.commands import command

__all__ = ["command"]
