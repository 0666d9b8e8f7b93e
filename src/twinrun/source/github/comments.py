"""Keep one summary comment up to date on a pull request, and say each remark on a line once."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from twinrun.source.github.client import GitHub, GitHubError, User
from twinrun.source.github.pulls import PullRequest

# GitHub refuses a body past 65,536 characters, and the marker needs room.
LONGEST_BODY = 65_000
# More would bury the conversation, and the summary has them all.
_MOST_REMARKS = 30
_SUMMARY_MARK = "<!-- twinrun:review -->"
_REMARK_MARK = re.compile(r"<!-- twinrun:finding (\w+) -->")
_HUNK = re.compile(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_NOT_IN_DIFF = re.compile(r"could not be resolved|part of the (diff|pull request)")


class DiffMovedError(Exception):
    """A line has left the diff, and GitHub takes all of a review or none."""


class Remark(NamedTuple):
    """`key` names it from one push to the next."""

    key: str
    path: str
    line: int
    body: str


class _Comment(Struct):
    id: int
    body: str = ""
    html_url: str = ""
    # None for a deleted account.
    user: User | None = None


class _File(Struct):
    filename: str
    # Absent for a binary or a very large file.
    patch: str = ""


def post_summary(github: GitHub, pull: PullRequest, text: str) -> str:
    """Returns the comment's address."""
    body, comments = f"{_SUMMARY_MARK}\n{text}", f"issues/{pull.number}/comments"
    own = next((c for c in _own(github, comments) if c.body.startswith(_SUMMARY_MARK)), None)
    if own is None:
        return str(github.send("POST", comments, {"body": body}).get("html_url", pull.url))
    if own.body != body:
        github.send("PATCH", f"issues/comments/{own.id}", {"body": body})
    return own.html_url


def post_remarks(github: GitHub, pull: PullRequest, remarks: Sequence[Remark]) -> int:
    """Post the new remarks on lines that the diff shows, as one review, and return how many."""
    if not remarks:
        return 0
    earlier = _own(github, f"pulls/{pull.number}/comments")
    made = {found[1] for comment in earlier if (found := _REMARK_MARK.match(comment.body))}
    files = github.pages(f"pulls/{pull.number}/files", _File)
    shown = {file.filename: list(_spans(file.patch)) for file in files}
    placed = [r for r in remarks if any(r.line in span for span in shown.get(r.path, ()))]
    comments = [
        {
            "path": remark.path,
            "line": remark.line,
            "side": "RIGHT",
            "body": f"<!-- twinrun:finding {remark.key} -->\n{remark.body}",
        }
        # Cut first, so that running again does not post the next thirty.
        for remark in placed[:_MOST_REMARKS]
        if remark.key not in made
    ]
    if not comments:
        return 0
    review = {
        "commit_id": pull.head,
        "event": "COMMENT",
        "body": "New findings of twinrun. Its summary comment has the verdict.",
        "comments": comments,
    }
    try:
        github.send("POST", f"pulls/{pull.number}/reviews", review)
    except GitHubError as error:
        if error.status == 422 and "pending review" in error.message:
            remedy = f"Submit or discard the review that {github.login} has begun, and run again."
            raise GitHubError(error.message, remedy, error.status) from None
        if error.status == 422 and _NOT_IN_DIFF.search(error.message):
            raise DiffMovedError from None
        raise
    return len(comments)


def _own(github: GitHub, path: str) -> Iterator[_Comment]:
    """Anyone can type a marker, so it counts only in a comment of this token's."""
    return (c for c in github.pages(path, _Comment) if c.user and c.user.login == github.login)


def _spans(patch: str) -> Iterator[range]:
    for start, size in _HUNK.findall(patch):
        yield range(int(start), int(start) + int(size or 1))
