"""The files and the map's concepts that a change can reach. Every review imports this."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from twinrun import __version__
from twinrun.codemap.concepts import concepts_reached
from twinrun.codemap.location import (
    INDEX_FILE,
    MAP_FOLDER,
    find_map,
    read_ignore_file,
    refuse_links,
)
from twinrun.codemap.reach import Reached, files_reached
from twinrun.model.report import Impact
from twinrun.source.git import Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

_DOCUMENTS = (".md", ".rst")


class _CachedReach(Struct, frozen=True):
    key: str
    changed: frozenset[str]
    reach: Reached


def impact_of(source: Source, paths: Iterable[str]) -> Impact:
    """Return all that some changed files may affect, nearest first.

    The paths themselves count as reached, and may have been deleted.
    """
    changed = sorted(set(paths))
    if not changed:
        return Impact()
    reach = _cached_reach(source, changed)
    if not (index := _read_index(source)):
        return Impact(reach.files, reach.tests)
    return Impact(
        reach.files, reach.tests, concepts_reached(index, {*reach.files, *reach.unlisted})
    )


def _cached_reach(source: Source, changed: list[str]) -> Reached:
    """Return what the files reach, from the cache if possible.

    Who refers to a file does not depend on its text, so further edits to it keep the cache valid.
    """
    tree = source.tree
    documents = [path for path in tree if path.endswith(_DOCUMENTS)]
    modes = {path: tree[path].mode if path in tree else None for path in (*changed, *documents)}
    others = source.digest(path for path in tree if path not in modes)
    key = store.digest([__version__, modes, others, read_ignore_file(source)])
    file = store.repository_cache(source.repository.root) / "map" / "reach-2"
    known = store.load_cached(file, _CachedReach)
    if known and known.key == key and known.changed ^ set(changed) <= known.reach.inert:
        inert = known.reach.inert
        rest = dict.fromkeys(path for path in known.reach.files if path not in inert)
        first = dict.fromkeys(path for path in changed if path in inert or path in rest)
        return replace(known.reach, files=tuple(first | rest))
    reach = files_reached(source, changed, documents)
    if not source.is_untrusted:
        store.save_cached(file, _CachedReach(key, frozenset(changed), reach))
    return reach


def _read_index(source: Source) -> bytes | None:
    """Return the index of concepts, or None if the map is missing or damaged."""
    path = f"{MAP_FOLDER}/{INDEX_FILE}"
    try:
        data = None if source.is_working_tree else source.read(path)
        if data is None and (location := find_map(source.repository)):
            refuse_links(location.checkout, path)
            return userfiles.read_bytes(location.checkout / path)
    except InputError:
        return None
    return data
