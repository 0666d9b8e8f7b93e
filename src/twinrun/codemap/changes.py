"""How the source differs from that which was mapped."""

from collections.abc import Mapping

from msgspec import Struct

from twinrun.codemap.inventory import Listing
from twinrun.source.git import Entry, Source, diff_sources
from twinrun.source.git.tree import FILE

_MOST_EDITED_RENAMES = 300


class Changes(Struct, frozen=True):
    added: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    # New names by old. One that was also edited is among the modified too.
    renamed: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.deleted or self.renamed)

    def describe(self) -> list[str]:
        return [
            *(f"{old} became {new}" for old, new in self.renamed.items()),
            *(f"{path} changed" for path in self.modified),
            *(f"{path} is gone" for path in self.deleted),
            *(f"{path} is new" for path in self.added),
        ]


def changes_since(mapped: Mapping[str, str], listing: Listing) -> Changes:
    now = listing.blobs
    added, deleted = sorted(now.keys() - mapped.keys()), sorted(mapped.keys() - now.keys())
    renamed = _renames({path: mapped[path] for path in deleted}, added, listing.source)
    before = {renamed.get(path, path): blob for path, blob in mapped.items()}
    return Changes(
        added=tuple(path for path in added if path not in before),
        modified=tuple(path for path, blob in now.items() if before.get(path, blob) != blob),
        deleted=tuple(path for path in deleted if path not in renamed),
        renamed=renamed,
    )


def _renames(deleted: Mapping[str, str], added: list[str], source: Source) -> dict[str, str]:
    if not (deleted and added):
        return {}
    repository = source.repository
    head = Source(
        repository,
        source.label,
        {path: source.tree[path] for path in added},
        is_working_tree=True,
        untracked=source.untracked,
    )
    # What was mapped but never committed is in no store. It can still match by its id.
    may_ask = len(deleted) <= _MOST_EDITED_RENAMES
    lost = {
        path: b""
        for path, blob in deleted.items()
        if not may_ask or repository.ask("cat-file", "-t", blob) != "blob"
    }
    tree = {path: Entry(FILE, blob) for path, blob in deleted.items()}
    diff = diff_sources(Source(repository, "mapped", tree, overlay=lost), head)
    return {
        change.old_path: change.new_path for change in diff if change.old_path and change.new_path
    }
