"""Give a provider its own credential, and no other."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinrun import redact, store, userfiles
from twinrun.errors import InputError

# Shorter strings in a login are plan names, scopes and the like.
_SHORTEST_TOKEN = 12


def api_key(*variables: str) -> str:
    for name in variables:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{name} holds characters that no key has", "Set it again.")
            redact.remember([key])
            return key
    raise InputError(f"--auth api needs a key, and {variables[0]} is not set", "Set it.")


def personal_folder(variable: str, under_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / under_home).expanduser()


def no_login(file: Path, remedy: str) -> InputError:
    return InputError(
        f"there is no subscription login in {file}, and a provider never runs in your own home",
        remedy,
    )


@dataclass(frozen=True)
class Login:
    """Some keys of a JSON file of the user's. The rest may hold other services' secrets."""

    file: Path
    # There is a login only if the first is set.
    keys: tuple[str, ...]
    remedy: str

    def read(self) -> dict[str, Any]:
        if login := self._part_of(self.file):
            return login
        raise no_login(self.file, self.remedy)

    @contextlib.contextmanager
    def lent(self, copy: Path) -> Iterator[None]:
        """A refresh token works once, so a login that the program renews is handed back."""
        with store.locked(store.cache_dir() / "advise" / f"{store.digest(self.file)[:16]}.lock"):
            lent = self.read()
            write_private(copy, json.dumps(lent))
            try:
                yield
            finally:
                renewed = self._part_of(copy)
                if renewed and renewed != lent and self._part_of(self.file) == lent:
                    write_private(self.file.resolve(), json.dumps(_load(self.file) | renewed))

    def _part_of(self, file: Path) -> dict[str, Any]:
        document = _load(file)
        part = {key: document[key] for key in self.keys if key in document}
        redact.remember(_tokens(part))
        return part if part.get(self.keys[0]) else {}


def write_private(file: Path, text: str) -> None:
    """Atomically, and never readable by others."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(6).hex()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(text.encode())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _load(file: Path) -> dict[str, Any]:
    try:
        document = userfiles.parse_json(userfiles.read_bytes(file), str(file))
    except InputError:
        return {}
    return document if isinstance(document, dict) else {}


def _tokens(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _tokens(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST_TOKEN:
        yield value
