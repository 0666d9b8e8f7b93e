"""The command that runs one of the manager's own scripts."""

from collections.abc import Sequence

from twinrun.model.check import ExecutedOn
from twinrun.runtime.dependencies import manager_of
from twinrun.runtime.environments.venv import WINDOWS
from twinrun.runtime.host import declared_variables, shell, visible_variables
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.session import Session
from twinrun.system import userfiles
from twinrun.system.errors import UnavailableError


def script_command(
    plan: ProjectPlan, name: str, args: Sequence[str], session: Session
) -> tuple[str, ...]:
    scripts = plan.selection.scripts if plan.selection else {}
    if not scripts.get(name):
        listed = f"It has: {', '.join(scripts)}." if scripts else "Use `command` instead."
        remedy = userfiles.suggest(name, set(scripts)) or listed
        raise UnavailableError(f"the selected environment has no script `{name}`", remedy)
    manager, directory = manager_of(plan), session.directory
    visible = {} if session.executed_on is ExecutedOn.SANDBOX else visible_variables(plan)
    visible |= declared_variables(plan, session.root, visible)
    # A variable stays one, so that the command can be shown with no secret in it.
    hidden = {name: f"%{name}%" if WINDOWS else f"${{{name}}}" for name in visible}
    return tuple(shell([manager.fill_in(each, directory, args, hidden) for each in scripts[name]]))
