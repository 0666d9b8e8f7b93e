"""The public Python API. Only the names in `__all__` are kept from release to release."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twinrun.model.config import Config, parse_config, read_project_config
from twinrun.model.finding import Finding
from twinrun.model.project import ProjectRecord
from twinrun.model.report import Report
from twinrun.model.request import Request
from twinrun.render import formats
from twinrun.review import Options, run_review, saved
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source
from twinrun.system.errors import InputError, TwinrunError, UnavailableError
from twinrun.system.process import Command, Completed
from twinrun.system.userfiles import convert

__all__ = [
    "Command",
    "Completed",
    "Finding",
    "InputError",
    "Plan",
    "PreparedProject",
    "ProjectRecord",
    "Report",
    "TwinrunError",
    "UnavailableError",
    "inspect_project",
    "prepare_project",
    "read_report",
    "render",
    "review",
]

_Path = str | os.PathLike[str]


def review(
    root: _Path = ".",
    *,
    scope: str = "auto",
    depth: str = "standard",
    base_ref: str | None = None,
    head_ref: str | None = None,
    paths: Sequence[str] = (),
    checks: Sequence[str] = (),
    untrusted: bool = False,
    config: Mapping[str, object] | None = None,
    use_cache: bool = True,
    select_tests: bool = False,
    time_limit: float | None = None,
    context: str = "",
) -> Report:
    """Review a change, as `twinrun review` does. `paths` are from the repository's root."""
    arguments = {
        "scope": scope,
        "depth": depth,
        "base_ref": base_ref,
        "head_ref": head_ref,
        "paths": paths,
        "checks": checks,
        "untrusted": untrusted,
        "select_tests": select_tests,
    }
    request = convert(arguments, Request, "review()")
    options = Options(
        overrides=_overrides(config),
        context={"the context": context},
        use_cache=use_cache,
        time_limit=time_limit,
    )
    return run_review(Repository.find(Path(root)), request, options)


def read_report(path: _Path) -> Report:
    return saved.read_report(Path(path))


def render(report: Report, format: str = "terminal") -> str:
    if format not in formats.FORMATS:
        raise InputError(f"there is no format `{format}`", f"Use {', '.join(formats.FORMATS)}.")
    return formats.render(report, format)


@dataclass(frozen=True)
class Plan:
    """What would be prepared. A failure that inspection can foresee is in `record.failure`."""

    record: ProjectRecord
    _source: Source = field(repr=False)
    _config: Config = field(repr=False)


@dataclass(frozen=True)
class PreparedProject:
    """Ready to run, unless `record.failure` says why not."""

    record: ProjectRecord
    _side: Side = field(repr=False)

    def run(self, command: Command, *, timeout: float | None = None) -> Completed:
        """Run a command on the host, in the project's folder.

        Raises UnavailableError if it cannot start.
        """
        with self._side.session() as session:
            return session.run(command, timeout=timeout)


def inspect_project(root: _Path = ".", selection: Mapping[str, object] | None = None) -> Plan:
    """Plan for the project in a folder of a checkout. It runs none of the project's code."""
    folder = Path(root).resolve()
    source = Source.of_working_tree(Repository.find(folder))
    project = folder.relative_to(source.repository.root).as_posix()
    config = _overrides(selection).over(read_project_config(source.read, project))
    with Workspace(source, "head") as workspace:
        return Plan(Side(workspace, project, config).environment.record, source, config)


@contextlib.contextmanager
def prepare_project(plan: Plan) -> Iterator[PreparedProject]:
    """Prepare outside the repository. The environment is held for the length of the block."""
    with Workspace(plan._source, "head") as workspace:
        side = Side(workspace, plan.record.root, plan._config)
        yield PreparedProject(side.environment.prepare(), side)


def _overrides(config: Mapping[str, object] | None) -> Config:
    return parse_config(dict(config or {}), "the configuration passed in")
