"""Each way in which a change weakens its own checks. It reads the diff, and runs nothing."""

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.weakening.settings import weakened_settings
from twinrun.checks.weakening.source import new_marks
from twinrun.git import FileChange
from twinrun.model.check import Outcome, Status
from twinrun.model.request import Scope
from twinrun.runtime.side import Side


class Suppressions(PairCheck):
    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if task.request.scope is Scope.FULL:
            return Outcome(status=Status.NOT_APPLICABLE, reason="there is no change to look at")
        observations = list(new_marks(task.diff, task.focus.paths))
        if base and any(map(_may_reach_settings, task.diff)):
            observations += weakened_settings(base, head, task.diff)
        return Outcome(observations=tuple(observations))


def _may_reach_settings(change: FileChange) -> bool:
    """Most changes cannot, and then base's declarations need not be read."""
    if change.path.endswith(".py") and change.status in ("added", "modified"):
        return change.path.endswith(("noxfile.py", "setup.py"))
    return not change.path.endswith((".md", ".rst"))


CHECK = Suppressions()
