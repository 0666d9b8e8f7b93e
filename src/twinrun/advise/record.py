"""The record of a run, as posted on a pull request. It holds no text that a model wrote."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from twinrun.advise.evidence import AdviceEvidence, Digests
from twinrun.advise.policy import Policy
from twinrun.advise.result import Advice, Commits, Completion, Label, Published, Verdict
from twinrun.advise.rubrics import RUBRICS
from twinrun.source import github as forge
from twinrun.source.markdown import code_blocks
from twinrun.system.errors import InputError, UnavailableError

MARKER = "<!-- twinrun-advise-record -->"


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    schema_version: Literal[1]
    # OWNER/NAME, for a pull request on GitHub.
    repository: str | None
    pull_request: int | None
    commits: Commits
    digests: Digests
    tooling_revision: str | None
    provider: str | None
    model: str | None
    completion: Completion
    labels: tuple[Label, ...]
    verdicts: dict[str, Verdict]
    merge_eligible: bool

    def __post_init__(self) -> None:
        if self.merge_eligible or not self.verdicts.keys() <= set(RUBRICS):
            raise ValueError("it claims a rubric or an authority that advice does not have")


class _User(Struct):
    login: str


class _Comment(Struct):
    html_url: str = ""
    body: str | None = None
    user: _User | None = None
    created_at: str = ""
    updated_at: str = ""

    @property
    def author(self) -> str | None:
        return self.user.login if self.user else None

    @property
    def is_edited(self) -> bool:
        """Say whether it was edited. Anyone with write access can, under the author's name."""
        return self.created_at != self.updated_at


def record_of(advice: Advice, evidence: AdviceEvidence, pull: forge.PullRequest | None) -> Record:
    return Record(
        schema_version=1,
        repository=pull.slug if pull else None,
        pull_request=advice.pull_request,
        commits=advice.commits,
        digests=evidence.digests,
        tooling_revision=evidence.tooling.revision,
        provider=advice.provider,
        model=advice.model,
        completion=advice.completion,
        labels=tuple(advice.labels),
        verdicts=advice.verdicts,
        merge_eligible=False,
    )


def require_publisher(github: forge.GitHub, policy: Policy) -> None:
    remedy = "List the login under `publishers` in [tool.twinrun.advise] on the default branch."
    if not policy.publishers:
        raise InputError("the approved policy lets nobody post a record", remedy)
    if not policy.may_publish(github.login):
        raise InputError(f"the approved policy does not let {github.login} post a record", remedy)


def publish(github: forge.GitHub, pull: forge.PullRequest, text: str) -> str:
    """Post the record unless it is there already, and return the comment's address."""
    if (head := forge.resolve_pull(github, pull.number).head) != pull.head:
        raise UnavailableError(
            f"the pull request moved on to {head[:7]}, so the record was not posted", "Run again."
        )
    own = [comment for comment in _marked(github, pull) if comment.author == github.login]
    if own and (own[-1].body or "").strip() == text.strip() and not own[-1].is_edited:
        return own[-1].html_url
    posted = github.send("POST", f"issues/{pull.number}/comments", {"body": text})
    return msgspec.convert(posted, _Comment).html_url


def read_records(
    github: forge.GitHub, pull: forge.PullRequest, policy: Policy, evidence: AdviceEvidence
) -> tuple[Published, ...]:
    return tuple(_read(comment, pull, policy, evidence) for comment in _marked(github, pull))


def _marked(github: forge.GitHub, pull: forge.PullRequest) -> Iterator[_Comment]:
    comments = github.pages(f"issues/{pull.number}/comments", _Comment)
    return (comment for comment in comments if (comment.body or "").startswith(MARKER))


def _read(
    comment: _Comment, pull: forge.PullRequest, policy: Policy, evidence: AdviceEvidence
) -> Published:
    def refused(reason: str) -> Published:
        return Published(url=comment.html_url, author=comment.author, refused=reason)

    if not policy.may_publish(comment.author):
        return refused("its author is not an approved publisher")
    if comment.is_edited:
        return refused("it was edited after it was posted")
    try:
        [text] = (each.text for each in code_blocks(comment.body or "") if each.language == "json")
        record = msgspec.json.decode(text, type=Record)
    except (ValueError, msgspec.DecodeError):
        return refused("it does not fit the record's schema")
    if (record.repository, record.pull_request) != (pull.slug, pull.number):
        return refused("it is for another pull request")
    if record.commits.head != pull.head:
        return refused("it is for another head")
    if {Label.SHADOW, Label.PROSPECTIVE} & set(record.labels):
        return refused("it is from a shadow or prospective run")
    return Published(
        url=comment.html_url,
        author=comment.author,
        verdicts=record.verdicts,
        labels=record.labels,
        same_basis=(record.commits, record.digests) == (evidence.commits, evidence.digests),
    )
