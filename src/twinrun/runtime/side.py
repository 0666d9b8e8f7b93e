"""One project in one version of the source: all that a check needs from the runtime.

Everything here is lazy, done once, and safe to call from several threads.
"""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from twinrun.model.check import ExecutedOn
from twinrun.model.config import Config
from twinrun.model.project import Failure, ProjectRecord, ProjectStatus
from twinrun.model.report import Gap
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.project.layout import import_roots_of
from twinrun.runtime.analyzers import beside_project
from twinrun.runtime.bench import Bench, Once
from twinrun.runtime.dependencies import Dependencies, hold, obtain_dependencies
from twinrun.runtime.environments.bytecode import precompile
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.host import declared_variables
from twinrun.runtime.identity import ready_record
from twinrun.runtime.inspection import plan_project
from twinrun.runtime.monorepo import affected_projects
from twinrun.runtime.plan import Plan
from twinrun.runtime.preparation import Prepared, prepare_for_host, prepare_snapshot
from twinrun.runtime.profiles import with_profile
from twinrun.runtime.sandboxed import open_sandboxed
from twinrun.runtime.session import Session, Trust, Work
from twinrun.runtime.trust import place
from twinrun.runtime.turns import take_turn
from twinrun.runtime.untrusted.build import install_in_sandbox
from twinrun.runtime.untrusted.needs import require_same_dependencies
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

__all__ = ["Side", "Workspace", "affected_projects"]

T = TypeVar("T")


