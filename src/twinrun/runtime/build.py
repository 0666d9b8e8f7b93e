"""A snapshot's own environment: the shared dependencies, with that snapshot's code on top."""

import logging
import posixpath
import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from twinrun.project.build_inputs import Reach, further_inputs, inputs_of, reach_of
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.runtime.dependencies import Dependencies, job_for, manager_of
from twinrun.runtime.environments import installed
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.host import activation, shell
from twinrun.runtime.origins import verify_origins
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Snapshot
from twinrun.system import store

# Installs the snapshot's projects, by folder, into its empty environment, and attaches the layers.
Install = Callable[[ProjectPlan, Workspace, Dependencies, Environment], None]

_EDITABLE_PARTS = (".pth", ".pyc", ".egg-link", ".cmd")

_log = logging.getLogger(__name__)


class _Built(Struct):
    key: str
    reach: Reach
    outputs: list[str]
    signature: str


def build_in_snapshot(
    plan: ProjectPlan, workspace: Workspace, dependencies: Dependencies, install: Install
) -> Environment:
    """Reuses the last build while its inputs are the same and its outputs untouched."""
    snapshot = workspace.snapshot(plan.project)
    below = dependencies.environment
    environment = Environment(snapshot.state / "env", below.interpreter, (below,))
    file = snapshot.state / "built"
    built = store.load_cached(file, _Built)
    if (
        built
        and built.signature == environment.signature()
        and set(built.outputs) == set(snapshot.outputs)
        and built.key == _key(plan, snapshot, dependencies, built.reach)
    ):
        _log.info("%s reuses its last build in %s", workspace.role, snapshot.root)
        return environment
    _log.info("%s is built in %s", workspace.role, snapshot.root)
    store.remove(file)
    snapshot.discard_outputs()
    environment.create()
    try:
        install(plan, workspace, dependencies, environment)
    except PreparationError:
        snapshot.update()  # Source-only checks still read it.
        raise
    snapshot.keep_outputs()
    reach = reach_of(snapshot.outputs, _holds_copies(environment), snapshot.source.tree)
    key = _key(plan, snapshot, dependencies, reach)
    store.save_cached(file, _Built(key, reach, snapshot.outputs, environment.signature()))
    return environment


def install_on_host(
    plan: ProjectPlan, workspace: Workspace, dependencies: Dependencies, environment: Environment
) -> None:
    """Build the project on the host. This runs its build hooks, so the code must be trusted."""
    job, manager = job_for(plan, workspace), manager_of(plan)

    def run_hooks(lines: Sequence[str]) -> None:
        variables = activation(plan, environment, job.root)
        for line in lines:
            argv = shell([manager.fill_in(line, job.directory)])
            manager.require(job.run(argv, variables), f"the set-up command `{line}`")

    moved = (workspace.source.repository.root, job.root)
    if job.selection.before_build or manager.builds_in_environment(job):
        environment.attach_layers(dependencies.hidden, moved)
    run_hooks(job.selection.before_build)
    if folders := [f for f in dependencies.local if workspace.source.files(f)]:
        workspace.progress(f"building {job.selection.name or plan.project} ({workspace.role})")
        manager.build(job, environment, folders)
    environment.attach_layers(dependencies.hidden, moved)
    run_hooks(job.selection.after_build)
    verify_origins(plan, environment, job.root, folders)


def _key(plan: ProjectPlan, snapshot: Snapshot, dependencies: Dependencies, reach: Reach) -> str:
    assert plan.selection
    source, below = snapshot.source, dependencies.environment
    parts: list[object] = [below.prefix, below.signature(), below.interpreter.identity]
    parts += [plan.selection.before_build, plan.selection.after_build, dependencies.local]
    if source.is_untrusted:  # What one stranger's build left must never serve another's review.
        return store.digest([parts, source.identity])
    for folder in dict.fromkeys([plan.project, *dependencies.local]):
        files = ProjectFiles(source, folder)
        inputs = inputs_of(files)
        parts += [inputs.declared, further_inputs(files, reach)]
        if inputs.asks_git:
            tags = (snapshot.root / ".git/packed-refs").read_bytes()
            parts += [source.history, source.commit is None, store.digest(tags)]
    return store.digest(parts)


def _holds_copies(environment: Environment) -> bool:
    """Tell whether the backend installed the project's files, and not a pointer to them."""
    for each in installed.distributions([environment.site]).values():
        launchers = re.findall(r"(?m)^(\S+?) *=", each.text("entry_points.txt"))
        for name in each.files:
            file = posixpath.basename(name).removesuffix(".exe")
            is_pointer = file.endswith(_EDITABLE_PARTS) or "editable" in file or file in launchers
            if not (is_pointer or name.startswith(each.info.name)):
                return True
    return False
