"""The command line: parse, call, print. A command's module is imported only when it runs."""

import gc
import os
import signal
import sys
import time
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from twinrun import __version__
from twinrun.cli.failure import explain
from twinrun.cli.verbose import with_verbose
from twinrun.system.errors import TwinrunError

# Each module has a `command`. The summaries stand here so that --help imports none of them.
COMMANDS = {
    "review": "Report what a change broke.",
    "reproduce": "Run a finding's reproduction again, or save it as a test.",
    "compare": "Run one script or test on both sides of a change.",
    "validate": "Run a command that the repository declares, in the sandbox.",
    "runtime": "See, build and use the project's environment.",
    "report": "Render, gate on or combine saved reports.",
    "api": "Check a web application against its OpenAPI description.",
    "advise": "Ask a model for advice on exact commits.",
    "map": "Keep an evidence-backed map of the codebase.",
    "skill": "Set up a coding agent to use twinrun.",
    "hook": "Review whenever a coding agent is about to stop.",
    "mcp": "Serve twinrun to a coding agent over stdio.",
    "doctor": "Diagnose this machine.",
}

EXAMPLES = """\b
Examples:
  twinrun review                  this branch, with what is not yet committed
  twinrun review --depth quick    the project's own checks only
  twinrun review --scope index    what is staged
  twinrun runtime inspect         which Python and environment would be used, and why

\b
Exit status: 0 pass, 1 blocking findings, 2 usage error, 3 incomplete.
"""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return with_verbose(command)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in COMMANDS if name.startswith(incomplete))
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name]) for name in names), *options]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@with_verbose
@click.group(
    cls=LazyGroup,
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="twinrun", message="%(prog)s %(version)s")
@click.option("--progress", is_flag=True, help="Print each step on stderr, for a program to read.")
def cli(progress: bool) -> None:
    """Review a change to a Python project by running it before and after."""
    click.get_current_context().meta["progress"] = progress


class _Interruption:
    """Raises KeyboardInterrupt, but only once for signals that come together.

    `timeout` signals a process and then its group. The second would leave the children running.
    """

    _last = float("-inf")

    def __call__(self, *_: object) -> None:
        if time.monotonic() > self._last + 1:
            self._last = time.monotonic()
            raise KeyboardInterrupt


def main() -> None:
    # A script's background job starts with SIGINT ignored, yet whoever sends one means it.
    interrupt = _Interruption()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupt)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Start-up makes many objects and little garbage, and exit need not look for any.
    gc.set_threshold(200_000)
    status = _run()
    gc.freeze()
    sys.exit(status)


def _run() -> int:
    """Run the command and return its exit status, which for an error is never 0 or 1."""
    # With None, click strips the styles from whatever does not go to a terminal.
    colour = False if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else None
    try:
        return int(cli.main(prog_name="twinrun", standalone_mode=False, color=colour) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        return 130
    except Exception as error:
        explain(error, colour)
        return error.exit_code if isinstance(error, TwinrunError) else 3
