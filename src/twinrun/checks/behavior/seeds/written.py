"""Each side's tests, docstrings and documents as programs, kept from one review to the next."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from twinrun.checks.behavior.program import Origin, Program
from twinrun.checks.behavior.seeds.examples import docstring_programs, document_programs
from twinrun.checks.behavior.seeds.relevance import likeliest
from twinrun.checks.behavior.seeds.scope import SeedScopes
from twinrun.checks.behavior.seeds.tests import programs_in_tests
from twinrun.checks.behavior.side_files import SideFiles, words_in
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.wire import PublicCallable
from twinrun.system import store
from twinrun.system.redact import Redactor

Lines = tuple[str, ...]
# The programs of one file, each with the name of its test if it has one.
Written = list[tuple[str, Lines]]
Reader = Callable[[str, SeedScopes], Iterable[tuple[str, Lines]]]

_MOST_FILES_KEPT = 600


class _Kept(NamedTuple):
    # Where the public names that it needed were found. Which are loaded varies with the change.
    homes: dict[str, str | None]
    written: Written


class WrittenSeeds:
    def __init__(self, catalog: Sequence[PublicCallable], *, use_cache: bool) -> None:
        self._catalog, self._use_cache = catalog, use_cache
        self._redactor = Redactor()
        # By a digest of all that went into them. The last used come last.
        self._kept: dict[str, _Kept] = {}
        # By content: a file that the change leaves alone gives the same programs on both sides.
        self._read: dict[bytes, Written] = {}

    def of_both(self, base: SideFiles, head: SideFiles, targets: Targets) -> list[Program]:
        if self._use_cache:
            self._kept = store.load_cached(_cache_file(head), dict[str, _Kept]) or {}
        old, new = (self._of_side(files, targets) for files in (base, head))
        if self._use_cache:
            store.save_cached(_cache_file(head), dict([*self._kept.items()][-_MOST_FILES_KEPT:]))
        return [
            Program(lines, (lines in old) != (lines in new), lines not in old, origin=origin)
            for lines, origin in (old | new).items()
        ]

    def _of_side(self, files: SideFiles, targets: Targets) -> dict[Lines, Origin]:
        scopes, surroundings = SeedScopes(files, self._catalog), self._surroundings(files)
        readers: list[tuple[Sequence[str], Reader]] = [
            (files.tests, programs_in_tests),
            (list(files.modules), docstring_programs),
            (files.documents, document_programs),
        ]
        found: dict[Lines, Origin] = {}
        for paths, reader in readers:
            for path in likeliest(files, paths, targets):
                if (data := files.read(path)) not in self._read:
                    key = store.digest((surroundings, path, store.digest(data)))
                    self._read[data] = self._of_file(key, path, reader, scopes)
                found |= {lines: (path, test) for test, lines in self._read[data]}
        return found

    def _of_file(self, key: str, path: str, reader: Reader, scopes: SeedScopes) -> Written:
        kept = self._kept.pop(key, None)
        if kept and all(scopes.public_home(name) == home for name, home in kept.homes.items()):
            written = kept.written
        else:
            written = []
            scopes.homes_asked.clear()
            with contextlib.suppress(RecursionError):
                written += reader(path, scopes)
            kept = _Kept(dict(scopes.homes_asked), written)
        masked = self._redactor.value(written)
        written = [each for each, shown in zip(written, masked, strict=True) if each == shown]
        self._kept[key] = _Kept(kept.homes, written)
        return written

    def _surroundings(self, files: SideFiles) -> str:
        """Return a digest of what a file's programs depend on, besides the file."""
        source = files.side.source
        source.prefetch(files.tests)
        tests = b"\n".join(map(files.read, files.tests))
        imported = words_in(b" ".join(re.findall(rb"from\s+([\w.]+)\s+import", tests)))
        shared = {"conftest", "__init__", *imported}
        methods = words_in(b" ".join(re.findall(rb" def (\w+)", tests)))
        return store.digest(
            (
                store.installation(),
                (files.roots, sorted(files.packages), files.tests),
                source.digest(p for p in files.tests if PurePosixPath(p).stem in shared),
                # A helper's method is kept if the project may call it.
                sorted(methods & files.all_words),
            )
        )


def _cache_file(files: SideFiles) -> Path:
    side = files.side
    folder = store.repository_cache(side.source.repository.root) / "seeds"
    return folder / store.digest(side.project)[:16]
