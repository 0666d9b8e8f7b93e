"""The files and the map's concepts that a change can reach."""

from collections.abc import Collection, Iterable

import msgspec
from msgspec import Struct

from twinrun import userfiles
from twinrun.codemap.blobs import without_cycle_collection
from twinrun.codemap.exclusions import Exclusion, Exclusions
from twinrun.codemap.location import MAP_FOLDER, find_map, refuse_links
from twinrun.codemap.paths import is_test
from twinrun.codemap.reach import Dependents
from twinrun.codemap.references import references_in
from twinrun.codemap.schema import ClaimId
from twinrun.errors import InputError
from twinrun.git import Source
from twinrun.model.report import Impact

INDEX_FILE = "_meta/impact.json"

# An effect can pass through these, although they are not listed.
_PASSABLE = (Exclusion.VENDORED, Exclusion.BUILD, Exclusion.IGNORED)


class Concept(Struct, frozen=True):
    id: ClaimId
    files: tuple[str, ...]
    # The concepts that rest on this one.
    dependents: tuple[ClaimId, ...] = ()


class ConceptIndex(Struct, frozen=True):
    concepts: tuple[Concept, ...] = ()


@without_cycle_collection()
def impact_of(source: Source, paths: Iterable[str]) -> Impact:
    """Conservative, and nearest first. The paths count as reached, and may have been deleted."""
    changed = sorted(set(paths))
    if not changed:
        return Impact()
    exclusions = Exclusions(source)
    reasons = {path: found[0] for path in source.tree if (found := exclusions.of(path))}
    readable = [path for path in source.tree if path not in reasons or reasons[path] in _PASSABLE]
    dependents = Dependents({*readable, *changed}, references_in(source, readable))
    reached = dependents.reach(path for path in changed if reasons.get(path) is not Exclusion.OWN)
    files = tuple(path for path in reached if path in source.tree and path not in reasons)
    return Impact(files, tuple(filter(is_test, files)), _concepts(source, set(reached)))


def _concepts(source: Source, files: Collection[str]) -> tuple[str, ...]:
    concepts = {concept.id: concept for concept in _read_index(source).concepts}
    reached = [name for name, each in concepts.items() if any(f in files for f in each.files)]
    seen = set(reached)
    for name in reached:
        further = [e for e in concepts[name].dependents if e in concepts and e not in seen]
        seen.update(further)
        reached += further
    return tuple(reached)


def _read_index(source: Source) -> ConceptIndex:
    """A damaged map must not stop a review: `map verify` is what reports it."""
    try:
        data = None if source.is_working_tree else source.read(f"{MAP_FOLDER}/{INDEX_FILE}")
        if data is None and (location := find_map(source.repository)):
            refuse_links(location.checkout, f"{MAP_FOLDER}/{INDEX_FILE}")
            data = userfiles.read_bytes(location.folder / INDEX_FILE)
        return msgspec.json.decode(data or b"{}", type=ConceptIndex)
    except (InputError, ValueError, RecursionError, msgspec.DecodeError):
        return ConceptIndex()
