"""Turn a plan into an environment in which a side's own code runs."""

import contextlib
import logging
from pathlib import Path

from msgspec import Struct

from twinrun.model.check import ExecutedOn
from twinrun.model.config import DEFAULT_LINKS
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, is_inside
from twinrun.runtime.build import Install, build_in_snapshot, install_on_host
from twinrun.runtime.dependencies import Dependencies
from twinrun.runtime.environments.bytecode import own_bytecode, precompile
from twinrun.runtime.environments.shared import lease
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.host import (
    confined_variables,
    guard_checkout_caches,
    open_on_host,
)
from twinrun.runtime.origins import verify_origins
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.sandboxed import open_sandboxed
from twinrun.runtime.session import Session
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Snapshot
from twinrun.system import redact, store, userfiles
from twinrun.system.errors import InputError

_log = logging.getLogger(__name__)


class Prepared(Struct, frozen=True):
    """A project that is ready to run, in a snapshot or, where there is none, in the checkout."""

    plan: ProjectPlan
    environment: Environment
    snapshot: Snapshot | None

    @property
    def root(self) -> Path:
        return self.snapshot.root if self.snapshot else self.plan.source.repository.root

    @property
    def state(self) -> Path:
        """The folder for the caches and environments that belong with these files."""
        if self.snapshot:
            return self.snapshot.state
        return (
            store.repository_cache(self.root)
            / "checkout"
            / store.digest([self.root, self.plan.project])[:10]
        )

    def open(
        self, executed_on: ExecutedOn = ExecutedOn.HOST
    ) -> contextlib.AbstractContextManager[Session]:
        """Open a session on the host or in the sandbox."""
        environment = self.environment
        if executed_on is not ExecutedOn.SANDBOX:
            return open_on_host(
                self.plan, environment, self.root, self.state / "cache", executed_on
            )
        assert self.snapshot
        for each in (environment, *environment.layers):
            precompile(each)
        return open_sandboxed(
            self.snapshot,
            self.plan.project,
            environment.python,
            beneath=[layer.python for layer in environment.layers],
            variables=confined_variables(self.plan, environment, self.root),
            bytecode=own_bytecode(self.snapshot, self.plan.project, environment.interpreter),
        )


def may_run_in_place(plan: ProjectPlan) -> bool:
    """Tell whether the user's own environment serves the working tree."""
    return bool(plan.source.is_checkout and plan.existing and plan.existing.is_current)


def prepare_for_host(
    plan: ProjectPlan, workspace: Workspace, dependencies: Dependencies
) -> Prepared:
    """Prepare in place where that is how the user would run it, and else in a snapshot."""
    if may_run_in_place(plan):
        prepared = Prepared(plan, dependencies.environment, None)
        with contextlib.suppress(PreparationError):
            verify_origins(plan, prepared.environment, prepared.root, dependencies.local)
            lease(prepared.state, workspace.held)
            guard_checkout_caches(plan.source, prepared.state / "cache")
            _remember_secrets(linked(plan), prepared.root)
            _log.info("%s runs in place, in %s", workspace.role, prepared.root)
            return prepared
    return prepare_snapshot(plan, workspace, dependencies)


def prepare_snapshot(
    plan: ProjectPlan,
    workspace: Workspace,
    dependencies: Dependencies,
    install: Install = install_on_host,
) -> Prepared:
    environment = build_in_snapshot(plan, workspace, dependencies, install)
    snapshot = workspace.snapshot(plan.project)
    if install is install_on_host:
        _link(plan, workspace, snapshot)
    return Prepared(plan, environment, snapshot)


def _link(plan: ProjectPlan, workspace: Workspace, snapshot: Snapshot) -> None:
    paths = [path for path in linked(plan) if path not in plan.source.tree]
    _remember_secrets(paths, plan.source.repository.root)
    snapshot.link(paths)
    for link in (snapshot.root / path for path in paths):
        if link.is_symlink():
            workspace.held.callback(link.unlink, missing_ok=True)


def linked(plan: ProjectPlan) -> list[str]:
    files = ProjectFiles(plan.source, plan.project)
    if plan.config.link is None:
        usual = (folder.path(name) for folder in files.above() for name in DEFAULT_LINKS)
        loaded = filter(is_inside, plan.selection.variable_files if plan.selection else ())
        return list(dict.fromkeys([*usual, *loaded]))
    paths = [files.path(name) for name in plan.config.link]
    for path in paths:
        if not is_inside(path) or path == "." or path.split("/")[0] == ".git":
            message = f"`link` names {path}, which is not a file of the checkout"
            raise InputError(message, "Name an ignored file by its path from the project.")
    return paths


def _remember_secrets(paths: list[str], checkout: Path) -> None:
    for file in (checkout / path for path in paths):
        with contextlib.suppress(InputError):
            text = userfiles.read_text(file, 2**20) if file.is_file() else ""
            pairs = (line.removeprefix("export ").partition("=") for line in text.splitlines())
            values = {
                name.strip(): value.split(" #")[0].strip().strip("\"'") for name, _, value in pairs
            }
            redact.remember(redact.secrets_in(values))
