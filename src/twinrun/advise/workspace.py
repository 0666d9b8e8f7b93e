"""The folder that a model may read: the context, the head and the dependencies, read-only."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from twinrun.advise.dependencies import Dependency
from twinrun.advise.revisions import Revisions
from twinrun.advise.stores import blob_sizes
from twinrun.source.git import Source
from twinrun.source.git.tree import SUBMODULE, SYMLINK
from twinrun.system import store
from twinrun.system.errors import InputError

MOST_SOURCE_BYTES = 512 * 2**20
SPARE_DISK_BYTES = 2 * 2**30

# An agent would load these as its settings or instructions, or let them hide files from a search.
_ACTIVE = re.compile(
    r"(agents|claude)(\.local|\.override)?\.md|\.(claude|codex|agents|kiro|amazonq|pi)|\.mcp\.json"
    r"|\.(rg|fd)?ignore",
    re.IGNORECASE,
)
# Names that some file system reads as a way out, or as Git's own folder.
_UNSAFE_ON_WINDOWS = r"|.*[\\:].*" if os.name == "nt" else ""
_UNSAFE = re.compile(r"\.{0,2}|\.git[. ]*|git~1" + _UNSAFE_ON_WINDOWS, re.IGNORECASE)
_INERT = ".inert"


def inert(path: str) -> str:
    """Return a file's path in the workspace, renamed if an agent would load it as settings."""
    parts = ((part, re.sub(r"(\.inert)+$", "", part)) for part in path.split("/"))
    return "/".join(part + _INERT if _ACTIVE.fullmatch(stem) else part for part, stem in parts)


def links_left_out(revisions: Revisions) -> tuple[str, ...]:
    """Return the symlinks, which no workspace holds. Refuse a submodule, or a changed link."""
    links = set()
    for folder, source in (("code", revisions.head), ("approved", revisions.context)):
        for path, entry in source.tree.items():
            is_changed = source is revisions.head and revisions.merge_base.tree.get(path) != entry
            if entry.mode == SUBMODULE or (entry.mode == SYMLINK and is_changed):
                kind = "symlink that the change sets" if entry.mode == SYMLINK else "submodule"
                raise InputError(
                    f"{folder}/{path} is a {kind} at {source.label}, and a model is given "
                    "regular files only",
                    "Replace it with what it points to, or use `twinrun review`, which allows it.",
                )
            if entry.mode == SYMLINK:
                links.add(path)
    return tuple(sorted(links))


def checked_size(revisions: Revisions, dependencies: Sequence[Dependency] = ()) -> int:
    """Return the size of the sources without reading them, or raise if it is too large."""
    head, base = revisions.head, revisions.merge_base
    sources = (revisions.context, head, *(each.source for each in dependencies))
    # Of the merge base, only what the change replaced is read.
    replaced = [path for path, entry in base.tree.items() if head.tree.get(path) != entry]
    size = _size(base, replaced) + sum(_size(source, list(source.tree)) for source in sources)
    if size > MOST_SOURCE_BYTES:
        raise InputError(
            f"the sources take {size / 2**20:,.0f} MiB, and the limit is "
            f"{MOST_SOURCE_BYTES >> 20} MiB",
            "Move large files out of Git, or leave out dependencies with `locks`.",
        )
    return size


@contextlib.contextmanager
def open_workspace(
    parent: str | None, repository: Path, owner: Path, size: int, *, keep: bool
) -> Iterator[Path]:
    """Make an empty private folder, and remove abandoned ones. The caller has `owner` locked."""
    folder = Path(parent or tempfile.gettempdir()).resolve()
    if folder.is_relative_to(repository):
        raise InputError(
            f"{folder} is inside the repository, whose settings a provider would then find",
            "Point TMPDIR or the operator's `workspaces` outside it.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    prefix = f"twinrun-advise-{store.digest(owner)[:10]}-"
    for abandoned in folder.glob(f"{prefix}*"):
        with contextlib.suppress(OSError):
            store.remove(abandoned)
    if (free := shutil.disk_usage(folder).free) < size + SPARE_DISK_BYTES:
        raise InputError(
            f"{folder} has {free / 2**30:.1f} GiB free, and the workspace needs "
            f"{size / 2**20:,.0f} MiB with {SPARE_DISK_BYTES >> 30} GiB to spare",
            "Free some space, or point TMPDIR or the operator's `workspaces` elsewhere.",
        )
    root = Path(tempfile.mkdtemp(prefix="twinrun-kept-" if keep else prefix, dir=folder))
    try:
        yield root
    finally:
        if not keep:
            store.remove(root)


def fill(root: Path, revisions: Revisions, dependencies: Sequence[Dependency], diff: str) -> None:
    _write_tree(root / "approved", revisions.context)
    _write_tree(root / "code", revisions.head)
    (root / "dependencies").mkdir()
    for dependency in dependencies:
        folder = root / "dependencies" / inert(dependency.pin.name)
        _write_tree(folder, dependency.source)
        for path, end in dependency.links.items():
            link = _place(folder, path)
            # Straight to the end, since a folder's link on the way is not kept.
            link.symlink_to(os.path.relpath(folder / inert(end), link.parent))
    (root / "change.diff").write_bytes(diff.encode(errors="replace"))
    for parent, _, names in os.walk(root, topdown=False):
        for file in (Path(parent, name) for name in names):
            if not file.is_symlink():
                file.chmod(0o400)
        os.chmod(parent, 0o500)


def _size(source: Source, paths: list[str]) -> int:
    assert source.commit
    sizes = blob_sizes(source.repository, source.commit)
    return sum(sizes.get(source.tree[path].oid, 0) for path in paths)


def _write_tree(folder: Path, source: Source) -> None:
    folder.mkdir()
    regular = (path for path, entry in source.tree.items() if entry.mode != SYMLINK)
    for path, data in source.read_many(regular):
        try:
            with _place(folder, path).open("xb") as file:
                file.write(data)
        except (FileExistsError, NotADirectoryError):
            message = f"{folder.name}/{path} has the same name as another file on this disk"
            raise InputError(message, "Rename one of them.") from None


def _place(folder: Path, path: str) -> Path:
    file = folder / inert(path)
    if any(map(_UNSAFE.fullmatch, path.split("/"))):
        raise InputError(
            f"{folder.name}/ would hold an unsafe path: {path}", "Remove or rename it."
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    return file
