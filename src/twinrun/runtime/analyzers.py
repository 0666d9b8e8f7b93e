"""An environment for a tool that must import the project, which does not have that tool."""

from collections.abc import Sequence

from msgspec.structs import replace

from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.preparation import Prepared
from twinrun.runtime.workspace import Workspace
from twinrun.system import locks, store


def beside_project(
    prepared: Prepared, requirements: Sequence[str], workspace: Workspace
) -> Prepared:
    """Install tools beside the project, resolved against its exact versions."""
    project, checkout = prepared.environment, workspace.source.repository.root
    found = project.distributions()
    local = [name for name, each in found.items() if each.folder]
    exactly = {name: each.version for name, each in found.items() if name not in local}
    toolbox = workspace.toolbox.as_of(prepared.plan.config.as_of)
    tools = toolbox.obtain(requirements, project.interpreter, exactly, without=local)
    layers = (project, *project.layers, tools)
    prefix = prepared.state / "tools" / store.digest([sorted(requirements), project.prefix])[:12]
    joined = Environment(prefix, project.interpreter, layers)
    key = store.digest([(layer.prefix, layer.signature()) for layer in layers])
    stamp = prefix / "stamp"
    with locks.locked(prefix.with_suffix(".lock")):
        if store.load_cached(stamp, tuple[str, str]) != (key, joined.signature()):
            joined.create()
            existing = prepared.plan.existing if prepared.snapshot else None
            joined.attach_layers(existing.names if existing else (), (checkout, prepared.root))
            store.save_cached(stamp, (key, joined.signature()))
    return replace(prepared, environment=joined)
