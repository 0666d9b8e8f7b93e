"""A pull request's exact commits."""

import os
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from twinrun.source.git import Repository
from twinrun.source.github.client import GitHub, GitHubError, User
from twinrun.source.github.mirror import Mirror
from twinrun.system.errors import InputError

_CommitId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]


class PullRequest(Struct, frozen=True, kw_only=True):
    """`title`, `body` and `head_ref` are the author's own text."""

    slug: str
    number: int
    url: str
    title: str
    body: str
    author: str | None
    base: str
    base_ref: str
    head: str
    head_ref: str
    from_fork: bool
    # Of the repository that the pull request goes to. Nothing is fetched from a fork.
    clone_url: str
    default_branch: str


class Merge(NamedTuple):
    """A merge of a pull request into its target branch."""

    commit: str
    base: str
    head: str


class _Repository(Struct):
    full_name: str
    clone_url: str = ""
    default_branch: str = "main"


class _Head(Struct):
    sha: _CommitId
    ref: str = ""
    # None once a fork has been deleted.
    repo: _Repository | None = None


class _Base(Struct):
    sha: _CommitId
    ref: str
    repo: _Repository


class _Pull(Struct):
    base: _Base
    head: _Head
    html_url: str = ""
    title: str = ""
    body: str | None = None
    user: User | None = None


def resolve_pull(github: GitHub, number: int) -> PullRequest:
    try:
        pull = github.get(f"pulls/{number}", _Pull)
    except GitHubError as error:
        if error.status != 404:
            raise
        message = f"{github.slug} has no pull request {number}, or it is private"
        raise InputError(message, f"Check the number. {error.remedy}") from None
    target, source = pull.base.repo, pull.head.repo
    return PullRequest(
        slug=target.full_name,
        number=number,
        url=pull.html_url,
        title=pull.title,
        body=pull.body or "",
        author=pull.user.login if pull.user else None,
        base=pull.base.sha,
        base_ref=pull.base.ref,
        head=pull.head.sha,
        head_ref=pull.head.ref,
        from_fork=source is None or source.full_name.lower() != target.full_name.lower(),
        clone_url=target.clone_url,
        default_branch=target.default_branch,
    )


def fetch_pull(github: GitHub, pull: PullRequest) -> Mirror:
    """Return the private cache, once it holds base, head, their history and the tags."""
    api_host, host = urlsplit(github.api_url).hostname, urlsplit(pull.clone_url).hostname
    mirror = Mirror(pull.clone_url, github.token if api_host in (host, f"api.{host}") else None)
    refs = (f"refs/pull/{pull.number}/head", f"refs/heads/{pull.base_ref}")
    mirror.fetch((pull.base, pull.head), reachable_from=refs, tags=True)
    return mirror


def checked_out_merge(checkout: Repository, pull: PullRequest, mirror: Mirror) -> Merge | None:
    """Return the merge of the pull request that is checked out, with its parents in the mirror."""
    commit = checkout.commit("HEAD")
    # Read from the commit itself, since a shallow clone hides its parents.
    header = (checkout.ask("cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    if not commit or len(parents) != 2:
        return None
    merge = Merge(commit, *parents)
    event = os.environ.get("GITHUB_REF"), os.environ.get("GITHUB_SHA")
    if event == (f"refs/pull/{pull.number}/merge", commit):
        # The job's own merge counts, though either branch may have moved since.
        mirror.fetch(parents)
        return merge
    if merge.head != pull.head:
        return None
    # The first parent is trusted as base, so it must be the target branch's own.
    tip = pull.base if merge.base == pull.base else mirror.fetch_branch(pull.base_ref)
    is_on_target = mirror.repository.ask("merge-base", "--is-ancestor", merge.base, tip) is not None
    return merge if is_on_target else None
