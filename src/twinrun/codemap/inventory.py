"""The files that the map covers, what is in each, and what was left out."""

import os
from collections import Counter
from collections.abc import Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from twinrun.codemap import other_facts, paths
from twinrun.codemap.blobs import analyse_files, without_cycle_collection
from twinrun.codemap.commands import COMMAND, program_name
from twinrun.codemap.exclusions import Exclusion, Exclusions
from twinrun.codemap.facts import Fact, Reading
from twinrun.codemap.modules import Modules
from twinrun.codemap.python_facts import python_facts
from twinrun.codemap.references import References, references_in
from twinrun.source import python as syntax
from twinrun.source.git import Source
from twinrun.source.git.conversions import is_lfs_pointer
from twinrun.system import store
from twinrun.system.errors import InputError
from twinrun.system.redact import Redactor

MAX_FILES = 20_000
MAX_FILE_BYTES = 2**20
_LONGEST_SIGNATURE = 300
BINARY = "binary"
TOO_LARGE = f"larger than {MAX_FILE_BYTES // 2**20} MiB"


class File(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    path: str
    blob: str
    language: str | None = None
    module: str | None = None
    # Files of this repository, and the top-level names of other packages.
    imports: tuple[str, ...] = ()
    external: tuple[str, ...] = ()
    reading: Reading = Reading()


class LeftOut(Struct, frozen=True):
    path: str
    reason: str
    files: int = 1


class Listing(Struct, frozen=True):
    """The files that the map covers, chosen without reading any."""

    source: Source
    blobs: Mapping[str, str]
    left_out: tuple[LeftOut, ...]

    @property
    def snapshot(self) -> str:
        return snapshot_of(self.blobs)


def snapshot_of(blobs: Mapping[str, str]) -> str:
    return store.digest(sorted(blobs.items()))


def list_files(source: Source) -> Listing:
    exclusions = Exclusions(source)
    kept, left_out = [], Counter[tuple[str, str]]()
    for path in source.tree:
        if not (found := exclusions.of(path)):
            kept.append(path)
        elif found[0] is not Exclusion.OWN:
            left_out[found[1], found[0].value] += 1
    kept.sort(key=lambda path: (not paths.is_python(path), not paths.language_of(path), path))
    for path in kept[MAX_FILES:]:
        left_out[f"{paths.folder_of(path) or '.'}/", f"past the limit of {MAX_FILES:,} files"] += 1
    return Listing(
        source,
        {path: source.tree[path].oid for path in sorted(kept[:MAX_FILES])},
        tuple(LeftOut(*key, count) for key, count in sorted(left_out.items())),
    )


def take_inventory(listing: Listing) -> dict[str, File]:
    source = listing.source
    readable = [path for path in listing.blobs if _size(source, path) <= MAX_FILE_BYTES]
    read = partial(_read, redactor=Redactor())
    with without_cycle_collection():
        readings = analyse_files(source, readable, read, Reading, "readings-2")
        references = references_in(source, readable)
    modules = Modules(listing.blobs)
    files = {}
    for path, blob in listing.blobs.items():
        imports, external = _resolve(path, references.get(path, References()), modules)
        files[path] = File(
            path=path,
            blob=blob,
            language=paths.language_of(path),
            module=modules.name_of(path) if paths.is_python(path) else None,
            imports=imports,
            external=external,
            reading=readings.get(path, Reading(problem=TOO_LARGE)),
        )
    return _with_script_names(files)


def _with_script_names(files: dict[str, File]) -> dict[str, File]:
    """Start each command with the name under which a manifest installs its module."""
    scripts = {
        fact.detail.partition(":")[0]: fact.name
        for path, file in files.items()
        if paths.name_of(path) in paths.MANIFESTS
        for fact in file.reading.facts
    }

    def renamed(fact: Fact, file: File, script: str) -> Fact:
        first, space, rest = fact.name.partition(" ")
        is_its_own = fact.detail == COMMAND and first == program_name(file.path)
        return replace(fact, name=script + space + rest) if is_its_own else fact

    for path, file in files.items():
        if script := scripts.get(file.module or ""):
            facts = tuple(renamed(fact, file, script) for fact in file.reading.facts)
            files[path] = replace(file, reading=replace(file.reading, facts=facts))
    return files


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] or is_lfs_pointer(data)


def _read(path: str, data: bytes, redactor: Redactor) -> Reading:
    if is_binary(data):
        return Reading(problem=BINARY)
    lines = len(data.splitlines())

    def shown(text: str) -> str:
        return redactor.text(text[:1000].encode(errors="replace").decode())[:200]

    def kept(facts: list[Fact]) -> tuple[Fact, ...]:
        return tuple(map(masked, facts))

    def masked(fact: Fact) -> Fact:
        # A name that the parser took for an identifier needs no masking, and most are such.
        if fact.kind not in ("symbol", "test") or not paths.is_python(path):
            fact = replace(fact, name=shown(fact.name), detail=shown(fact.detail))
        # Only a string can hold a secret, and masking would take `token: str` for one.
        signature = shown(fact.signature) if "'" in fact.signature else fact.signature
        if len(signature) > _LONGEST_SIGNATURE:
            signature = f"{signature[:_LONGEST_SIGNATURE].rpartition(',')[0]}, ...)"
        return replace(fact, signature=signature, summary=fact.summary and shown(fact.summary))

    if paths.is_python(path) and paths.name_of(path) != "setup.py":
        module = syntax.parse(data)
        if not module.ok:
            return Reading(lines, problem=f"does not parse: {shown(module.error or '')}")
        summary = " ".join((module.docstring or "").partition("\n\n")[0].split())
        return Reading(lines, "exact", shown(summary), kept(python_facts(path, module)))
    if paths.name_of(path) == "pyproject.toml":
        try:
            return Reading(lines, "exact", facts=kept(other_facts.declared_scripts(path, data)))
        except InputError:
            return Reading(lines, problem="does not parse")
    found = other_facts.candidates(path, data.decode(errors="replace"))
    return Reading(lines) if found is None else Reading(lines, "heuristic", facts=kept(found))


def _resolve(
    path: str, references: References, modules: Modules
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    own, external = set[str](), set[str]()
    for name in references.imports:
        resolved = modules.resolve(name, path)
        if resolved.files and resolved.is_certain:
            own.update(resolved.files)
        elif not name.startswith("."):
            external.add(name.partition(".")[0])
    return tuple(sorted(own - {path})), tuple(sorted(external))


def _size(source: Source, path: str) -> int:
    try:
        return os.lstat(f"{source.repository.root}/{path}").st_size
    except OSError:  # Outside a sparse checkout.
        return 0
