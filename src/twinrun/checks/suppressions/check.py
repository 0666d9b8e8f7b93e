"""Each way in which a change weakens its own checks. It reads the diff, and runs nothing."""

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.suppressions.hints import files_with_edited_marks
from twinrun.checks.suppressions.settings import weakened_settings
from twinrun.checks.suppressions.source import new_marks
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Observation
from twinrun.model.request import Scope
from twinrun.runtime.side import Side
from twinrun.source.git import FileChange

_PROSE = (".md", ".rst")


class Suppressions(PairCheck):
    def inputs(self, side: Side, task: Task) -> object | None:
        if any(map(_may_reach_settings, task.diff)):
            return None
        paths = [path for path in task.diff.paths if not path.endswith(_PROSE)]
        focus = sorted(task.focus.paths.intersection(paths))
        return task.request.scope, side.source.digest(paths), focus

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if task.request.scope is Scope.FULL:
            return Outcome(status=Status.NOT_APPLICABLE, reason="there is no change to look at")
        observations: list[Observation] = []
        if files := files_with_edited_marks(task.diff):
            observations += new_marks(files, task.focus.paths)
        if base and any(map(_may_reach_settings, task.diff)):
            observations += weakened_settings(base, head, task.diff)
        return Outcome(observations=tuple(observations))


def _may_reach_settings(change: FileChange) -> bool:
    """Return whether a change could alter a check. If none can, base need not be read."""
    if change.path.endswith(".py") and change.status in ("added", "modified"):
        return change.path.endswith(("noxfile.py", "setup.py"))
    return not change.path.endswith(_PROSE)


CHECK = Suppressions()
