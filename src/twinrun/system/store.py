"""Where twinrun keeps its state, and how state is published."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

import twinrun
from twinrun.system import folders
from twinrun.system.locks import locked

T = TypeVar("T")


def cache_dir() -> Path:
    """State that can be rebuilt: snapshots, environments, results."""
    return _folder("cache", os.environ.get("TWINRUN_HOME"))


def data_dir() -> Path:
    """State that cannot: reports, records, the spending ledger."""
    return _folder("data", os.environ.get("TWINRUN_HOME"))


def drop_cache_if_damaged() -> None:
    """Bytecode and the tools' caches have no checksums, so one file that has stands for them."""
    seal = cache_dir() / "seal"
    if load_cached(seal, str):
        return
    with contextlib.suppress(OSError), locked(cache_dir() / "locks" / "seal.lock"):
        if seal.exists() and not load_cached(seal, str):
            for name in ("bytecode", "repositories"):
                remove(cache_dir() / name)
        save_cached(seal, "intact")


@functools.cache
def installation() -> str:
    """Return a digest of twinrun's own code, for cache keys.

    A version does not tell commits apart.
    """
    stamps = sorted(_stamps(os.path.dirname(twinrun.__file__)))
    return digest(msgspec.msgpack.encode([twinrun.__version__, stamps]))


def repository_key(root: Path) -> str:
    """Return a folder name for one checkout's state."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in root.name)[:32]
    return f"{readable}-{digest(os.fsencode(root))[:10]}"


def repository_cache(root: Path) -> Path:
    return cache_dir() / "repositories" / repository_key(root)


def repository_data(root: Path) -> Path:
    return data_dir() / "repositories" / repository_key(root)


def digest(value: object) -> str:
    """Return a stable SHA-256 of bytes, or of anything that can be stored."""
    data = value if isinstance(value, bytes) else _canonical(value)
    return hashlib.sha256(data).hexdigest()


def encode_json(value: object, indent: int | None = None) -> bytes:
    try:
        data = msgspec.json.encode(value)
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        return json.dumps(msgspec.to_builtins(value), indent=indent).encode()
    return msgspec.json.format(data, indent=indent) if indent else data


def publish(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write a file so that a reader sees all of it or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_cached(path: Path, value: object) -> None:
    """Cache a value, with a checksum. One that cannot be written is simply not cached."""
    with contextlib.suppress(OSError, UnicodeEncodeError):
        body = msgspec.msgpack.encode(value)
        publish(path, hashlib.sha256(body).digest() + body)


def load_cached(path: Path, shape: type[T]) -> T | None:
    """Return a cached value, or None if it is missing, damaged or of another shape."""
    try:
        data = path.read_bytes()
        checksum, body = data[:32], memoryview(data)[32:]
        if hashlib.sha256(body).digest() != checksum:
            return None
        return msgspec.msgpack.decode(body, type=shape)
    except (OSError, msgspec.DecodeError):
        return None


@contextlib.contextmanager
def scratch_dir() -> Iterator[Path]:
    """Yield a private, empty folder for the length of the block."""
    path = Path(tempfile.mkdtemp(prefix="twinrun-")).resolve()
    try:
        yield path
    finally:
        remove(path)


def remove(path: Path) -> None:
    """Remove a file, a link or a tree, read-only folders included. Links are never followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _stamps(folder: str) -> Iterator[tuple[str, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry.name, entry.stat().st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


def _canonical(value: object) -> bytes:
    return encode_json(msgspec.to_builtins(value, order="deterministic", enc_hook=os.fspath))


@functools.cache
def _folder(kind: str, _home: str | None) -> Path:
    return folders.writable(kind)
