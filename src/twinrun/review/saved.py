"""Reports on disk: reading any of them, and keeping each repository's last."""

import contextlib
import re
from pathlib import Path

import msgspec

from twinrun.model.config import Config
from twinrun.model.report import SCHEMA_VERSION, Report
from twinrun.source.git import Repository
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

MAX_REPORT_BYTES = 512 * 2**20


class _Versioned(msgspec.Struct):
    schema_version: object = None


class _Selection(msgspec.Struct):
    """The flags of the last review, so that `reproduce` uses the same environment."""

    overrides: Config
    version: int = 1


def read_report(path: Path) -> Report:
    """Read any 2.x report. Fields that a later minor version added are passed over."""
    data = userfiles.read_bytes(path, MAX_REPORT_BYTES)
    try:
        _require_known_version(msgspec.json.decode(data, type=_Versioned).schema_version, path)
        return msgspec.json.decode(data, type=Report)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass
    # The slower reader takes other encodings, and its errors name the place.
    document = userfiles.parse_json(data, str(path), MAX_REPORT_BYTES)
    version = document.get("schema_version") if isinstance(document, dict) else None
    _require_known_version(version, path)
    return userfiles.convert(document, Report, str(path))


def remember(repository: Repository, report: Report, overrides: Config) -> None:
    """Save the last review if possible. A full disk must not cost the user the printed report."""
    folder = store.repository_data(repository.root)
    with contextlib.suppress(OSError):
        store.publish(
            folder / "last-selection.json", store.encode_json(_Selection(redact(overrides)))
        )
        store.publish(folder / "last-report.json", store.encode_json(report))


def last_report(repository: Repository) -> Report:
    file = store.repository_data(repository.root) / "last-report.json"
    if not file.exists():
        raise InputError("this repository has not been reviewed yet", "Run `twinrun review`.")
    return read_report(file)


def last_options(repository: Repository) -> Config:
    file = store.repository_data(repository.root) / "last-selection.json"
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Selection).overrides
    except (OSError, msgspec.DecodeError):
        return Config()


def _require_known_version(version: object, path: Path) -> None:
    if not isinstance(version, str):
        raise InputError(
            f"{path} is not a twinrun report", "Save one with `twinrun review --out FILE`."
        )
    major = SCHEMA_VERSION.partition(".")[0]
    if not re.fullmatch(rf"{major}(\.\d+)+", version):
        raise InputError(
            f"{path} has schema version {version}, and this twinrun reads only {major}.x",
            "Open it with the twinrun that wrote it, or review again.",
        )
