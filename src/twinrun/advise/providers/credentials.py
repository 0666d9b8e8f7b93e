"""Give a provider its own credential, and no other."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from twinrun.advise.providers.protocol import Access, Auth, ProviderCall
from twinrun.system import locks, redact, store, userfiles
from twinrun.system.errors import InputError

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


class Credential(Struct, frozen=True, kw_only=True):
    """The places of a program's key and login. Only the kind that was asked for is used."""

    # For --auth api. The program is given the key under the first name.
    key_variables: tuple[str, ...]
    # A subscription's token, which spares the login.
    token_variable: str | None = None
    # The variable that moves the program's folder, and the folder's usual place in a home.
    folder_variable: str
    folder: str
    login_file: str
    # The first must be set. The file's other keys may hold other services' secrets.
    login_keys: tuple[str, ...]
    remedy: str

    def check(self, access: Access) -> None:
        if not self._variables(access):
            self._login()

    @contextlib.contextmanager
    def provided(self, call: ProviderCall) -> Iterator[dict[str, str]]:
        """Yield the program's variables, then save a renewed login: refresh tokens work once."""
        folder, variables = call.home / self.folder, self._variables(call.access)
        env = {self.folder_variable: str(folder), **variables}
        if variables:
            yield env
            return
        personal, copy = self._personal_file(), folder / self.login_file
        with locks.locked(store.cache_dir() / "advise" / f"{store.digest(personal)[:16]}.lock"):
            login = self._login()
            write_private(copy, json.dumps(login))
            try:
                yield env
            finally:
                renewed = self._part_of(copy)
                if renewed and renewed != login and self._part_of(personal) == login:
                    write_private(personal.resolve(), json.dumps(_load(personal) | renewed))

    def _variables(self, access: Access) -> dict[str, str]:
        if access.auth is Auth.API:
            return {self.key_variables[0]: api_key(*self.key_variables)}
        token = self.token_variable
        return {token: api_key(token)} if token and os.environ.get(token, "").strip() else {}

    def _personal_file(self) -> Path:
        return personal_folder(self.folder_variable, self.folder) / self.login_file

    def _login(self) -> dict[str, Any]:
        if login := self._part_of(self._personal_file()):
            return login
        raise no_login(self._personal_file(), self.remedy)

    def _part_of(self, file: Path) -> dict[str, Any]:
        document = _load(file)
        part = {key: document[key] for key in self.login_keys if key in document}
        redact.remember(_tokens(part))
        return part if part.get(self.login_keys[0]) else {}


def write_private(file: Path, text: str) -> None:
    """Write a file atomically, so that others can never read it."""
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
