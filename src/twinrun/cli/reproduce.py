"""`twinrun reproduce`."""

from pathlib import Path

import click

from twinrun.checks.validation.supplied import NOT_ISOLATED
from twinrun.checks.validation.trial import Ending
from twinrun.cli.options import json_option
from twinrun.cli.progress import progress
from twinrun.cli.trust_options import trust_options
from twinrun.model.check import ExecutedOn
from twinrun.model.finding import Finding
from twinrun.model.request import Request
from twinrun.render.json import to_json
from twinrun.render.terminal import finding_line
from twinrun.render.text import one_line, plain
from twinrun.review import Options
from twinrun.review.keep import save_reproduction
from twinrun.review.pull import Pull
from twinrun.review.replay import Replayed, find_finding, replay, review_with
from twinrun.runtime.session import Trust
from twinrun.source.git import Repository
from twinrun.system.redact import redact

EXAMPLES = """\b
Examples:
  twinrun reproduce 7c1e                             the start of an id is enough
  twinrun reproduce 7c1e --save tests/test_total.py

\b
Exit status: 0 head passes, 1 head fails, 2 usage error, 3 no conclusion.
"""

_EXIT_CODES = {Ending.PASSED: 0, Ending.FAILED: 1, Ending.INCONCLUSIVE: 3}
_COLOURS = {Ending.PASSED: "green", Ending.FAILED: "red", Ending.INCONCLUSIVE: "yellow"}


@click.command(epilog=EXAMPLES)
@click.argument("finding_id", metavar="ID")
@click.option(
    "--save",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write it to this new file as a pytest test, in the project's style.",
)
@json_option
@trust_options
def command(*, finding_id: str, save: Path | None, as_json: bool, trust: Trust) -> int:
    """Run a finding of a review on its base, and on head as it is now."""
    repository = Repository.find(Path.cwd())
    report, overrides = review_with(repository, finding_id)
    finding = find_finding(report, finding_id)
    if save:
        with progress() as listener:
            options = Options(overrides=overrides, listener=listener)
            notes = save_reproduction(repository, report, finding, save, options)
        said = one_line(" ".join([f"Saved {save}.", *notes]))
        data = {"id": finding.id, "saved": str(save), "notes": notes}
        click.echo(to_json(data) if as_json else said)
        return 0
    if report.request and (number := report.request.pull_request):
        repository = Pull.open(repository, number, Request(), post=False).repository
    with progress() as listener:
        options = Options(overrides=overrides, trust=trust, listener=listener)
        base, head = replay(repository, report, finding, options)
    if as_json:
        sides = {"base": base and _as_data(base), "head": _as_data(head)}
        click.echo(to_json(redact({"finding": finding, **sides})))
    else:
        click.echo(redact(_as_text(finding, base, head)))
    return _EXIT_CODES[head.trial.ending]


def _as_data(side: Replayed) -> dict[str, object]:
    trial = side.trial
    return {
        "source": side.source,
        "outcome": trial.ending,
        "reason": trial.said or None,
        "remedy": trial.remedy,
        "executed_on": trial.executed_on,
    }


def _as_text(finding: Finding, base: Replayed | None, head: Replayed) -> str:
    lines = [finding_line(finding), ""]
    if finding.reproduction:
        script = plain(finding.reproduction.script).strip("\n").splitlines()
        lines += [*(f"    {line}".rstrip() for line in script), ""]
    sides = {
        f"{role} ({one_line(side.source.label)})": side
        for role, side in (("base", base), ("head", head))
        if side
    }
    for name, side in sides.items():
        trial = side.trial
        ending = click.style(trial.ending, fg=_COLOURS[trial.ending], bold=True)
        lines.append(f"{name:{max(map(len, sides))}}  {ending}  {one_line(trial.said)}".rstrip())
    if head.trial.executed_on is ExecutedOn.TRUSTED_HOST:
        lines.append(f"{NOT_ISOLATED.capitalize()}.")
    if head.trial.remedy:
        lines.append(f"     next: {one_line(head.trial.remedy)}")
    return "\n".join(lines)
