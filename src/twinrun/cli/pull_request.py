"""`twinrun review --pr N` and `--post`."""

import click
from msgspec import Struct
from msgspec.structs import replace

from twinrun.cli.failure import explain
from twinrun.model.report import Report
from twinrun.model.request import Request, Scope
from twinrun.render import markdown, summary
from twinrun.render.text import counted, one_line
from twinrun.source import github as forge
from twinrun.source.git import Repository
from twinrun.source.github import comments
from twinrun.system.errors import InputError


class Pull(Struct, frozen=True):
    """A pull request, with its commits in a private cache that stands in for the checkout."""

    checkout: Repository
    repository: Repository
    about: forge.PullRequest

    @classmethod
    def open(cls, checkout: Repository, number: int, request: Request, *, post: bool) -> "Pull":
        if request.scope not in (Scope.AUTO, Scope.RANGE) or request.base_ref or request.head_ref:
            remedy = "Leave out --scope, --base-ref and --head-ref."
            raise InputError("--pr names both commits by itself", remedy)
        if post and (request.shard or request.paths or request.checks):
            raise InputError(
                "--post would put the verdict on a part in place of that on the whole",
                "Leave out --shard, --check and paths, or leave out --post.",
            )
        with forge.connect(checkout) as github:
            if post and not github.token:
                remedy = "Set GH_TOKEN, or GH_ENTERPRISE_TOKEN for your own server."
                raise InputError("--post needs a token", remedy)
            about = forge.resolve_pull(github, number)
            return cls(checkout, forge.fetch_pull(github, about).repository, about)

    def request(self, asked: Request) -> Request:
        return replace(
            asked,
            scope=Scope.RANGE,
            base_ref=self.about.base,
            head_ref=self.about.head,
            untrusted=asked.untrusted or self.about.from_fork,
            pull_request=self.about.number,
        )

    def post(self, report: Report) -> bool:
        """False if it failed. The report is already shown, so no failure here may hide it."""
        try:
            with forge.connect(self.checkout) as github:
                _say(self._publish(github, report))
        except forge.ReadOnlyTokenError as error:
            # GitHub gives a fork's workflow no other token, and the contributor cannot mend that.
            if not self.about.from_fork:
                explain(error)
                return False
            _say("Not posted: the token of a fork's pull request may only read.")
        except (forge.GitHubError, InputError) as error:
            explain(error)
            return False
        return True

    def _publish(self, github: forge.GitHub, report: Report) -> str:
        if forge.resolve_pull(github, self.about.number).head != self.about.head:
            return "Not posted: the pull request has a newer commit than the one reviewed."
        text = markdown.render(report, limit=comments.LONGEST_BODY)
        address = comments.post_summary(github, self.about, text)
        remarks = [
            comments.Remark(f.id, f.path, f.line, markdown.finding_text(f, with_place=False))
            for f in summary.new_findings(report)
            if f.path and f.line and not f.accepted
        ]
        added = comments.post_remarks(github, self.about, remarks)
        return f"Posted {address}, and {counted(added, 'new inline comment')}."


def _say(text: str) -> None:
    click.echo(one_line(text), err=True)
