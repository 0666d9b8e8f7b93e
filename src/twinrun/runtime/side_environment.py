"""The environment of one side: planned, installed and built on first use, and only once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from twinrun.model.check import ExecutedOn
from twinrun.model.config import Config
from twinrun.model.project import Failure, ProjectRecord, ProjectStatus
from twinrun.model.report import Gap
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.runtime.analyzers import beside_project
from twinrun.runtime.dependencies import Dependencies, hold, obtain_dependencies
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.identity import ready_record
from twinrun.runtime.inspection import plan_project
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.preparation import (
    Prepared,
    linked,
    may_run_in_place,
    prepare_for_host,
    prepare_snapshot,
)
from twinrun.runtime.untrusted.build import install_in_sandbox
from twinrun.runtime.untrusted.needs import require_same_dependencies
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import ignored
from twinrun.system.errors import UnavailableError
from twinrun.system.once import once
from twinrun.system.redact import redact

# Past this, no result is cached.
_MOST_IGNORED = 20_000


class SideEnvironment:
    """Safe to use from several threads. A stranger's side gets the `approved` dependencies."""

    def __init__(
        self, workspace: Workspace, project: str, config: Config, approved: SideEnvironment | None
    ) -> None:
        self._workspace = workspace
        self._project = project
        self._config = config
        self._approved = approved
        self._ready: ProjectRecord | None = None
        self._failure: Failure | None = None
        # The user's own environment, where it serves, and its signature when it was first used.
        self._borrowed: tuple[Environment, str] | None = None

    @property
    @once
    def plan(self) -> ProjectPlan:
        source, is_trusted = self._workspace.source, not self._workspace.trust.untrusted
        if self._approved:
            return replace(self._approved.plan, source=source)
        return plan_project(source, self._project, self._config, may_borrow=is_trusted)

    @property
    def record(self) -> ProjectRecord:
        """What the report says of the environment, as far as it has been prepared."""
        record = self._ready or self.plan.record
        if self._failure:
            record = replace(record, status=ProjectStatus.FAILED, failure=self._failure)
        return redact(record)

    @property
    def interpreter(self) -> Interpreter | None:
        """The project's Python. Where the manager brings it, this installs the dependencies."""
        with contextlib.suppress(PreparationError):
            return self.plan.interpreter or self._dependencies().environment.interpreter
        return None

    def prepare(self) -> ProjectRecord:
        """Install and build now, and return the record, which holds any failure."""
        with contextlib.suppress(PreparationError):
            self.prepared()
        return self.record

    def identity(self) -> str:
        """Return a digest of the interpreter and the dependencies, installing them if need be."""
        self._dependencies()
        assert self._ready
        assert self._ready.environment
        return self._ready.environment.identity or ""

    @once
    def packages(self) -> Mapping[str, str]:
        """Return the version of each installed package, by normalised name."""
        return self.prepared().environment.packages()

    def tool_packages(
        self, requirements: Sequence[str], *, with_project: bool = False
    ) -> Mapping[str, str]:
        """Return what is installed for some tools, alone or beside the project."""
        if with_project:
            return self._beside_project(tuple(requirements), False).environment.packages()
        return self._tools(tuple(requirements)).packages()

    def linked_files(self) -> list[tuple[str, int, int]]:
        """Return the path, size and time of each of the checkout's files that this side is lent."""
        return list(ignored.stamps(self._workspace.source.repository.root, linked(self.plan)))

    @once
    def ignored_files(self) -> list[tuple[str, int, int]]:
        """Return the same of each ignored file that this side's commands may find."""
        if not may_run_in_place(self.plan):
            return self.linked_files()
        repository = self._workspace.source.repository
        paths = {*ignored.ignored_entries(repository), *linked(self.plan)}
        found = list(islice(ignored.stamps(repository.root, paths), _MOST_IGNORED))
        if len(found) == _MOST_IGNORED:
            raise UnavailableError("the checkout has too many ignored files to keep track of")
        return found

    def gaps(self) -> list[Gap]:
        """Return what keeps the results from standing, though each check completed."""
        if self._approved and (failure := self.prepare().failure):
            return [Gap(failure.message, failure.remedy)]
        if not self._borrowed or self._borrowed[0].signature() == self._borrowed[1]:
            return []
        message = f"the packages in {self._borrowed[0].prefix} changed during the review"
        return [Gap(message, "Run it again. If it recurs, a test or a command installs packages.")]

    def prepared(self, executed_on: ExecutedOn | None = None) -> Prepared:
        """Return the project, ready to run there. Raises PreparationError."""
        return self._in_snapshot() if self._needs_snapshot(executed_on) else self._built()

    def with_tools(
        self, requirements: Sequence[str], executed_on: ExecutedOn, *, with_project: bool
    ) -> Prepared:
        """Return tools over the project's files. Alone, they work though preparation failed."""
        if with_project:
            return self._beside_project(tuple(requirements), self._needs_snapshot(executed_on))
        tools = self._tools(tuple(requirements))
        try:
            # A build rewrites the snapshot, so it must be over before a tool reads it.
            return replace(self.prepared(executed_on), environment=tools)
        except PreparationError:
            return Prepared(self.plan, tools, self._workspace.snapshot(self._project))

    def _needs_snapshot(self, executed_on: ExecutedOn | None) -> bool:
        """Tell whether the host runs the checkout itself, which the sandbox never does."""
        return executed_on is ExecutedOn.SANDBOX and not self._built().snapshot

    @once
    def _dependencies(self) -> Dependencies:
        with self._recording_failure():
            if self._approved:
                found = self._approved._dependencies()
                files = ProjectFiles(self._workspace.source, self._project)
                require_same_dependencies(self._approved.plan, files, found)
            else:
                found = obtain_dependencies(self.plan, self._workspace)
        if self.plan.existing:
            self._borrowed = found.environment, found.environment.signature()
        self._ready = ready_record(self.plan, found)
        return found

    @once
    def _built(self) -> Prepared:
        dependencies, owner = self._dependencies(), self._approved or self
        with self._recording_failure():
            hold(dependencies, owner.plan, owner._workspace)
            if not self._approved:
                return prepare_for_host(self.plan, self._workspace, dependencies)
            install = partial(install_in_sandbox, owner._workspace.source)
            return prepare_snapshot(self.plan, self._workspace, dependencies, install)

    @once
    def _in_snapshot(self) -> Prepared:
        return prepare_snapshot(self.plan, self._workspace, self._dependencies())

    @once
    def _tools(self, requirements: tuple[str, ...]) -> Environment:
        toolbox = self._workspace.toolbox.as_of(self._config.as_of)
        return toolbox.standalone(requirements, self.interpreter)

    @once
    def _beside_project(self, requirements: tuple[str, ...], in_snapshot: bool) -> Prepared:
        prepared = self._in_snapshot() if in_snapshot else self._built()
        return beside_project(prepared, requirements, self._workspace)

    @contextlib.contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except PreparationError as error:
            self._failure = self._failure or error.failure
            raise
