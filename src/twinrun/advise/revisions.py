"""Find the commits: the approved context, the head, the base and their merge base."""

import os
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Commits
from twinrun.advise.stores import open_store, refuse_partial_clone, require_commit
from twinrun.source import github as forge
from twinrun.source.git import Diff, Repository, Source, diff_sources
from twinrun.source.git.repository import run_git
from twinrun.source.git.scope import default_branches
from twinrun.source.git.tree import commit_tree
from twinrun.source.github.remote import find_remote, remote_names
from twinrun.system import store
from twinrun.system.errors import InputError

_MOST_MESSAGES = 30


class Revisions(Struct, frozen=True, dict=True):
    repository: Repository
    # It holds the context, which may have been fetched apart from the change.
    context_store: Repository
    commits: Commits
    # How the context was chosen, in a few words.
    context_origin: str
    # What the case files are kept under: it lasts from one head to the next.
    subject: str
    pull: forge.PullRequest | None = None

    @cached_property
    def context(self) -> Source:
        return raw_source(self.context_store, self.commits.context)

    @cached_property
    def head(self) -> Source:
        return raw_source(self.repository, self.commits.head)

    @cached_property
    def merge_base(self) -> Source:
        return raw_source(self.repository, self.commits.merge_base)

    @cached_property
    def diff(self) -> Diff:
        return diff_sources(self.merge_base, self.head)

    def description(self) -> str:
        """Return the pull request's title and body, and the commit messages."""
        log = self.repository.output(
            *("rev-list", "--reverse", "--no-merges", f"--max-count={_MOST_MESSAGES}"),
            *("--encoding=UTF-8", "--format=%B"),
            f"{self.commits.merge_base}..{self.commits.head}",
        )
        said = [self.pull.title, self.pull.body] if self.pull else []
        return "\n\n".join(filter(None, [*said, log.decode(errors="replace").strip()]))


class _Commit(Struct):
    sha: str


class _Branch(Struct):
    commit: _Commit


def raw_source(repository: Repository, commit: str) -> Source:
    """Return a commit's files, with submodules as links whatever is checked out."""
    return Source(repository, commit[:7], commit_tree(repository, commit), commit, commit)


def find_store(folder: Path, request: AdviceRequest) -> Repository | None:
    """Return the local Git store, or None if there is none and a pull request is named."""
    if request.source_repo:
        return open_store(request.source_repo)
    try:
        return Repository.find(folder, nested=True)
    except InputError:
        if request.pull_request and not request.local_sources:
            return None
        raise


def repository_key(local: Repository | None, request: AdviceRequest) -> str:
    """Return a key that the clones and worktrees of one repository share."""
    try:
        remote = find_remote(local, request.github_repository)
    except InputError:
        if local is None:
            raise
        common = local.common_dir
        return store.repository_key(common.parent if common.name == ".git" else common)
    slug = remote.slug.lower()
    return f"{slug.replace('/', '-')[:60]}-{store.digest([remote.api_url, slug])[:10]}"


def of_pull_request(
    github: forge.GitHub, local: Repository | None, request: AdviceRequest
) -> Revisions:
    assert request.pull_request
    pull = forge.resolve_pull(github, request.pull_request)
    context = request.tooling
    if request.source_repo and local:
        repository = local
        branch = f"branches/{quote(pull.default_branch)}"
        context = context or github.get(branch, _Branch).commit.sha
    else:
        mirror = forge.fetch_pull(github, pull)
        repository = mirror.repository
        if context is None:
            context = mirror.fetch_branch(pull.default_branch)
        elif forge.is_commit_id(context):
            mirror.fetch([context])
        else:
            raise InputError(f"--tooling {context} is not a full commit id", "Give all 40 digits.")
    origin = "--tooling" if request.tooling else f"{pull.default_branch} of {pull.slug}"
    context = require_commit(repository, context, "the context commit")
    commits = _commits(repository, context, pull.head, pull.base)
    return Revisions(repository, repository, commits, origin, f"pr-{pull.number}", pull)


def of_local_store(local: Repository, request: AdviceRequest) -> Revisions:
    refuse_partial_clone(local)
    head = request.head or "HEAD"
    may_fetch = not (request.tooling or request.local_sources or request.source_repo)
    if may_fetch and (found := _remote_context(local)):
        holder, context, origin = found
        base = request.base or local.commit(context) or _default_branch(local)
    else:
        holder, context = local, request.tooling or _default_branch(local)
        origin = "--tooling" if request.tooling else f"{context}, as the local store has it"
        base = request.base or _default_branch(local)
    commits = _commits(local, require_commit(holder, context, "the context commit"), head, base)
    number = request.pull_request
    subject = f"pr-{number}" if number else _branch_subject(local, commits.head)
    return Revisions(local, holder, commits, origin, subject)


def _remote_context(local: Repository) -> tuple[Repository, str, str] | None:
    """Return the store, commit and description of the remote's current default branch."""
    name = next(iter(remote_names(local)), None)
    url = local.ask("remote", "get-url", "--", name) if name else None
    if not url:
        return None
    if os.path.exists(local.root / url):
        url = str((local.root / url).resolve())
    if not (tip := forge.default_branch_tip(url)):
        return None
    holder = local
    if not local.commit(tip):
        mirror = forge.Mirror(url, history=False)
        mirror.fetch([tip])
        holder = mirror.repository
    return holder, tip, f"the default branch of {name}"


def _branch_subject(local: Repository, head: str) -> str:
    branch = local.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    if local.ask("merge-base", "--is-ancestor", head, "HEAD") is None:
        containing = ("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains")
        branch = local.ask(*containing, head, "refs/heads", "refs/remotes")
    return f"branch-{store.repository_key(Path('heads', branch or 'HEAD'))}"


def _default_branch(local: Repository) -> str:
    remedy = "Name the commits with --tooling and --base."
    try:
        refs = default_branches(local)
    except InputError as error:
        raise InputError(error.message, remedy) from None
    if not refs:
        raise InputError("there is no default branch to take the approved context from", remedy)
    # A local branch may hold what nobody has approved.
    order = [f"refs/remotes/{name}/" for name in remote_names(local)] + ["refs/remotes/"]
    return min(refs, key=lambda ref: [not ref.startswith(prefix) for prefix in order])


def _commits(repository: Repository, context: str, head: str, base: str) -> Commits:
    head = require_commit(repository, head, "the head")
    base = require_commit(repository, base, "the base")
    no_grafts = {"GIT_GRAFT_FILE": os.devnull}
    forks = run_git(
        repository.root, "merge-base", "--all", base, head, env=no_grafts
    ).stdout.split()
    if len(forks) > 1:
        raise InputError(
            f"base and head have {len(forks)} merge bases, so there is no one diff to judge",
            "Merge the base into the change, or rebase it.",
        )
    if not forks:
        remedy = "Run `git fetch --unshallow`." if repository.is_shallow else "Name another --base."
        raise InputError(f"{base[:10]} and {head[:10]} have no merge base here", remedy)
    return Commits(context, head, base, forks[0].decode())
