"""A command of the project's own, from the configuration: an exit status and bounded output."""

import shlex
from fnmatch import fnmatchcase

from twinrun.checks.protocol import SnapshotCheck, Task
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Confidence, Observation
from twinrun.runtime.host_lock import host_lock
from twinrun.runtime.scripts import script_command
from twinrun.runtime.session import Session
from twinrun.runtime.side import Side
from twinrun.system.process import Command, Completed, lasting_environment
from twinrun.system.scrub import ANYTHING, IN_COMMAND_IDS, relative_paths, scrub
from twinrun.system.store import digest

# What a shell answers for a program that it cannot find or run.
_NOT_RUN = (126, 127)


class CustomCommand(SnapshotCheck):
    is_analyzer = False
    usual_seconds = 30

    def run(self, side: Side, task: Task) -> Outcome:
        settings = task.settings
        with side.session() as session, host_lock(side, parallel=settings.parallel):
            argv = self._argv(side, task, session)
            command = Command(argv, session.directory / (settings.cwd or ""), settings.env or {})
            completed = session.run(command, timeout=self.timeout(task))
            status, reason, remedy = self._status(completed, task)
            failed = status is Status.COMPLETED and not completed.ok
            return Outcome(
                status=status,
                reason=reason,
                remedy=remedy,
                command=argv,
                executed_on=session.executed_on,
                observations=(_observe(argv, completed, session),) if failed else (),
            )

    def inputs(self, side: Side, task: Task) -> object | None:
        if task.settings.inputs is None:
            return None
        patterns = [side.path(pattern.rstrip("/") or ".") for pattern in task.settings.inputs]
        files = [path for path in side.source.tree if any(_matches(path, p) for p in patterns)]
        ignored = side.environment.ignored_files()
        unversioned = [each for each in ignored if any(_matches(each[0], p) for p in patterns)]
        if not files and not unversioned:
            return None
        circumstances = side.environment.identity(), digest(lasting_environment())
        return side.source.digest(files), unversioned, circumstances

    def _argv(self, side: Side, task: Task, session: Session) -> tuple[str, ...]:
        settings = task.settings
        if settings.script and not settings.command:
            return script_command(side.plan, settings.script, settings.args or (), session)
        return (*(settings.command or ()), *(settings.args or ()))

    def _status(self, completed: Completed, task: Task) -> tuple[Status, str | None, str | None]:
        if completed.timed_out:
            reason = f"stopped after {self.timeout(task):g} s"
            return Status.TIMED_OUT, reason, f"Raise `timeout` under [checks.{task.id}]."
        if completed.exit_code in _NOT_RUN:
            reason = completed.excerpt(1) or f"exit status {completed.exit_code}"
            return Status.UNAVAILABLE, reason, "Install the program, or correct the command."
        if completed.exit_code < 0 or completed.exit_code in (134, 137, 139):
            reason = f"ended by signal {abs(completed.exit_code) % 128}"
            return Status.FAILED, reason, "Run the command by hand to see why it crashed."
        return Status.COMPLETED, None, None


def _observe(argv: tuple[str, ...], completed: Completed, session: Session) -> Observation:
    folders = session.python.parent, session.root
    output = relative_paths(completed.output, *folders)

    def signature(rule: str) -> str:
        return digest([completed.exit_code, sorted(scrub(output, rule).splitlines())])

    return Observation(
        message=f"`{shlex.join(argv)}` exited with status {completed.exit_code}",
        rule="exit-status",
        detail=relative_paths(completed.excerpt(), *folders) or None,
        confidence=Confidence.CONFIRMED,
        signature=signature(ANYTHING),
        id_signature=signature(IN_COMMAND_IDS),
    )


def _matches(path: str, pattern: str) -> bool:
    # `**/` may stand for no folder at all, and a folder for all that is below it.
    spellings = (pattern, pattern.replace("**/", ""), f"{pattern}/*")
    return pattern == "." or any(fnmatchcase(path, spelling) for spelling in spellings)


CHECK = CustomCommand()
