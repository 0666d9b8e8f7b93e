"""Keep the index of traced runs for the next review."""

import contextlib
import os

import msgspec

from twinrun.checks.tests.inputs import state_folder
from twinrun.checks.tests.selection.traces import TestSet, TraceIndex
from twinrun.checks.tests.suite import Suite
from twinrun.system import store

_MOST_KEPT = 8


def load_index(suite: Suite) -> TraceIndex | None:
    data = store.load_cached(state_folder(suite) / "index", bytes)
    return msgspec.msgpack.decode(data, type=TraceIndex, dec_hook=_decode_set) if data else None


def save_index(suite: Suite, index: TraceIndex) -> None:
    folder = state_folder(suite)
    store.save_cached(folder / "index", msgspec.msgpack.encode(index, enc_hook=_encode_set))
    store.save_cached(folder / "outside", sorted(index.stamps))
    with contextlib.suppress(OSError):
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            store.remove(old)


def _encode_set(tests: TestSet) -> bytes:
    return tests.to_bytes((tests.bit_length() + 7) // 8)


def _decode_set(_: type, data: bytes) -> TestSet:
    return TestSet.from_bytes(data)
