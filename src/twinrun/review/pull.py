"""A pull request as the subject of a review."""

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.finding import Finding, Place
from twinrun.model.report import Report
from twinrun.model.request import Request, Scope
from twinrun.source import github as forge
from twinrun.source.git import Diff, Repository, Source, diff_sources
from twinrun.system.errors import InputError


class Pull(Struct, frozen=True):
    """A pull request, and the checkout with its commits added from a private cache."""

    repository: Repository
    about: forge.PullRequest
    # Set where the checkout is its merge into the target branch, as in GitHub's own jobs.
    merge: forge.Merge | None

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
            mirror = forge.fetch_pull(github, about)
        merge = forge.checked_out_merge(checkout, about, mirror)
        about = replace(about, base=merge.base, head=merge.head) if merge else about
        return cls(checkout.with_mirror(mirror.repository), about, merge)

    def request(self, asked: Request) -> Request:
        return replace(
            asked,
            scope=Scope.RANGE,
            base_ref=self.about.base,
            head_ref=self.merge.commit if self.merge else self.about.head,
            untrusted=asked.untrusted or self.about.from_fork,
            pull_request=self.about.number,
        )

    def placed(self, report: Report) -> Report:
        """Return the report of a merge, with where its findings lie in the pull request itself."""
        if not self.merge:
            return report
        commits = self.merge.commit, self.merge.head
        back = diff_sources(*(Source.of_commit(self.repository, each) for each in commits))
        note = f"This is the merge of {self.merge.head[:7]} into {self.about.base_ref}."
        findings = tuple(replace(each, before_merge=_place(each, back)) for each in report.findings)
        return replace(report, findings=findings, notes=(note, *report.notes))


def _place(finding: Finding, back: Diff) -> Place | None:
    if not (change := back.by_old_path.get(finding.path or "")):
        return None
    lines = [line and change.line_in_head(line) for line in (finding.line, finding.end_line)]
    return Place(change.path, *lines)
