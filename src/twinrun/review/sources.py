"""Choose what to look at in the two sources, describe them, and see whether head held still."""

import re
from collections.abc import Iterator

from twinrun.model.report import FileRecord, Gap, Sources
from twinrun.project import agents
from twinrun.source import python as syntax
from twinrun.source.git import Comparison, Diff, FileChange, Source
from twinrun.source.git.conversions import is_lfs_pointer
from twinrun.source.git.diff import is_under
from twinrun.source.git.tree import SUBMODULE
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_CONTEXT = 3
_MOST_PATCHES = 300
_LARGEST_FILE = 512 * 2**10
_LARGEST_PATCH = 64 * 2**10
# Generated, or likely to hold a secret that no pattern would recognise.
_NO_PATCH = re.compile(r"(^|/)(\.env[^/]*|\.netrc|\.pypirc|id_\w+)$|\.(lock|pem|key|p12)$")


def without_own_files(diff: Diff) -> Diff:
    """Leave out the skill and the hook that twinrun installed for a coding agent."""

    def is_own(change: FileChange) -> bool:
        is_in_place = change.status != "renamed" and agents.may_be_installed(change.path)
        return is_in_place and agents.is_installation(change.path, change.old, change.new)

    return Diff(tuple(change for change in diff if not is_own(change)))


def focus_on(paths: tuple[str, ...], comparison: Comparison, diff: Diff) -> Diff:
    """Return the change, or just the named files, whether or not they changed."""
    if not paths:
        return diff
    base, head = comparison.base, comparison.head
    for path in paths:
        if path not in head.tree and not head.files(path) and not diff.under(path):
            raise InputError(
                f"{path} is not in head ({head.label})",
                "Check the path. A file that Git ignores is not reviewed.",
            )
    unchanged = (path for path in head.tree if is_under(path, paths) and path not in diff.paths)
    return Diff((*diff.under(*paths), *(FileChange(base, head, path, path) for path in unchanged)))


def describe(comparison: Comparison, diff: Diff) -> Sources:
    base, head = comparison.base, comparison.head
    if base is None:
        return Sources(head=head.record)
    shown = [change for change in diff if not _NO_PATCH.search(change.path)][:_MOST_PATCHES]
    base.prefetch(change.old_path for change in shown if change.old_path)
    if not head.is_working_tree:
        head.prefetch(change.new_path for change in shown if change.new_path)
    patches = {change.path: patch_of(change) for change in shown}
    files = tuple(
        FileRecord(
            change.path,
            change.status,
            change.old_path if change.status == "renamed" else None,
            patches.get(change.path),
        )
        for change in diff
    )
    return Sources(base.record, head.record, files)


def notes(comparison: Comparison) -> Iterator[str]:
    """Yield what the reader must know of the sources to understand the findings."""
    if comparison.other_bases:
        yield "A merge or rebase is in progress, so what either parent had counts as already there."
    sources = filter(None, (comparison.base, comparison.head))
    absent = {path for s in sources for path, entry in s.tree.items() if entry.mode == SUBMODULE}
    for path in sorted(absent):
        yield (
            f"Submodule {path} is empty on a side whose commit is not local. "
            "Fetch it with `git submodule update --init`."
        )
    for path in comparison.head.tree:
        if not path.isascii() and path.endswith(".py") and re.search("[\udc80-\udcff]", path):
            yield f"The name of {path} is not UTF-8, which stops many tools. Rename it."
    if _has_lfs_pointers(comparison):
        yield (
            "A Git LFS file that is not fetched, or is over 256 MiB, is only a pointer, so a test "
            "that reads it fails. Fetch it with `git lfs fetch --all`."
        )


def _has_lfs_pointers(comparison: Comparison) -> bool:
    source = comparison.base or comparison.head
    if b"filter=lfs" not in (source.read(".gitattributes") or b""):
        return False
    listing = source.repository.ask("ls-files", "-z", ":(attr:filter=lfs)") or ""
    if any(path in source.tree and path not in source.lfs_files for path in listing.split("\0")):
        return True
    # What a pull request adds or changes is in no index.
    head = comparison.head
    changed = [path for path, entry in head.tree.items() if source.tree.get(path) != entry]
    return any(is_lfs_pointer(data) for _, data in head.read_many(changed))


def source_gaps(head: Source, diff: Diff) -> Iterator[Gap]:
    if moved := head.moved():
        more = f" and {len(moved) - 1} more" if moved[1:] else ""
        yield Gap(
            f"{moved[0]}{more} changed during the review, so the findings may not match the files",
            "Run the review again. If a test rewrites that file, have it use a temporary one.",
        )
    for change in diff:
        if (entry := head.tree.get(change.path)) and entry.mode == SUBMODULE:
            yield Gap(
                f"submodule {change.path} changed, and its new commit is not local",
                "Fetch it with `git submodule update --init`.",
            )


def patch_of(change: FileChange, largest: int = _LARGEST_PATCH) -> str | None:
    """Return a unified diff, unless the file is binary or the diff too long to read."""
    if any(len(data) > _LARGEST_FILE or b"\0" in data for data in (change.old, change.new)):
        return None
    old, new = (_lines(data, change.path) for data in (change.old, change.new))
    groups: list[list[tuple[range, range]]] = []
    for hunk in change.hunks:
        if groups and hunk.old.start - groups[-1][-1][0].stop <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    patch = "\n".join(line for group in groups for line in _patch_lines(group, old, new))
    return patch if len(patch) <= largest else None


def _lines(data: bytes, path: str) -> list[str]:
    declares_encoding = path.endswith((".py", ".pyi")) and not data.isascii()
    text = syntax.parse(data).text if declares_encoding else userfiles.decode(data, path)
    return text.removesuffix("\n").split("\n") if text else []


def _patch_lines(group: list[tuple[range, range]], old: list[str], new: list[str]) -> list[str]:
    lead = min(_CONTEXT, group[0][0].start - 1)
    position = old_start = group[0][0].start - lead
    body = []
    for removed, added in group:
        body += [" " + old[number - 1] for number in range(position, removed.start)]
        body += ["-" + old[number - 1] for number in removed]
        body += ["+" + new[number - 1] for number in added]
        position = removed.stop
    body += [" " + line for line in old[position - 1 : position - 1 + _CONTEXT]]
    old_count = sum(not line.startswith("+") for line in body)
    new_count = sum(not line.startswith("-") for line in body)
    # An empty range is written as the line before it.
    starts = old_start - (not old_count), group[0][1].start - lead - (not new_count)
    return [f"@@ -{starts[0]},{old_count} +{starts[1]},{new_count} @@", *body]
