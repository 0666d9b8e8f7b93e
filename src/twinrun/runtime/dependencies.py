"""The packages that a project stands on: the user's own environment, or a shared one."""

import logging
from pathlib import Path

from msgspec import Struct

from twinrun.model.project import ManagerRecord
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.runtime import inventory, managers
from twinrun.runtime.environments.shared import EnvironmentInfo, SharedEnvironment, with_own_python
from twinrun.runtime.environments.tools import own_interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.outside import link_outside
from twinrun.runtime.plan import ProjectPlan, Selection
from twinrun.runtime.workspace import Workspace
from twinrun.system import store

_log = logging.getLogger(__name__)


class Dependencies(Struct, frozen=True):
    environment: Environment
    manager: ManagerRecord
    closure: tuple[tuple[str, str, str], ...]
    # The projects of the repository that belong on top, by folder.
    local: tuple[str, ...]
    # Those of them that the environment itself has installed from the checkout, by name.
    hidden: tuple[str, ...] = ()
    shared: SharedEnvironment | None = None


def obtain_dependencies(plan: ProjectPlan, workspace: Workspace) -> Dependencies:
    """Once they exist, this starts no process and takes no snapshot."""
    if plan.failure:
        raise PreparationError.of(plan.failure)
    assert plan.selection
    selection = plan.selection
    own = (plan.project,) if selection.is_package else ()
    if plan.existing and (environment := plan.existing_environment):
        local = tuple(dict.fromkeys([*plan.existing.folders, *own]))
        _log.info("%s borrows the environment %s", workspace.role, environment.prefix)
        record = _check_lock(plan, selection, workspace)
        return Dependencies(environment, record, plan.existing.closure, local, plan.existing.names)
    shared = SharedEnvironment(_key(plan, selection), plan.interpreter)
    info = shared.info() or shared.obtain(lambda new: _fill(plan, workspace, new), workspace.held)
    _log.info("%s uses the dependencies in %s", workspace.role, shared.environment.prefix)
    assert info.manager
    local = tuple(dict.fromkeys([*info.local, *own]))
    return Dependencies(shared.environment, info.manager, info.closure, local, (), shared)


def hold(dependencies: Dependencies, plan: ProjectPlan, workspace: Workspace) -> None:
    """Keep a shared environment from being cleaned away while it is in use."""
    if dependencies.shared:
        dependencies.shared.obtain(lambda new: _fill(plan, workspace, new), workspace.held)


def manager_of(plan: ProjectPlan) -> Manager:
    assert plan.selection
    return managers.load(plan.selection.manager)


def job_for(plan: ProjectPlan, workspace: Workspace) -> Job:
    assert plan.selection
    files, root = (
        ProjectFiles(workspace.source, plan.project),
        workspace.snapshot(plan.project).root,
    )
    return Job(
        plan.selection, plan.interpreter or own_interpreter(), files, root, workspace.toolbox
    )


def _key(plan: ProjectPlan, selection: Selection) -> object:
    chosen = [selection.environment, selection.groups, selection.extras, selection.further]
    declared = [selection.is_package, selection.fingerprint, selection.as_of]
    return [selection.manager, plan.project, declared, chosen]


def _fill(plan: ProjectPlan, workspace: Workspace, prefix: Path) -> EnvironmentInfo:
    assert plan.selection
    title = plan.selection.name or (workspace.source.repository.root / plan.project).resolve().name
    workspace.progress(f"installing the dependencies of {title} with {plan.manager}")
    inventory.remove_forgotten()
    job, snapshot = job_for(plan, workspace), workspace.snapshot(plan.project)
    link_outside(plan.selection, snapshot)
    try:
        record = manager_of(plan).install(job, Environment(prefix, job.interpreter))
    finally:
        snapshot.update()
    environment = (
        Environment(prefix, plan.interpreter) if plan.interpreter else with_own_python(prefix)
    )
    local = []
    for each in environment.distributions().values():
        if each.folder and each.folder.is_relative_to(job.root):
            local.append(each.folder.relative_to(job.root).as_posix())
            each.remove(environment.prefix)
        elif plan.selection.is_package and each.name == plan.selection.name:
            # A test tool may depend on the project itself, and bring in a published copy.
            each.remove(environment.prefix)
    return EnvironmentInfo(kind="dependencies", title=title, manager=record, local=tuple(local))


def _check_lock(plan: ProjectPlan, selection: Selection, workspace: Workspace) -> ManagerRecord:
    if not selection.lock or plan.config.environment:
        return ManagerRecord(plan.manager or selection.manager)
    file = store.cache_dir() / "fresh-locks" / store.digest(_key(plan, selection))[:24]
    if not (record := store.load_cached(file, ManagerRecord)):
        link_outside(selection, workspace.snapshot(plan.project))
        record = manager_of(plan).check_lock(job_for(plan, workspace))
        store.save_cached(file, record)
    return record
