"""Run programs with bounded time and output, and leave none of their processes behind."""

from twinrun.system.process.child import (
    Cancelled,
    Process,
    cancelling,
    raise_if_cancelled,
    run,
    start,
)
from twinrun.system.process.command import (
    OUTPUT_LIMIT,
    Command,
    Completed,
    inherited_environment,
    lasting_environment,
    without_site_packages,
)

__all__ = [
    "OUTPUT_LIMIT",
    "Cancelled",
    "Command",
    "Completed",
    "Process",
    "cancelling",
    "inherited_environment",
    "lasting_environment",
    "raise_if_cancelled",
    "run",
    "start",
    "without_site_packages",
]
