"""GitHub: its API, its pull requests, and a private Git cache of their exact commits."""

from twinrun.source.github.client import GitHub, GitHubError, ReadOnlyTokenError, connect
from twinrun.source.github.mirror import Mirror, default_branch_tip, is_commit_id
from twinrun.source.github.pulls import (
    Merge,
    PullRequest,
    checked_out_merge,
    fetch_pull,
    resolve_pull,
)

__all__ = [
    "GitHub",
    "GitHubError",
    "Merge",
    "Mirror",
    "PullRequest",
    "ReadOnlyTokenError",
    "checked_out_merge",
    "connect",
    "default_branch_tip",
    "fetch_pull",
    "is_commit_id",
    "resolve_pull",
]
