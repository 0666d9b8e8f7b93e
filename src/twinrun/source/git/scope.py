"""Turn a scope and its refs into the two sources to compare."""

import logging
import os

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.request import Scope
from twinrun.source.git.repository import Repository
from twinrun.source.git.source import Source
from twinrun.system.errors import InputError
from twinrun.system.process.overlap import side_by_side

_USUAL_NAMES = ("main", "master", "trunk", "develop", "development", "dev", "default", "devel")

_log = logging.getLogger(__name__)


class Comparison(Struct, frozen=True):
    base: Source | None
    head: Source
    # The other parents of a merge or rebase in progress. What they had is not new either.
    other_bases: tuple[Source, ...] = ()


def resolve_scope(
    repository: Repository, scope: Scope, base_ref: str | None = None, head_ref: str | None = None
) -> Comparison:
    """Return the two sources that a scope compares. Raises InputError for a bad ref."""
    _refuse_unused_refs(scope, base_ref, head_ref)
    found = _resolve(repository, scope, base_ref, head_ref)
    bases = [f"{each.label} ({each.commit})" for each in (found.base, *found.other_bases) if each]
    _log.info("scope %s: %s against %s", scope, found.head.label, " and ".join(bases) or "nothing")
    return found


def _resolve(
    repository: Repository, scope: Scope, base_ref: str | None, head_ref: str | None
) -> Comparison:
    if scope is Scope.RANGE:
        name = head_ref or "HEAD"
        commit = resolve_commit(repository, name)
        head = Source.of_commit(repository, commit, name)
        return Comparison(_fork_point(repository, base_ref, [commit]), head)
    if scope is Scope.FULL:
        return Comparison(None, Source.of_working_tree(repository))
    history = repository.commit("HEAD")
    read_head = Source.of_index if scope is Scope.INDEX else Source.of_working_tree
    head, bases = side_by_side(
        lambda: read_head(repository, history),
        lambda: _bases(repository, scope, base_ref, history),
    )
    # With the checkout's line ends, so that what Git converted cannot tell the sides apart.
    base, *others = (replace(each, crlf=head.crlf) for each in bases)
    return Comparison(base, head, tuple(others))


def _bases(
    repository: Repository, scope: Scope, base_ref: str | None, history: str | None
) -> list[Source]:
    """Base, then the other parents of a merge or rebase in progress."""
    if history is None:
        if base_ref:
            return [Source.of_commit(repository, resolve_commit(repository, base_ref))]
        return [Source.empty(repository)]
    merging = _being_merged(repository)
    incoming = [*merging, *_being_replayed(repository)]
    if scope is Scope.AUTO:
        base = _fork_point(repository, base_ref, [history, *merging])
    else:
        base = Source.of_commit(repository, history, "HEAD")
    parents = dict.fromkeys([history, *incoming] if incoming else [])
    return [base, *(Source.of_commit(repository, each) for each in parents if each != base.commit)]


def resolve_commit(repository: Repository, ref: str) -> str:
    if commit := repository.commit(ref):
        return commit
    if repository.is_shallow:
        raise _lacking(repository, f"has no commit `{ref}`")
    remedy = "Name a branch, tag or commit; `git branch -a` lists the branches."
    raise InputError(f"`{ref}` is not a commit in this repository", remedy)


