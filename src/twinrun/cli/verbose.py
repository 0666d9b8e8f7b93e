"""`-v` and `-vv`, which every command takes, before or after its name."""

import click

from twinrun.system import log


def verbosity() -> int:
    """Return how often `-v` was given, at all levels of the command line together."""
    return int(click.get_current_context().meta.get(__name__, 0))


def _count(context: click.Context, _option: click.Parameter, times: int) -> None:
    context.meta[__name__] = verbosity() + times
    log.enable(verbosity())


_OPTION = click.Option(
    ["--verbose", "-v"],
    count=True,
    expose_value=False,
    callback=_count,
    help="Log each decision and process on stderr. -vv adds their output.",
)


def with_verbose(command: click.Command) -> click.Command:
    """Add the option to a command and to all of its subcommands."""
    if _OPTION not in command.params:
        command.params.append(_OPTION)
    for subcommand in getattr(command, "commands", {}).values():
        with_verbose(subcommand)
    return command
