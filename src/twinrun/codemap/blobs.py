"""Work something out once for each content of a file."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from twinrun import __version__, store
from twinrun.git import Source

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
    repository = source.repository
    file = store.repository_cache(repository.root) / "map" / f"{cache_name}-{__version__}"
    known = store.load_cached(file, dict[str, shape]) or {}  # type: ignore[valid-type]
    keys = {path: f"{source.tree[path].oid} {path}" for path in paths}
    results: dict[str, T] = {path: known[key] for path, key in keys.items() if key in known}
    if len(results) == len(keys):
        return results
    for path, data in source.read_many([path for path in keys if path not in results]):
        results[path] = analyse(path, data)
        # A file that was saved since it was listed must not be cached under its old id.
        forms = (data, data.replace(b"\r\n", b"\n"))
        if any(repository.blob_id(form) == source.tree[path].oid for form in forms):
            known[keys[path]] = results[path]
    used = {key: known.pop(key) for key in keys.values() if key in known}
    if not source.is_untrusted:
        store.save_cached(file, used | dict(islice(known.items(), _MOST_UNUSED)))
    return {path: results[path] for path in keys if path in results}


@contextlib.contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Syntax trees and indexes hold no cycles, and the search for some can outlast the work."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
