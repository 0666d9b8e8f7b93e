"""Read and write the files that advice keeps. A damaged one is an error, and is not dropped."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from twinrun.render.json import to_json
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

T = TypeVar("T")

_LARGEST = 64 * 2**20


def now() -> datetime:
    return datetime.now(UTC)


def save(file: Path, value: object) -> None:
    store.publish(file, f"{to_json(redact(value))}\n".encode(), durable=True)


def load(file: Path, shape: type[T]) -> T:
    document = userfiles.read_bytes(file, _LARGEST)
    try:
        return msgspec.json.decode(document, type=shape)
    except msgspec.DecodeError as error:
        if "schema_version" in str(error):
            message = f"{file} was written by another version of twinrun"
            raise InputError(message, "Upgrade twinrun.") from None
        remedy = "Repair it, or remove it and lose what it held."
        raise InputError(f"{file} is damaged: {error}", remedy) from None