class Workspace(Bench):
    """One version of the whole repository.

    With `dependencies_from`, its code is not trusted: that workspace says what to install.
    """

    def __init__(
        self,
        source: Source,
        role: str,
        trust: Trust | None = None,
        *,
        dependencies_from: "Workspace | None" = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        if dependencies_from:
            source, role = replace(source, is_untrusted=True), f"untrusted-{role}"
        super().__init__(source, role, progress)
        store.drop_cache_if_damaged()
        self.trust = trust or Trust()
        self.dependencies_from = dependencies_from

    def side(self, project: str, config: Config) -> "Side":
        return self._once((project, store.digest(config)), lambda: Side(self, project, config))


class Side:
    def __init__(self, workspace: Workspace, project: str, config: Config) -> None:
        self.source = workspace.source
        self.project = project
        self.trust = workspace.trust
        approved = workspace.dependencies_from
        self._approved = approved.side(project, config) if approved else None
        self.config: Config = (
            self._approved.config if self._approved else with_profile(config, workspace, project)
        )
        self._workspace = workspace
        self._files = ProjectFiles(self.source, project)
        self._once = Once()
        self._shared = Once()
        self._ready: ProjectRecord | None = None
        self._failure: Failure | None = None
        self._borrowed: tuple[Environment, str] | None = None

    @property
    def plan(self) -> Plan:
        return self._once("plan", self._inspect)

    @property
    def authority(self) -> "Side":
        """The side whose declarations may be obeyed: this one, unless it is a stranger's."""
        return self._approved or self

    @property
    def record(self) -> ProjectRecord:
        record = self._ready or self.plan.record
        if self._failure:
            record = replace(record, status=ProjectStatus.FAILED, failure=self._failure)
        return redact(record)

    @property
    def import_roots(self) -> tuple[str, ...]:
        """From the repository root."""
        try:
            return self._once("roots", lambda: import_roots_of(self._files))
        except InputError:  # A broken manifest, which the plan reports.
            return (self.project,)

    def path(self, name: str) -> str:
        """From the repository root."""
        return self._files.path(name)

    def read(self, name: str) -> bytes | None:
        return self.source.read(self.path(name))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Share work between checks. Those that come later wait for it."""
        return self._shared(key, make)

    def prepare(self) -> ProjectRecord:
        """A failure is in the record."""
        with contextlib.suppress(PreparationError):
            self._prepared()
        return self.record

    def identity(self) -> str:
        """Of the environment. Once its dependencies are installed, this starts no process."""
        self._dependencies()
        assert self._ready
        assert self._ready.environment
        return self._ready.environment.identity or ""

    def packages(self) -> Mapping[str, str]:
        """What is installed, by normalised name."""
        return self._once("packages", self._prepared().environment.packages)

    def session(self, work: Work = Work.OWN_CHECK) -> contextlib.AbstractContextManager[Session]:
        executed_on = place(work, self.trust)
        return self._open(self._prepared(executed_on), executed_on)

    def tool_session(
        self,
        requirements: Sequence[str],
        *,
        with_project: bool = False,
        work: Work = Work.OWN_CHECK,
    ) -> contextlib.AbstractContextManager[Session]:
        """Tools over this side's files. Without the project, it works though preparation failed."""
        executed_on = place(work, self.trust)
        return self._open(self._with_tools(requirements, with_project, executed_on), executed_on)

    def tool_packages(
        self, requirements: Sequence[str], *, with_project: bool = False
    ) -> Mapping[str, str]:
        if with_project:
            return self._with_tools(requirements, True, None).environment.packages()
        return self._tools(requirements).packages()

    def variant(self, files: Mapping[str, bytes | None]) -> "Side":
        """This side with some files replaced or removed, in a snapshot of its own."""
        own, source = self._workspace, self.source.with_files(files)

        def make() -> Side:
            approved = own.dependencies_from or (own if self.trust.untrusted else None)
            role = f"{own.role}-variant"
            other = Workspace(
                source, role, self.trust, dependencies_from=approved, progress=own.progress
            )
            return own.held.enter_context(other).side(self.project, self.config)

        return self._once(("variant", source.identity), make)

    def turn(self, parallel: bool | None = None) -> contextlib.AbstractContextManager[None]:
        """Hold this around tests and custom commands on the host."""
        if parallel or self.trust.untrusted:
            return contextlib.nullcontext()
        return take_turn(self.source.repository)

    def disturbances(self) -> list[Gap]:
        """What keeps the results from standing for this side, though each check completed."""
        if self._approved and (failure := self.prepare().failure):
            return [Gap(failure.message, failure.remedy)]
        if not self._borrowed or self._borrowed[0].signature() == self._borrowed[1]:
            return []
        message = f"the packages in {self._borrowed[0].prefix} changed during the review"
        return [Gap(message, "Run it again. If it recurs, a test or a command installs packages.")]

    def _inspect(self) -> Plan:
        if self._approved:
            return replace(self._approved.plan, source=self.source)
        return plan_project(
            self.source, self.project, self.config, may_borrow=not self.trust.untrusted
        )

    def _step(self, key: Hashable, make: Callable[[], T]) -> T:
        try:
            return self._once(key, make)
        except PreparationError as error:
            self._failure = self._failure or error.failure
            raise

    def _dependencies(self) -> Dependencies:
        def obtain() -> Dependencies:
            plan, approved = self.plan, self._approved
            found = (
                approved._dependencies() if approved else obtain_dependencies(plan, self._workspace)
            )
            if approved:
                require_same_dependencies(approved.plan, self._files, found)
            if plan.existing:
                self._borrowed = found.environment, found.environment.signature()
            self._ready = ready_record(plan, found)
            return found

        return self._step("dependencies", obtain)

    def _prepared(self, executed_on: ExecutedOn | None = None) -> "Prepared":
        """For the sandbox it is always a snapshot, even where the host runs the checkout."""
        plan, bench, dependencies = self.plan, self._workspace, self._dependencies()
        owner = self.authority
        self._step("hold", lambda: hold(dependencies, owner.plan, owner._workspace))
        if self._approved:
            install = partial(install_in_sandbox, self._approved.source)
            return self._step(
                "untrusted", lambda: prepare_snapshot(plan, bench, dependencies, install)
            )
        prepared = self._step("host", lambda: prepare_for_host(plan, bench, dependencies))
        if executed_on is ExecutedOn.SANDBOX and not prepared.snapshot:
            return self._once("snapshot", lambda: prepare_snapshot(plan, bench, dependencies))
        return prepared

    def _tools(self, requirements: Sequence[str]) -> Environment:
        toolbox, python = self._workspace.toolbox.as_of(self.config.as_of), self.plan.interpreter
        return self._once(
            ("tools", *requirements), lambda: toolbox.standalone(requirements, python)
        )

    def _with_tools(
        self, requirements: Sequence[str], with_project: bool, executed_on: ExecutedOn | None
    ) -> "Prepared":
        bench = self._workspace
        if with_project:
            prepared = self._prepared(executed_on)
            key = ("joined", prepared.root, *requirements)
            return self._once(key, lambda: beside_project(prepared, requirements, bench))
        tools = self._tools(requirements)
        try:
            # A build rewrites the snapshot, so it must be over before a tool reads it.
            return replace(self._prepared(executed_on), environment=tools)
        except PreparationError:
            return Prepared(self.plan, tools, bench.snapshot(self.project))

    def _open(
        self, prepared: "Prepared", executed_on: ExecutedOn
    ) -> contextlib.AbstractContextManager[Session]:
        if executed_on is not ExecutedOn.SANDBOX:
            return prepared.open(executed_on)
        assert prepared.snapshot
        environment = prepared.environment
        for each in (environment, *environment.layers):
            precompile(each)
        return open_sandboxed(
            prepared.snapshot,
            self.project,
            environment.python,
            beneath=[layer.python for layer in environment.layers],
            variables=declared_variables(self.plan, prepared.root, {}),
        )
