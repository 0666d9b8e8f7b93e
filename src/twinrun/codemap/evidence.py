"""Citations: lines of a file, bound to their content and to that of the whole file."""

import hashlib
import re
from functools import cache

from msgspec.structs import replace

from twinrun.codemap.exclusions import Exclusions
from twinrun.codemap.inventory import MAX_FILE_BYTES, is_binary
from twinrun.codemap.location import refuse_links
from twinrun.codemap.schema import Citation, Response, claims_of, evidence_of, with_evidence
from twinrun.source.git import Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

_RANGE = re.compile(r"(?:\./)?(.+):(\d{1,9})(?:-(\d{1,9}))?")


def content_hash(data: bytes) -> str:
    """Return a hash that is the same in a checkout with CRLF line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def read_citable(source: Source, path: str) -> bytes:
    root = source.repository.root
    if path.startswith("/") or ".." in path.split("/"):
        raise InputError(f"{path} is outside the repository", "Give its path from the root.")
    refuse_links(root, path)
    if excluded := Exclusions(source).of(path):
        raise InputError(
            f"{path} is left out of the map: {excluded[0]}",
            "Cite another file.",
        )
    if path not in source.tree:
        remedy = (
            userfiles.suggest(path, set(source.tree)) or "Name a file that Git does not ignore."
        )
        raise InputError(f"{path} is not a source file of this repository", remedy)
    is_here = (root / path).exists()
    data = (
        userfiles.read_bytes(root / path, MAX_FILE_BYTES) if is_here else source.read(path) or b""
    )
    if is_binary(data):
        raise InputError(f"{path} is binary", "Cite a text file.")
    return data


def cite(path: str, data: bytes, start: int, end: int) -> Citation:
    lines = data.splitlines()
    if not 1 <= start <= end <= len(lines):
        raise InputError(
            f"{path} has no lines {start} to {end}",
            f"Name a first and a last line from 1 to {len(lines)}." if lines else "It is empty.",
        )
    excerpt, whole = content_hash(b"\n".join(lines[start - 1 : end])), content_hash(data)
    name = f"ev-{store.digest([path, start, end, excerpt, whole])[:24]}"
    return Citation(
        id=name, path=path, start=start, end=end, excerpt_sha256=excerpt, file_sha256=whole
    )


def with_ranges_cited(response: Response, source: Source) -> Response:
    """Return a response in which each PATH:START-END has become a whole citation."""
    given = {each.id: each for each in response.evidence}
    named = dict.fromkeys(name for claim in claims_of(response) for name in evidence_of(claim))
    read = cache(lambda path: read_citable(source, path))
    made = {
        name: cite(place[1], read(place[1]), int(place[2]), int(place[3] or place[2]))
        for name in named
        if name not in given and (place := _RANGE.fullmatch(name))
    }
    ids = {name: citation.id for name, citation in made.items()}
    added = {each.id: each for each in made.values() if each.id not in given}
    return replace(
        response,
        entities=tuple(with_evidence(each, ids) for each in response.entities),
        relations=tuple(with_evidence(each, ids) for each in response.relations),
        evidence=(*response.evidence, *added.values()),
    )
