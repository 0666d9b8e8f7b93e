"""`twinrun doctor`."""

import click

from twinrun.cli.options import json_option
from twinrun.render.diagnosis import diagnosis_lines
from twinrun.render.json import to_json
from twinrun.runtime.diagnosis import diagnose
from twinrun.system.redact import redact

EXAMPLES = "Exit status: 0 all is well, 3 Git or the sandbox is missing or unfit."


@click.command(epilog=EXAMPLES)
@json_option
def command(*, as_json: bool) -> int:
    """Try each gate of the sandbox, and list Git, the managers and the interpreters."""
    found = redact(diagnose())
    click.echo(to_json(found) if as_json else "\n".join(diagnosis_lines(found)))
    return 0 if found.has_git and found.contains_own_code else 3
