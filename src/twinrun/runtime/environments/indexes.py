"""Let uv reach the indexes of a user who has configured only pip."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from twinrun.project.files import parse_ini
from twinrun.system import redact, userfiles
from twinrun.system.errors import InputError

_OPTIONS = {"-i": "index-url", "-f": "find-links"}
_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")
_UV_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_CONFIG_FILE")


def pip_settings() -> dict[str, str]:
    """Return pip's index settings, from its files and variables."""
    settings: dict[str, str] = {}
    for file in _pip_files():
        with contextlib.suppress(InputError):
            sections = parse_ini(userfiles.read_text(file), str(file))
            found = sections.get("global", {}) | sections.get("install", {})
            settings |= {key.replace("_", "-"): value for key, value in found.items()}
    for key in _KEYS:
        if value := os.environ.get(f"PIP_{key.upper().replace('-', '_')}"):
            settings[key] = value
    redact.remember(redact.secrets_in(settings))
    return {key: settings[key] for key in _KEYS if key in settings}


def pips_local_folders() -> list[str]:
    """Return the places on this machine that pip takes packages from. Their files have no dates."""
    settings = pip_settings()
    places = " ".join(
        settings.get(key, "") for key in ("index-url", "extra-index-url", "find-links")
    )
    return [place for place in _present(places) if not re.match(r"https?:", place)]


def uv_follows_pip(options: Iterable[tuple[str, str]] = ()) -> tuple[list[str], dict[str, str]]:
    """Arguments and variables for `uv pip install`. `options` are a requirements file's own.

    Addresses go in variables, since they may hold a credential.
    """
    settings = {} if _uv_is_configured() else pip_settings()
    for option, value in options:
        key = _OPTIONS.get(option, option.lstrip("-"))
        earlier = settings.get(key, "") if key != "index-url" else ""
        settings[key] = f"{earlier} {os.path.expandvars(value) or 'true'}".strip()
    extra = " ".join(_present(settings.get("extra-index-url", "")))
    links = [os.environ.get("UV_FIND_LINKS"), *_present(settings.get("find-links", ""))]
    variables = {
        "UV_DEFAULT_INDEX": settings.get("index-url"),
        "UV_INDEX": extra,
        "UV_INDEX_STRATEGY": extra and "unsafe-best-match",  # As pip chooses.
        "UV_FIND_LINKS": ",".join(filter(None, links)),
        "UV_INSECURE_HOST": " ".join(settings.get("trusted-host", "").split()),
        "SSL_CERT_FILE": os.environ.get("SSL_CERT_FILE") or settings.get("cert"),
    }
    offline = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    arguments = ["--no-index"] if offline else []
    return arguments, {name: value for name, value in variables.items() if value}


def _present(places: str) -> list[str]:
    """Leave out a local index that is not there. pip passes over one, but uv would stop."""
    return [
        place
        for place in places.split()
        if re.match(r"https?:", place)
        or not os.path.isabs(path := place.removeprefix("file://"))
        or os.path.exists(path)
    ]


def _uv_is_configured() -> bool:
    files = (_user_folder() / "uv/uv.toml", Path("/etc/uv/uv.toml"))
    in_files = any(b"index" in file.read_bytes() for file in files if os.access(file, os.R_OK))
    return in_files or any(os.environ.get(name) for name in _UV_INDEXES)


def _user_folder() -> Path:
    name = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(name) or Path.home() / ".config")


def _pip_files() -> list[Path]:
    """Weakest first."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    folders = [Path("/etc/xdg/pip"), Path("/etc"), Path.home() / ".pip", _user_folder() / "pip"]
    if sys.platform == "darwin":
        folders.append(Path.home() / "Library/Application Support/pip")
    return [*(folder / name for folder in folders), *([Path(named)] if named else [])]
