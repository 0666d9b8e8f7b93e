"""One run of a tool, as its adapter sees it."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from packaging.version import Version

from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.project.discovery.arguments import has_option
from twinrun.project.discovery.settings import Section
from twinrun.project.files import ProjectFiles, Table, relative
from twinrun.runtime.session import Session
from twinrun.source.notebooks import line_in_notebook
from twinrun.system.process import Completed
from twinrun.system.scrub import relative_paths

T = TypeVar("T")

_LONGEST_MESSAGE = 2000


class Stopped(Exception):
    """The tool did not get through its work. With no reason given, its last words serve."""

    def __init__(self, reason: str = "", remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy


class VersionRefused(Stopped):
    """The tool no longer supports the Python that the command has it check for."""

    def __init__(self, python: str, remedy: str | None) -> None:
        super().__init__(f"it no longer checks code for Python {python}", remedy)
        self.python = python


class NothingChecked(Exception):
    """The tool ran, and passed over every file."""


class Launch(Struct, frozen=True, dict=True):
    session: Session
    files: ProjectFiles
    # Where it runs, from the repository root.
    folder: str
    options: tuple[str, ...]
    # The settings that govern that folder, and all that the tool may read.
    section: Section | None
    sections: Sequence[Section]
    # Settings that those build on, where the project's task runner supplies some.
    defaults: str | None
    # Whether its paths were chosen for it, so that its own exclusions should still apply.
    filters_targets: bool
    version: Version
    packages: Mapping[str, str]
    # The project's, which may not be the one that the tool runs on.
    python: Path
    # Such as "3.12". None where no interpreter fits the project.
    python_version: str | None

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {}

    @property
    def settings(self) -> Table:
        """Return the settings of the file that an option names, else of the governing one."""
        return self.sections[0].values if self.sections else {}

    @property
    def settings_file(self) -> str | None:
        return relative(self.section.path, self.folder) if self.section else None

    def has(self, *names: str) -> bool:
        return has_option(self.options, *names)

    def scratch_file(self, name: str, content: bytes = b"") -> str:
        path = self.session.scratch / name
        path.write_bytes(content)
        return str(path)

    def has_stray_settings(self, names: Sequence[str], table: str) -> bool:
        """Return whether a tool that searches upwards would find settings above the repository."""
        for folder in self.session.root.parents:
            manifest = folder / "pyproject.toml"
            if any(os.path.isfile(folder / name) for name in names) or (
                os.access(manifest, os.R_OK) and f"tool.{table}".encode() in manifest.read_bytes()
            ):
                return True
        return False

    def path(self, file: str) -> str:
        """Return the path from the repository root of a name that the tool printed."""
        if file not in self._paths:
            name = file.replace(os.sep, "/")
            if os.path.isabs(file):
                # A tool may print real paths, where a link leads to the snapshot.
                for root in (self.session.root, self.session.root.resolve()):
                    name = name.removeprefix(f"{root.as_posix()}/")
            else:
                name = posixpath.normpath(posixpath.join(self.folder, name))
            self._paths[file] = name
        return self._paths[file]

    def observe(
        self,
        file: str | None,
        rule: str | None,
        message: str,
        line: int | None = None,
        column: int | None = None,
        *,
        end_line: int | None = None,
        cell: int | None = None,
        severity: Severity = Severity.P1,
        detail: str | None = None,
    ) -> Observation:
        """Build a finding. Lines, columns and cells count from 1, a notebook's lines by cell."""
        path = self.path(file) if file else None
        if cell and path:
            detail = f"In cell {cell}, line {line}." if line else f"In cell {cell}."
            line = line_in_notebook(self.files.source.read(path) or b"", cell, line or 1)
            column = end_line = None
        summary, _, rest = self.without_places(message[:_LONGEST_MESSAGE]).strip().partition("\n")
        return Observation(
            message=summary,
            detail=detail or rest or None,
            severity=severity,
            rule=rule,
            path=path,
            line=line if line and line > 0 else None,
            end_line=end_line if end_line != line else None,
            column=column if column and column > 0 else None,
            confidence=Confidence.CONFIRMED if severity is Severity.P0 else Confidence.CREDIBLE,
        )

    def without_places(self, text: str) -> str:
        """Return text without the side's own folders, which would tell the sides apart."""
        return relative_paths(text).replace(f"{self.session.root}{os.sep}", "")


def decode(completed: Completed, shape: type[T]) -> T:
    """Return the JSON document on stdout, past whatever a plugin or a launcher printed first."""
    start = re.search(r"^[\[{](?=\s*[\]{\"])", completed.stdout, re.MULTILINE)
    try:
        return msgspec.json.decode(completed.stdout[start.start() if start else 0 :], type=shape)
    except (msgspec.DecodeError, RecursionError):
        raise Stopped from None
