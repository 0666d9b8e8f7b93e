"""Git stores that exact commits are read from."""

import os
from pathlib import Path

from twinrun.source.git import Repository
from twinrun.source.git.repository import run_git
from twinrun.system.errors import InputError


def open_store(folder: Path) -> Repository:
    """Open the checkout or bare repository at exactly this folder, not one around it."""
    remedy = "Name the top folder of a clone, bare or not."
    if not folder.is_dir():
        raise InputError(f"the Git store {folder} does not exist", remedy)
    folder = folder.resolve()
    if (folder / ".git").exists():
        return refuse_partial_clone(Repository.find(folder, nested=True))
    answer = run_git(
        folder, "rev-parse", "--show-object-format", "--is-shallow-repository", "--git-dir"
    )
    hash_name, shallow, git_dir = [*os.fsdecode(answer.stdout).splitlines(), "", "", ""][:3]
    if git_dir != ".":
        raise InputError(f"{folder} is not a Git store", remedy)
    return refuse_partial_clone(
        Repository(folder, folder, folder, folder / "index", hash_name, shallow == "true")
    )


def refuse_partial_clone(repository: Repository) -> Repository:
    """Return the repository unless it is a partial clone, where reading could fetch."""
    promised = repository.ask("config", "--bool", "--get-regexp", r"^remote\..*\.promisor$") or ""
    if (
        "true" in promised.split()
        or repository.ask("config", "extensions.partialClone")
        or any(repository.common_dir.glob("objects/pack/*.promisor"))
    ):
        raise InputError(
            f"{repository.root} is a partial (promisor) clone, which may lack file contents",
            "Use a clone that was made without --filter.",
        )
    return repository


def require_commit(repository: Repository, ref: str, what: str) -> str:
    if commit := repository.commit(ref):
        return commit
    raise InputError(
        f"{repository.root} does not hold {what}, `{ref}`",
        "Check it, or fetch it there first: a local store is never fetched into.",
    )


def blob_sizes(repository: Repository, commit: str) -> dict[str, int]:
    """Return the sizes of a commit's files by object id, without reading them."""
    records = repository.output("ls-tree", "-r", "-l", "-z", "--full-tree", commit).split(b"\0")
    fields = (record.partition(b"\t")[0].split() for record in records[:-1])
    return {oid.decode(): int(size) for _, _, oid, size in fields if size.isdigit()}
