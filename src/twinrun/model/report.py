"""The report: the one result that every format renders."""

import sys
from enum import StrEnum

from msgspec import Struct

from twinrun import __version__
from twinrun.model.check import CheckRecord, Declared, ValidationRecord
from twinrun.model.finding import Finding
from twinrun.model.project import ProjectRecord, PythonRecord
from twinrun.model.request import Request

SCHEMA_VERSION = "2.1"


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCOMPLETE: 3}[self]


class SourceRecord(Struct, frozen=True):
    """One side. `commit` is set only where the side is exactly that commit."""

    label: str
    identity: str
    commit: str | None = None


class FileRecord(Struct, frozen=True):
    """A changed file. `patch` is a unified diff, left out for binary and very large files."""

    path: str
    status: str
    old_path: str | None = None
    patch: str | None = None


class Sources(Struct, frozen=True):
    base: SourceRecord | None = None
    head: SourceRecord | None = None
    files: tuple[FileRecord, ...] = ()


class Controller(Struct, frozen=True):
    version: str
    python: PythonRecord


class Gap(Struct, frozen=True):
    """Why a review is incomplete, when no single check is the cause."""

    message: str
    remedy: str


class StepNotRun(Struct, frozen=True, kw_only=True):
    """A step of the project's CI that looks like a check, and that the review did not run."""

    command: str
    source: Declared
    # The lines of configuration that would add it.
    configuration: str
    project: str = "."


class Impact(Struct, frozen=True):
    """What the change can reach."""

    files: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    concepts: tuple[str, ...] = ()


class Report(Struct, frozen=True, kw_only=True):
    schema_version: str = SCHEMA_VERSION
    verdict: Verdict
    complete: bool
    merge_eligible: bool = False
    source: Sources = Sources()
    request: Request | None = None
    controller: Controller
    projects: tuple[ProjectRecord, ...] = ()
    checks: tuple[CheckRecord, ...] = ()
    findings: tuple[Finding, ...] = ()
    validations: tuple[ValidationRecord, ...] = ()
    gaps: tuple[Gap, ...] = ()
    not_run: tuple[StepNotRun, ...] = ()
    notes: tuple[str, ...] = ()
    impact: Impact | None = None
    # Seconds by stage.
    timings: dict[str, float] = {}


def this_controller() -> Controller:
    python = PythonRecord(
        version=".".join(map(str, sys.version_info[:3])),
        implementation=sys.implementation.name,
        executable=sys.executable,
        prefix=sys.prefix,
    )
    return Controller(__version__, python)
