"""A pull request as the subject of a review."""

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.request import Request, Scope
from twinrun.source import github as forge
from twinrun.source.git import Repository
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
