"""The only owner of inspecting, preparing and running a project. It knows nothing of review.

plan = inspect_project(Path("."))
with Workspace(plan.source, "head") as workspace:
    prepared = prepare_project(plan, workspace)
    if isinstance(prepared, Prepared):
        prepared.run(Command(["pytest"]), timeout=600)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from twinrun.runtime.inspection import inspect_project
    from twinrun.runtime.plan import Plan
    from twinrun.runtime.preparation import Prepared, prepare_project
    from twinrun.runtime.side import Workspace

__all__ = ["Plan", "Prepared", "Workspace", "inspect_project", "prepare_project"]

_HOMES = {
    "Plan": "plan",
    "Prepared": "preparation",
    "Workspace": "side",
    "inspect_project": "inspection",
    "prepare_project": "preparation",
}


def __getattr__(name: str) -> Any:
    """Lazily, so that a command which needs one small module here does not load them all."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
