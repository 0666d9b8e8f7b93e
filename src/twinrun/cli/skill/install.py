"""Write the bundle where an agent looks for it, without overwriting edited files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from twinrun.codemap.evidence import content_hash
from twinrun.codemap.location import refuse_links
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

_RECORD_FILE = ".installed.json"


class _Record(Struct, frozen=True, kw_only=True):
    """The hashes of the files written, by which an upgrade tells old files from edited ones."""

    schema_version: Literal[1] = 1
    files: dict[str, str] = {}


class SkillCopy(Struct, frozen=True):
    folder: str
    # The files that are missing or not this version's, and those of them that someone wrote.
    outdated: tuple[str, ...]
    edited: tuple[str, ...]


def inspect_copy(folder: Path, bundle: Mapping[str, bytes]) -> SkillCopy:
    recorded = _read_record(folder).files
    present = {
        file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()
    }
    outdated, edited = [], []
    for name in sorted(bundle.keys() | (recorded.keys() & present.keys())):
        refuse_links(folder, name)
        found = content_hash(userfiles.read_bytes(present[name])) if name in present else None
        if name not in bundle or found != content_hash(bundle[name]):
            outdated.append(name)
            if found not in (None, recorded.get(name)):
                edited.append(name)
    return SkillCopy(str(folder), tuple(outdated), tuple(edited))


def write_copies(copies: list[SkillCopy], bundle: Mapping[str, bytes], *, force: bool) -> None:
    for copy in copies:
        if copy.edited and not force:
            raise InputError(
                f"{Path(copy.folder, copy.edited[0])} is not as twinrun wrote it",
                "Keep your text in a file of another name, then install with --force.",
            )
    record = _Record(files={name: content_hash(data) for name, data in sorted(bundle.items())})
    for copy in copies:
        for name in copy.outdated:
            if name in bundle:
                store.publish(Path(copy.folder, name), bundle[name])
            else:
                Path(copy.folder, name).unlink()
        listing = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
        store.publish(Path(copy.folder, _RECORD_FILE), listing)


def _read_record(folder: Path) -> _Record:
    try:
        return msgspec.json.decode(userfiles.read_bytes(folder / _RECORD_FILE), type=_Record)
    except (InputError, msgspec.DecodeError):
        return _Record()
