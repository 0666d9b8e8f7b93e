"""Reports on disk: reading any of them, and keeping each repository's last and its findings."""

import contextlib
import os
import re
from pathlib import Path

import msgspec

from twinrun.model.config import Config
from twinrun.model.finding import Change
from twinrun.model.report import SCHEMA_VERSION, Report, Sources
from twinrun.source.git import Repository
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

MAX_REPORT_BYTES = 512 * 2**20
_MOST_KEPT = 1000
_MOST_KEPT_OF_ONE = 100


class _Versioned(msgspec.Struct):
    schema_version: object = None


class _Selection(msgspec.Struct):
    """The flags of the last review, so that `reproduce` uses the same environment."""

    overrides: Config
    version: int = 1


class KeptFinding(msgspec.Struct):
    """A report cut down to one finding, which outlasts the review that made it."""

    report: Report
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
        _keep_findings(folder / "findings", report, redact(overrides))


def earlier_findings(repository: Repository, prefix: str) -> list[KeptFinding]:
    """Return the findings of earlier reviews whose ids start so."""
    folder, found = store.repository_data(repository.root) / "findings", []
    for file in (each for each in folder.glob("[!.]*.json") if each.name.startswith(prefix)):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.json.decode(file.read_bytes(), type=KeptFinding))
    return found


def _keep_findings(folder: Path, report: Report, overrides: Config) -> None:
    new = [each for each in report.findings if each.change is not Change.EXISTING]
    runnable = [each for each in new if each.reproduction or each.symbol][:_MOST_KEPT_OF_ONE]
    for finding in runnable:
        alone = Report(
            verdict=report.verdict,
            complete=report.complete,
            source=Sources(report.source.base, report.source.head),
            request=report.request,
            controller=report.controller,
            findings=(finding,),
        )
        store.publish(
            folder / f"{finding.id}.json", store.encode_json(KeptFinding(alone, overrides))
        )
    if runnable:
        for file in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            file.unlink()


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
