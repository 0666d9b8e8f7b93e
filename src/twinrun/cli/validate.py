"""`twinrun validate`."""

from pathlib import Path

import click

from twinrun.checks.validation import validate
from twinrun.cli.options import json_option, selection_options
from twinrun.cli.progress import progress
from twinrun.cli.trust_options import trust_options
from twinrun.model.check import ValidationOutcome
from twinrun.model.config import Config
from twinrun.model.report import Report, Sources, Verdict, this_controller
from twinrun.render.json import to_json
from twinrun.render.terminal import validation_lines
from twinrun.render.text import one_line
from twinrun.runtime.checkout import Checkout
from twinrun.runtime.session import Trust
from twinrun.system.redact import redact

EXAMPLES = """\b
It looks in AGENTS.md, CLAUDE.md, CONTRIBUTING, the README, the Makefile and the
manager's scripts, in that order, and never makes a command up.

\b
Exit status: 0 it ran and passed, 1 it ran and failed, 2 usage error, 3 it did not run.
"""

_VERDICTS = {ValidationOutcome.EXECUTED: Verdict.PASS, ValidationOutcome.FAILED: Verdict.FAIL}


@click.command(epilog=EXAMPLES)
@json_option
@selection_options
@trust_options
def command(*, as_json: bool, overrides: Config, trust: Trust) -> int:
    """Run one test or lint command that the repository declares, in the sandbox."""
    checkout = Checkout.at(Path.cwd())
    with (
        progress() as listener,
        checkout.sides(checkout.nearest, overrides, listener.working, trust) as sides,
    ):
        validations = tuple(validate(side) for side in sides)
        records = tuple(side.environment.record for side in sides)
    verdicts = {_VERDICTS.get(each.outcome, Verdict.INCOMPLETE) for each in validations}
    verdict = next(v for v in (Verdict.FAIL, Verdict.INCOMPLETE, Verdict.PASS) if v in verdicts)
    report = redact(
        Report(
            verdict=verdict,
            complete=Verdict.INCOMPLETE not in verdicts,
            source=Sources(head=checkout.source.record),
            controller=this_controller(),
            projects=records,
            validations=validations,
        )
    )
    if as_json:
        click.echo(to_json(report))
        return verdict.exit_code
    for each in report.validations:
        click.echo("\n".join(validation_lines([each])))
        if each.remedy:
            click.echo(f"     next: {one_line(each.remedy)}")
    return verdict.exit_code
