"""Give a snapshot a Git folder of its own, which borrows the repository's objects.

Build backends derive versions and file lists from Git, and linters read `.gitignore` only inside
a repository. With a real history they all behave in a snapshot as they do in the checkout.
"""

import os
from pathlib import Path

from twinrun.source.git.repository import run_git
from twinrun.source.git.source import Source
from twinrun.system import store


def write_git_folder(source: Source, root: Path) -> None:
    repository, git_dir = source.repository, root / ".git"
    head = f"{source.history or 'ref: refs/heads/main'}\n"
    whole = repository.mirror or repository
    tags = whole.ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    packed = os.fsencode(f"{tags}\n" if tags else "")
    stores = dict.fromkeys(each.common_dir / "objects" for each in (repository, whole))
    objects = b"".join(os.fsencode(f"{each}\n") for each in stores)
    written = {"HEAD": head.encode(), "copied-tags": packed, "objects/info/alternates": objects}
    if all(_holds(git_dir / name, data) for name, data in written.items()):
        return
    store.remove(git_dir)
    for folder in ("objects/info", "refs", "info"):
        (git_dir / folder).mkdir(parents=True)
    (git_dir / "objects/info/alternates").write_bytes(objects)
    (git_dir / "config").write_text(_config(repository.hash_name))
    (git_dir / "HEAD").write_text(head)
    (git_dir / "packed-refs").write_bytes(packed)
    for owner, name in ((whole, "shallow"), (repository, "info/exclude")):
        if (owner.common_dir / name).is_file():
            (git_dir / name).write_bytes((owner.common_dir / name).read_bytes())
    if source.history:
        run_git(root, "-c", "core.splitIndex=false", "read-tree", source.history)
    (git_dir / "copied-tags").write_bytes(packed)


def _config(hash_name: str) -> str:
    core = "[core]\n\tbare = false\n\tautocrlf = false\n\tfsmonitor = false\n"
    if hash_name == "sha1":
        return f"{core}\trepositoryformatversion = 0\n"
    return f"{core}\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {hash_name}\n"


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data
