"""Which tests a review runs on a side."""

from msgspec.structs import replace

from twinrun.checks.protocol import Task
from twinrun.checks.tests.suite import RUNNERS, Suite
from twinrun.runtime.side import Side
from twinrun.source.python.roles import FileRoles
from twinrun.system.errors import UnavailableError


def runner_of(side: Side, task: Task) -> str | None:
    """Return the id of the check that runs this project's tests, if any does."""
    usable = [name for name in RUNNERS if not side.config.check(name).command]
    declared = [
        name
        for name in side.discovery.declarations()
        if name in usable and side.config.check(name).enabled is not False
    ]
    return next((name for name in (task.id, *task.earlier, *declared) if name in usable), None)


def suite_of(side: Side, task: Task) -> Suite:
    runner = runner_of(side, task)
    if runner is None:
        raise UnavailableError("the project has no tests to run", "Name a runner with --check.")
    suite = Suite.of(side, runner)
    own = [path for path in task.request.paths if path in task.focus.paths]
    return replace(
        suite, named=tuple(filter(FileRoles(side.source).holds_tests, own)), workers=task.jobs
    )
