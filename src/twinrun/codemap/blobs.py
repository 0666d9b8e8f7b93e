"""Cache an analysis of each file by its content."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from twinrun import __version__
from twinrun.source.git import Source
from twinrun.system import store

T = TypeVar("T")

# Enough of what other branches hold that switching between them stays warm.
_MOST_UNUSED = 2000


def analyse_files(
    source: Source,
    paths: Iterable[str],
    analyse: Callable[[str, bytes], T],
    shape: type[T],
    cache_name: str,
) -> dict[str, T]:
    file = store.repository_cache(source.repository.root) / "map" / f"{cache_name}-{__version__}"
    known = store.load_cached(file, dict[str, shape]) or {}  # type: ignore[valid-type]
    keys = {path: f"{source.tree[path].oid} {path}" for path in paths}
    results: dict[str, T] = {path: known[key] for path, key in keys.items() if key in known}
    if len(results) == len(keys):
        return results
    for path, data in source.read_many([path for path in keys if path not in results]):
        results[path] = analyse(path, data)
        # A file that was saved since it was listed must not be cached under its old id.
        if _has_id(source, data, source.tree[path].oid):
            known[keys[path]] = results[path]
    used = {key: known.pop(key) for key in keys.values() if key in known}
    if not source.is_untrusted:
        store.save_cached(file, used | dict(islice(known.items(), _MOST_UNUSED)))
    return {path: results[path] for path in keys if path in results}


def _has_id(source: Source, data: bytes, oid: str) -> bool:
    blob_id = source.repository.blob_id
    return blob_id(data) == oid or blob_id(data.replace(b"\r\n", b"\n")) == oid


@contextlib.contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Pause the garbage collector.

    Syntax trees hold no cycles, and the search for some can take longer than the work.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
