"""`twinrun review --post`."""

import click

from twinrun.cli.failure import explain
from twinrun.model.report import Report
from twinrun.render import markdown, summary
from twinrun.render.text import counted, one_line
from twinrun.review.pull import Pull
from twinrun.source import github as forge
from twinrun.source.github import comments
from twinrun.system.errors import InputError


def post_report(pull: Pull, report: Report) -> bool:
    """Comment on the pull request, and return False, with the error shown, if that failed."""
    try:
        with forge.connect(pull.repository) as github:
            _say(_publish(pull, github, report))
    except forge.ReadOnlyTokenError as error:
        # GitHub gives a fork's workflow no other token, and the contributor cannot change that.
        if not pull.about.from_fork:
            explain(error)
            return False
        _say("Not posted: the token of a fork's pull request may only read.")
    except (forge.GitHubError, InputError) as error:
        explain(error)
        return False
    return True


def _publish(pull: Pull, github: forge.GitHub, report: Report) -> str:
    if forge.resolve_pull(github, pull.about.number).head != pull.about.head:
        return "Not posted: the pull request has a newer commit than the one reviewed."
    text = markdown.render(report, limit=comments.LONGEST_BODY)
    address = comments.post_summary(github, pull.about, text)
    remarks = [
        comments.Remark(f.id, place.path, place.line, markdown.finding_text(f, with_place=False))
        for f in summary.new_findings(report)
        if (place := f.place_in_change) and place.line
        if summary.kind(f) not in ("accepted", "intended")
    ]
    try:
        added = comments.post_remarks(github, pull.about, remarks)
    except comments.DiffMovedError:
        return f"Posted {address}, but no inline comment: the diff has changed since it was read."
    except forge.GitHubError:
        _say(f"Posted {address}, but no inline comment.")
        raise
    return f"Posted {address}, and {counted(added, 'new inline comment')}."


def _say(text: str) -> None:
    click.echo(one_line(text), err=True)
