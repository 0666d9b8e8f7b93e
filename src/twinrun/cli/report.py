"""`twinrun report`."""

from pathlib import Path

import click

from twinrun.cli.options import json_option
from twinrun.cli.output import Output, output_options
from twinrun.model.report import Report
from twinrun.render.json import schema_of, to_json
from twinrun.render.text import one_line
from twinrun.review.gate import objections
from twinrun.review.merge import merge_reports
from twinrun.review.saved import last_report, read_report
from twinrun.source.git import Repository
from twinrun.system.redact import redact

EXAMPLES = """\b
Examples:
  twinrun report show --format html --out review.html     the last review, as a page
  twinrun report verify report.json                       exit 0 only for a full pass
  twinrun report merge shard-*.json --out report.json     the shards of a CI matrix
"""

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.group(epilog=EXAMPLES)
def command() -> None:
    """Render, gate on or combine saved reports."""


@command.command()
@click.argument("file", type=_FILE, required=False)
@output_options
def show(file: Path | None, output: Output) -> None:
    """Render a saved report, by default that of the last review."""
    output.write(redact(_read(file)))


@command.command()
@click.argument("file", type=_FILE, required=False)
@click.option("--head-ref", metavar="REF", help="Verify for this commit, not the working tree.")
@click.option("--all-tests", is_flag=True, help="Refuse a review that left some tests out.")
@json_option
def verify(file: Path | None, head_ref: str | None, all_tests: bool, as_json: bool) -> int:
    """Accept only a complete pass, not narrowed, of the source that is checked out.

    Exit status: 0 accepted, 1 refused, 2 not a report that this version reads.
    """
    reasons = objections(_read(file), Repository.find(Path.cwd()), head_ref, all_tests=all_tests)
    if as_json:
        click.echo(to_json({"accepted": not reasons, "reasons": reasons}))
    elif reasons:
        click.echo(one_line(f"REFUSED  {'; '.join(reasons)}"))
        click.echo("     next: run a whole `twinrun review` of this source, and verify its report.")
    else:
        click.echo("ACCEPTED  a complete pass of this source")
    return 1 if reasons else 0


@command.command()
@click.argument("files", type=_FILE, nargs=-1, required=True)
@output_options
def merge(files: tuple[Path, ...], output: Output) -> int:
    """Combine the reports of `review --shard`. It exits as the whole review would have."""
    report = merge_reports([read_report(file) for file in files])
    output.write(redact(report))
    return report.verdict.exit_code


@command.command()
def schema() -> None:
    """Print the JSON Schema of the report."""
    click.echo(to_json(schema_of(Report)))


def _read(file: Path | None) -> Report:
    return read_report(file) if file else last_report(Repository.find(Path.cwd()))
