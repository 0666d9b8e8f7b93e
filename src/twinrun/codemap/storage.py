"""The files of a map's folder: load them, find edits, and merge a new version over an old."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from twinrun.codemap import notes
from twinrun.codemap.evidence import content_hash
from twinrun.codemap.graphify import Context
from twinrun.codemap.location import MANIFEST_FILE, MAP_FOLDER
from twinrun.codemap.plan import ReadingPlan
from twinrun.codemap.schema import Entity, Relation, Response, claims_of, evidence_of
from twinrun.codemap.state import MapManifest, Stored
from twinrun.system.errors import InputError

T = TypeVar("T")
Files = Mapping[str, bytes]

PLAN_FILE = "_meta/plan.json"
INVENTORY_FILE = "_meta/inventory.json"
CONTEXT_FILE = "_meta/context.json"

_ARCHIVE = "_meta/responses/"
_ORPHAN = b"# Notes on a page that is gone\n\nMove or delete them, and this page goes too.\n"


class DamagedMapError(InputError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(
            f"{MAP_FOLDER}/{name} {problem}",
            f"Restore it with Git, or delete {MAP_FOLDER} and run `twinrun map bootstrap`.",
        )


class _Version(Struct):
    schema_version: object = None


class _Listed(Struct):
    path: str
    blob: Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")]


class _Inventory(Struct):
    files: list[_Listed]


class Merged(NamedTuple):
    files: dict[str, bytes]
    # Edited versions of generated files, which the new ones replace.
    displaced: dict[str, bytes]


def to_lines(document: object) -> bytes:
    """Encode JSON with one record on each line, so that Git's diffs stay short."""
    encode = msgspec.json.encode
    members = []
    for key, value in msgspec.to_builtins(document).items():
        if value and isinstance(value, list | tuple):
            text = b"[\n    %b\n  ]" % b",\n    ".join(map(encode, value))
        else:
            text = msgspec.json.format(encode(value), indent=2).replace(b"\n", b"\n  ")
        members.append(b"  %b: %b" % (encode(key), text))
    return b"{\n%b\n}\n" % b",\n".join(members)


def archive_name(response: str) -> str:
    return f"{_ARCHIVE}{response}.json"


def name_of(response: Response) -> str:
    return content_hash(msgspec.json.encode(response))


def hash_of(name: str, data: bytes) -> str:
    """Return the hash of a file's generated part, whatever its notes or JSON layout."""
    if name.endswith(".md"):
        return content_hash(notes.split_notes(data, f"{MAP_FOLDER}/{name}")[0])
    try:
        return content_hash(msgspec.json.format(data, indent=-1))
    except (msgspec.DecodeError, RecursionError):
        return content_hash(data)


def load(files: Files) -> Stored:
    """Decode a map's files.

    An edited plan, inventory or context is dropped, since each can be made again.
    """
    if MANIFEST_FILE not in files:
        return Stored()
    manifest = load_manifest(files)
    responses = {}
    kinds: dict[str, type] = {}
    for accepted in manifest.responses:
        name = archive_name(accepted.response)
        if hash_of(name, files.get(name, b"")) != accepted.response:
            raise DamagedMapError(name, "is missing from the archive, or was edited")
        responses[accepted.response] = _decode(files, name, Response)
        _check_references(name, responses[accepted.response], kinds)

    def intact(name: str, shape: type[T], otherwise: T) -> T:
        is_intact = name in files and hash_of(name, files[name]) == manifest.generated.get(name)
        return _decode(files, name, shape) if is_intact else otherwise

    return Stored(
        manifest,
        intact(PLAN_FILE, ReadingPlan, ReadingPlan()),
        intact(CONTEXT_FILE, Context, Context()),
        responses,
        {each.path: each.blob for each in intact(INVENTORY_FILE, _Inventory, _Inventory([])).files},
    )


def load_manifest(files: Files) -> MapManifest:
    version = _decode(files, MANIFEST_FILE, _Version).schema_version
    if version != 1:
        raise InputError(
            f"the map has schema version {version}, and this twinrun reads version 1",
            "Upgrade twinrun.",
        )
    return _decode(files, MANIFEST_FILE, MapManifest)


def find_edits(files: Files, manifest: MapManifest) -> dict[str, str]:
    """Return what happened to each generated file that is not as it was written."""
    edits = dict.fromkeys(_unlisted_pages(files, manifest), "is not in the manifest")
    for name, expected in manifest.generated.items():
        try:
            if name not in files:
                edits[name] = "is missing"
            elif hash_of(name, files[name]) != expected:
                edits[name] = "was edited"
        except InputError:
            edits[name] = "has note marks that do not pair up"
    return edits


def without_generated(files: Files) -> dict[str, bytes]:
    generated = load_manifest(files).generated if MANIFEST_FILE in files else {}
    return {name: data for name, data in files.items() if name not in generated}


def merge(old: Files, old_manifest: MapManifest, new: Files, manifest: MapManifest) -> Merged:
    """Return the folder's next contents, keeping notes and files that are not the map's."""
    was_generated = {*old_manifest.generated, *_unlisted_pages(old, old_manifest), MANIFEST_FILE}
    files = {name: data for name, data in old.items() if name not in was_generated}
    files |= {name: data for name, data in old.items() if name.startswith(_ARCHIVE)}
    for name in files.keys() & new.keys():
        if not name.startswith("_meta/"):
            raise InputError(
                f"{MAP_FOLDER}/{name} is not the map's, and the map needs that name", "Rename it."
            )
    kept_notes = {
        name: notes.split_notes(data, f"{MAP_FOLDER}/{name}")[1]
        for name, data in old.items()
        if name.endswith(".md") and (name in was_generated or name in new)
    }
    generated = {name: _ORPHAN for name, blocks in kept_notes.items() if blocks} | dict(new)
    hashes = {name: hash_of(name, data) for name, data in sorted(generated.items())}
    edited = find_edits(old, old_manifest).keys() | (files.keys() & new.keys())
    displaced = {
        name: old[name]
        for name in sorted(edited & old.keys())
        if hash_of(name, old[name]) != hashes.get(name)
    }
    for name, data in generated.items():
        is_page = name.endswith(".md")
        files[name] = notes.with_notes(data, kept_notes.get(name, [])) if is_page else data
    files[MANIFEST_FILE] = to_lines(replace(manifest, generated=hashes))
    return Merged(files, displaced)


def _unlisted_pages(files: Files, manifest: MapManifest) -> list[str]:
    """Return the generated pages that the manifest lacks, which a Git merge can leave."""
    unlisted = files.keys() - manifest.generated.keys()
    return sorted(name for name in unlisted if name.endswith(".md") and notes.NOTICE in files[name])


def _check_references(name: str, response: Response, kinds: dict[str, type]) -> None:
    """Refuse an archived response that refers to what is not there.

    A map can come from anyone, so its archive need not have passed through `apply`.
    """
    cited = {each.id for each in response.evidence}
    for claim in claims_of(response):
        ends = (claim.source, claim.target) if isinstance(claim, Relation) else ()
        if (
            kinds.setdefault(claim.id, type(claim)) is not type(claim)
            or not cited.issuperset(evidence_of(claim))
            or not (claim.evidence or claim.confidence == "UNKNOWN")
            or any(kinds.get(end) is not Entity for end in ends)
        ):
            raise DamagedMapError(name, f"lacks what its claim {claim.id} refers to")


def _decode(files: Files, name: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(files[name], type=shape)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise DamagedMapError(name, f"is damaged: {error}") from None
