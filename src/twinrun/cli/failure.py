"""Tell the user what went wrong, and what to do next."""

import errno

import click

from twinrun.render.text import plain
from twinrun.system.crash import save_traceback
from twinrun.system.errors import TwinrunError
from twinrun.system.redact import redact


def explain(error: Exception, colour: bool | None = None) -> None:
    if isinstance(error, TwinrunError):
        message, remedy = error.message, error.remedy
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        message = f"the disk is full: {error}"
        remedy = "Free some space, for example with `twinrun runtime clean`."
    elif isinstance(error, OSError):
        message = str(error)
        remedy = "Check that path. twinrun keeps its own state under TWINRUN_HOME."
    else:
        message, remedy = f"twinrun hit a bug: {error!r}", save_traceback(error)
    text = plain(redact(f"{message}\n  {remedy}" if remedy else message))
    click.echo(f"{click.style('error:', fg='red', bold=True)} {text}", err=True, color=colour)
