"""Keep credentials out of everything that is stored or shown."""

import base64
import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

T = TypeVar("T")

MASK = "***"
# A shorter value, such as "true" or "1234", would mask ordinary text.
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|COOKIE|(^|_)(KEY|PASS|AUTH|DSN|PAT)($|_)",
    re.IGNORECASE,
)
_HOLDS_NO_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|URL|ENABLED|PROVIDER|BACKEND)$|^GIT_CONFIG_KEY"
)
_URL_USER = re.compile(r"(?<=://)([^\s/@:]{0,256})(?::([^\s/@]{0,2048}))?@")
_KNOWN_SHAPES = re.compile(
    r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|pypi-AgE[\w-]{30,}"
    r"|sk-(?:ant|proj|or)-[\w-]{20,}|AKIA[0-9A-Z]{16}|xox[abprs]-[\w-]{10,})"
    r"|(?<=Authorization: Bearer )[\w.~+/=-]{8,}|(?<=Authorization: Basic )[\w+/=]{8,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\s\\A-Za-z0-9+/=]*(?:-----END [A-Z ]{0,40}-----)?"
)
_SHORTEST_SHAPE = 15

_remembered: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HOLDS_NO_SECRET.search(name)


def remember(values: Iterable[str]) -> None:
    """Mask these values too, for the rest of the process."""
    _remembered.update(value for value in values if len(value) >= _SHORTEST_SECRET)


def secrets_in(variables: Mapping[str, str]) -> set[str]:
    """Return the values that look like credentials, by their name or their place in a URL."""
    found = {value for name, value in variables.items() if is_secret_name(name)}
    for value in variables.values():
        if "@" in value:
            found.update(match[2] for match in _URL_USER.finditer(value) if match[2])
    return {value for value in found if len(value) >= _SHORTEST_SECRET}


def known_secrets() -> frozenset[str]:
    return frozenset(secrets_in(os.environ) | _remembered)


class Redactor:
    """Masks the secrets known when it was made."""

    def __init__(self) -> None:
        spellings = {form for secret in known_secrets() for form in _spellings(secret)}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            if spelling in text:
                text = text.replace(spelling, MASK)
        if "@" in text:
            text = _URL_USER.sub(_mask_url_user, text)
        return _KNOWN_SHAPES.sub(MASK, text) if len(text) >= _SHORTEST_SHAPE else text

    def value(self, value: T) -> T:
        """Mask every string inside a value. What holds no secret is returned as it is."""
        if not isinstance(value, str):
            # One search of the packed value is far quicker than a walk, and nearly always enough.
            with contextlib.suppress(TypeError, OverflowError, UnicodeEncodeError):
                packed = msgspec.msgpack.encode(value).decode(errors="replace")
                if self.text(packed) == packed:
                    return value
        masked: T = self._walk(value)
        return masked

    def _walk(self, value: Any) -> Any:
        if type(value) is str:
            return self.text(value)
        if isinstance(value, msgspec.Struct):
            old = msgspec.structs.astuple(value)
            new = self._walk(old)
            if new is old:
                return value
            return type(value)(**dict(zip(value.__struct_fields__, new, strict=True)))
        if type(value) in (tuple, list):
            items = type(value)([item if item is None else self._walk(item) for item in value])
            return value if items == value else items
        if type(value) is dict:
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        return value


def redact(value: T) -> T:
    """Mask credentials in a string, or in every string of a stored value."""
    return Redactor().value(value)


def _spellings(secret: str) -> set[str]:
    raw = secret.encode(errors="surrogateescape")
    encoded = base64.b64encode(raw).decode().rstrip("=")
    return {secret, repr(secret)[1:-1], quote(raw, safe=""), encoded}


def _mask_url_user(match: re.Match[str]) -> str:
    user, password = match.groups()
    if password is not None:
        return f"{user}:{MASK}@" if password else f"{MASK}@"
    # A token often stands alone in the user's place; "git@" and the like are only names.
    return f"{MASK}@" if len(user) >= 16 else match[0]