def default_branches(repository: Repository) -> list[str]:
    """Return the default branch, local and remote, as far as each exists.

    Empty if there is no other.
    """
    listing = repository.ask(
        "for-each-ref", "--format=%(refname) %(symref) %(HEAD)", "refs/heads", "refs/remotes"
    )
    refs, declared, current = [], {}, None
    for line in (listing or "").splitlines():
        ref, target, mark = line.split(" ", 2)
        if target:
            declared[ref.split("/")[2]] = _branch_name(target)
        else:
            refs.append(ref)
        if mark == "*":
            current = ref
    names = {_branch_name(ref) for ref in refs}
    known = [
        declared.get("upstream"),
        declared.get("origin"),
        *declared.values(),
        *_USUAL_NAMES[:2],
    ]
    name = next((name for name in known if name in names), None)
    if name is None:
        known = [repository.ask("config", "init.defaultBranch"), *_USUAL_NAMES]
        name = next((name for name in known if name in names), None)
    if name is None and len(names) > 1:
        raise InputError(
            f"cannot tell which is the default branch: {', '.join(sorted(names)[:8])}",
            "Name it with --base-ref, or review what is not yet committed with --scope worktree.",
        )
    if name is None and _is_cut_short(repository):
        # A clone of one branch cannot tell whether that branch is the change.
        return []
    matching = [ref for ref in refs if name in (None, _branch_name(ref))]
    # On the default branch itself, the change is what has not been pushed.
    return [ref for ref in matching if ref != current] or matching


def _fork_point(repository: Repository, base_ref: str | None, heads: list[str]) -> Source:
    if base_ref:
        label, bases = base_ref, [resolve_commit(repository, base_ref)]
    elif bases := default_branches(repository):
        label = bases[0].split("/", 2)[2]
    elif _is_cut_short(repository):
        raise _lacking(repository, "has no branch to compare with")
    else:
        label, bases = "HEAD", heads[:1]
    # Given several commits after the first, Git answers for a merge of them: the latest fork.
    forks = [fork for head in heads if (fork := repository.ask("merge-base", head, *bases))]
    if len(forks) > 1:
        forks = (repository.ask("merge-base", "--independent", *forks) or "").split()
    if forks:
        return Source.of_commit(repository, forks[0], label)
    if repository.is_shallow:
        raise _lacking(repository, f"does not reach the merge base with `{label}`")
    raise InputError(f"`{label}` shares no history with head", "Name another with --base-ref.")


def _is_cut_short(repository: Repository) -> bool:
    return repository.is_shallow or _fetches_one_branch(repository)


def _fetches_one_branch(repository: Repository) -> bool:
    refspecs = repository.ask("config", "--get-all", "remote.origin.fetch")
    return refspecs is not None and "*" not in refspecs


def _lacking(repository: Repository, what: str) -> InputError:
    """Return the error for an incomplete clone, with the command that fetches the rest."""
    kind, command = "single-branch", "git fetch"
    if repository.is_shallow:
        kind, command = "shallow", "git fetch --unshallow"
    if _fetches_one_branch(repository):
        command = f"git remote set-branches origin '*' && {command}"
    remedy = f"Fetch the rest with `{command}`; in GitHub Actions set `fetch-depth: 0`."
    return InputError(f"this {kind} clone {what}", remedy)


def _branch_name(ref: str) -> str:
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]


def _being_merged(repository: Repository) -> list[str]:
    # Git runs pre-merge-commit before it writes MERGE_HEAD, but names each parent in a variable.
    named = (name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_"))
    return _commits_in(repository, "MERGE_HEAD") or [c for c in named if repository.commit(c)]


def _being_replayed(repository: Repository) -> list[str]:
    # Git can leave REBASE_HEAD behind after the rebase has ended.
    is_rebasing = any(repository.git_dir.glob("rebase-*"))
    return _commits_in(repository, "REBASE_HEAD" if is_rebasing else "CHERRY_PICK_HEAD")


def _commits_in(repository: Repository, name: str) -> list[str]:
    file = repository.git_dir / name
    return file.read_text().split() if file.exists() else []


def _refuse_unused_refs(scope: Scope, base_ref: str | None, head_ref: str | None) -> None:
    if head_ref and scope is not Scope.RANGE:
        raise InputError(f"--head-ref has no meaning with --scope {scope}", "Add --scope range.")
    if base_ref and scope not in (Scope.AUTO, Scope.RANGE):
        remedy = "Use --scope auto or --scope range."
        raise InputError(f"--base-ref has no meaning with --scope {scope}", remedy)
