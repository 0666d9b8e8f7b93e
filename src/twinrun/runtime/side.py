"""One project in one version of the source: its files, its environment and its sessions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from twinrun.model.config import Config
from twinrun.project.discovery import Discovery
from twinrun.project.files import ProjectFiles
from twinrun.project.layout import import_roots_of
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.profiles import with_profile
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side_environment import SideEnvironment
from twinrun.runtime.trust import place
from twinrun.runtime.workspace import Workspace
from twinrun.system.errors import InputError
from twinrun.system.once import once


class Side:
    """Nothing is copied or installed until something asks for it.

    A stranger's side is configured and installed as the `approved` side says.
    """

    def __init__(
        self, workspace: Workspace, project: str, config: Config, approved: Side | None = None
    ) -> None:
        if workspace.dependencies_from and not approved:
            approved = Side(workspace.dependencies_from, project, config)
        self.source = workspace.source
        self.project = project
        self.trust = workspace.trust
        # The side whose declarations may be obeyed.
        self.authority: Side = approved or self
        self.config: Config = (
            approved.config if approved else with_profile(config, workspace, project)
        )
        self.environment: SideEnvironment = SideEnvironment(
            workspace, project, self.config, approved.environment if approved else None
        )
        self._workspace = workspace
        self._files = ProjectFiles(self.source, project)

    @property
    def plan(self) -> ProjectPlan:
        return self.environment.plan

    @property
    @once
    def discovery(self) -> Discovery:
        """The checks that this side declares."""
        return Discovery(self.source, self.project, self.plan.requirements)

    @property
    @once
    def import_roots(self) -> tuple[str, ...]:
        """The folders that modules are imported from, as paths from the repository root."""
        try:
            return import_roots_of(self._files)
        except InputError:  # A broken manifest, which the plan reports.
            return (self.project,)

    def path(self, name: str) -> str:
        """Return the path from the repository root of one of the project's files."""
        return self._files.path(name)

    def read(self, name: str) -> bytes | None:
        return self.source.read(self.path(name))

    def session(self, work: Work = Work.OWN_CHECK) -> AbstractContextManager[Session]:
        """Open a session in the project's environment, wherever this kind of work may run."""
        executed_on = place(work, self.trust)
        return self.environment.prepared(executed_on).open(executed_on)

    def tool_session(
        self,
        requirements: Sequence[str],
        *,
        with_project: bool = False,
        work: Work = Work.OWN_CHECK,
    ) -> AbstractContextManager[Session]:
        """Open a session over this side's files, with tools that the project does not install."""
        executed_on = place(work, self.trust)
        tools = self.environment.with_tools(requirements, executed_on, with_project=with_project)
        return tools.open(executed_on)

    def variant(self, files: Mapping[str, bytes | None]) -> Side:
        """Return this side with some files replaced or removed, in a snapshot of its own."""
        return self._variant(tuple(sorted(files.items())))

    @once
    def _variant(self, files: tuple[tuple[str, bytes | None], ...]) -> Side:
        workspace = self._workspace.variant(self.source.with_files(dict(files)))
        approved = self.authority if workspace.dependencies_from else None
        return Side(workspace, self.project, self.config, approved)
