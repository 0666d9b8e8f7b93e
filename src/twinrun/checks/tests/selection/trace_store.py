"""Keep the index of traced runs for the next review."""

import contextlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from twinrun.checks.tests.inputs import state_folder
from twinrun.checks.tests.selection.traces import TestSet, TraceIndex
from twinrun.checks.tests.suite import Suite
from twinrun.source.git import Source
from twinrun.system import store

_MOST_KEPT = 8


def load_index(suite: Suite) -> TraceIndex | None:
    data = store.load_cached(state_folder(suite) / "index", bytes)
    return msgspec.msgpack.decode(data, type=TraceIndex, dec_hook=_decode_set) if data else None


class Collection(Struct, frozen=True):
    """The files in which a source had tests, and the tests that it skipped."""

    files: frozenset[str]
    skipped: frozenset[str]


def load_collection(suite: Suite, source: Source) -> Collection | None:
    """Return what the tests of another source were seen to be, if it was reviewed lately."""
    return _collections(state_folder(suite)).get(source.identity)


def save_index(suite: Suite, index: TraceIndex) -> None:
    folder, identity = state_folder(suite), suite.side.source.identity
    own = Collection(frozenset(test.file for test in index.tests if test), index.skipped)
    others = [each for each in _collections(folder).items() if each[0] != identity]
    store.save_cached(folder / "collections", dict([*others[-_MOST_KEPT:], (identity, own)]))
    store.save_cached(folder / "index", msgspec.msgpack.encode(index, enc_hook=_encode_set))
    store.save_cached(folder / "outside", sorted(index.stamps))
    with contextlib.suppress(OSError):
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            store.remove(old)


def _collections(folder: Path) -> dict[str, Collection]:
    return store.load_cached(folder / "collections", dict[str, Collection]) or {}


def _encode_set(tests: TestSet) -> bytes:
    return tests.to_bytes((tests.bit_length() + 7) // 8)


def _decode_set(_: type, data: bytes) -> TestSet:
    return TestSet.from_bytes(data)
