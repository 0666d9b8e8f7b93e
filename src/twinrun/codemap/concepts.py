"""The index by which a change to files leads to the map's concepts."""

from collections.abc import Collection

import msgspec
from msgspec import Struct

from twinrun.codemap.schema import ClaimId


class Concept(Struct, frozen=True):
    id: ClaimId
    files: tuple[str, ...]
    # The concepts that rest on this one.
    dependents: tuple[ClaimId, ...] = ()


class _Index(Struct, frozen=True):
    concepts: tuple[Concept, ...] = ()


def concepts_reached(index: bytes, files: Collection[str]) -> tuple[str, ...]:
    """Return the concepts that cite the files, then all that rest on them.

    A damaged index gives none.
    """
    try:
        concepts = {each.id: each for each in msgspec.json.decode(index, type=_Index).concepts}
    except (ValueError, RecursionError, msgspec.DecodeError):
        return ()
    reached = [name for name, each in concepts.items() if any(f in files for f in each.files)]
    seen = set(reached)
    for name in reached:
        further = [e for e in concepts[name].dependents if e in concepts and e not in seen]
        seen.update(further)
        reached += further
    return tuple(reached)
