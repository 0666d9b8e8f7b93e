"""Citations: lines of a file, bound to their content and to that of the whole file."""

import hashlib

from twinrun.codemap.exclusions import Exclusions
from twinrun.codemap.inventory import MAX_FILE_BYTES, is_binary
from twinrun.codemap.location import refuse_links
from twinrun.codemap.schema import Citation
from twinrun.source.git import Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError


def content_hash(data: bytes) -> str:
    """Return a hash that is the same in a checkout with CRLF line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def read_citable(source: Source, path: str) -> bytes:
    root = source.repository.root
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
