"""Run one command that the repository declares. The result is evidence, never a verdict."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.validation.declared import Declaration, declarations
from twinrun.checks.validation.hazards import command_hazard, script_hazard
from twinrun.checks.validation.supplied import NOT_ISOLATED, supplied_session
from twinrun.model.check import (
    Declared,
    ExecutedOn,
    Outcome,
    Status,
    ValidationOutcome,
    ValidationRecord,
)
from twinrun.project.files import ProjectFiles
from twinrun.project.recipes import Recipes
from twinrun.project.shell import MANAGERS, VALUED_OPTIONS, ShellCommand, command_of, commands_in
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.system.errors import TwinrunError
from twinrun.system.process import Command, Completed

TIMEOUT = 600
# They change what a run prints or how fast it goes, not what it checks. No variable is set there.
_PRESENTATION = re.compile(
    r"-[qvsx]+|\$\S*|-r[A-Za-z]+|-n\w*|auto|\d+|discover|check"
    r"|--(?:quiet|verbose|tb|colou?r|durations|maxfail|cov|no-cov|junit|numprocesses|pretty)\S*"
)
# A check's environment has the project installed, which comes to the same.
_OWN_CODE_ON_PATH = re.compile(r"PYTHONPATH=(?:(?:\.|\$PWD|(?:\./)?src|\$PYTHONPATH)/?:?)+")
_CHECKS_NOTHING = {"cd", "echo", "printf", "true", "set", "coverage"}
# A manager's `run` would sync an environment from the network. This one is ready, so it runs there.
_MANAGER_SHIM = f"""#!/bin/sh
[ "$1" = run ] || {{ echo "only \\`${{0##*/}} run\\` is available here" >&2; exit 127; }}
shift
while :; do case $1 in
    {"|".join(VALUED_OPTIONS)}) shift 2 ;;
    -m|*.py) exec python "$@" ;;
    -*) shift ;;
    *) exec "$@" ;;
esac; done
"""


class DeclaredCommand(PairCheck):
    """Runs last, so that it need not repeat a command that a check has just run."""

    is_listed = False

    def runs_after(self, other: str) -> bool:
        return True

    def inputs(self, side: Side, task: Task) -> object:
        return side.source.identity, side.environment.identity(), side.config, _already_run(task)

    def base_inputs(self, base: Side, task: Task) -> object:
        return ()

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if task.request.shard and task.request.shard.index > 1:
            return Outcome(status=Status.NOT_APPLICABLE)
        record = validate(head, already_run=_already_run(task))
        # In the sandbox it can read nothing but the files and the environment.
        has_passed = record.exit_code == 0 and record.executed_on is ExecutedOn.SANDBOX
        was_only_read = record.command is None or record.outcome is ValidationOutcome.SKIPPED
        return Outcome(validation=record, repeatable=has_passed or was_only_read)


def _already_run(task: Task) -> list[tuple[str, ...]]:
    records = (each.result() for each in task.earlier.values())
    return [each.command for each in records if each.status is Status.COMPLETED and each.command]


def validate(side: Side, *, already_run: Collection[Sequence[str]] = ()) -> ValidationRecord:
    """Choose the project's declared command and run it, unless it is a hazard or a repeat."""
    folder, recipes, found = _declared_for(side.authority)
    if not found:
        return ValidationRecord(
            outcome=ValidationOutcome.UNAVAILABLE,
            project=side.project,
            reason="the project declares no test, lint or validation command",
            remedy="Name one in AGENTS.md, CONTRIBUTING.md or the README, or add `make test`.",
        )
    # Where the best may not run, another of its kind from the same file serves as well.
    alike = (each for each in found if each.kind is found[0].kind)
    chosen = next((each for each in alike if not _hazard(each, recipes)), found[0])
    record = ValidationRecord(
        outcome=ValidationOutcome.SKIPPED,
        project=side.project,
        command=chosen.command,
        source=Declared(posixpath.normpath(f"{folder}/{chosen.path}"), chosen.line),
    )
    if hazard := _hazard(chosen, recipes):
        return replace(record, reason=f"it {hazard}", remedy="Run it yourself, if you want it run.")
    if already_run and _repeats(chosen, recipes, already_run, side):
        return replace(record, reason="a check of this review has just run it")
    try:
        with supplied_session(side, Work.SUPPLIED) as session:
            timeout = side.config.check("validation").timeout or TIMEOUT
            done = _run(session, folder, recipes.spelled_out(chosen.command), timeout)
    except (TwinrunError, OSError) as error:
        remedy = error.remedy if isinstance(error, TwinrunError) else None
        outcome = ValidationOutcome.UNAVAILABLE
        return replace(record, outcome=outcome, reason=str(error), remedy=remedy)
    return _with_result(record, done, session.executed_on, timeout)


def _declared_for(side: Side) -> tuple[str, Recipes, list[Declaration]]:
    """Return the project's own commands or else the repository's that name its folder."""
    recipes = Recipes(ProjectFiles(side.source, side.project))
    if (found := declarations(recipes)) or side.project == ".":
        return side.project, recipes, found
    recipes = Recipes(ProjectFiles(side.source))
    names_it = re.compile(rf"[\s=](?:\./)?{re.escape(side.project)}(?![\w.-])")
    found = [
        d for d in declarations(recipes) if any(map(names_it.search, recipes.behind(d.command)))
    ]
    return ".", recipes, found


def _hazard(declaration: Declaration, recipes: Recipes) -> str | None:
    texts = recipes.behind(declaration.command)
    scripts = (
        recipes.text(name)
        for text in texts
        for call in commands_in(text)
        for name in (call.operands[:1] if call.program == "python" else [call.path])
        if name.endswith(".py")
    )
    found = (script_hazard(script) for script in scripts if script)
    return command_hazard(texts) or next(filter(None, found), None)


def _repeats(
    declaration: Declaration, recipes: Recipes, already_run: Collection[Sequence[str]], side: Side
) -> bool:
    ran = [call for argv in already_run if (call := command_of(argv))]

    def has_run(call: ShellCommand) -> bool:
        asks = {
            word
            for word in call.args
            if not _PRESENTATION.fullmatch(word)
            and not side.source.files(side.path(word.rstrip("/")))
        }
        is_plain = all(_OWN_CODE_ON_PATH.fullmatch(word) for word in call.prefix if "=" in word)
        return is_plain and any(r.program == call.program and asks <= set(r.args) for r in ran)

    calls = (call for text in recipes.behind(declaration.command) for call in commands_in(text))
    work = [c for c in calls if recipes.steps_of(c) is None and c.program not in _CHECKS_NOTHING]
    return bool(work) and all(map(has_run, work))


def _run(session: Session, folder: str, text: str, timeout: float) -> Completed:
    shims = session.scratch / "managers"
    shims.mkdir()
    for manager in MANAGERS:
        (shims / manager).write_text(_MANAGER_SHIM)
        (shims / manager).chmod(0o755)
    shell = "bash" if Path("/bin/bash").exists() else "sh"
    script = f'PATH="$TWINRUN_SHIMS{os.pathsep}$PATH"\n{text}'
    command = Command([shell, "-c", script], session.root / folder, {"TWINRUN_SHIMS": str(shims)})
    return session.run(command, timeout=timeout)


def _with_result(
    record: ValidationRecord, done: Completed, executed_on: ExecutedOn, timeout: float
) -> ValidationRecord:
    # The shell's and make's ways of saying that a program is not there, and Python's.
    missing = re.search(
        r"^(?:\S*sh|make\S*|\S*/managers/\w+): (?:line \d+: |\d+: )?(?:exec: )?(\S+): "
        r"(?:(?:command )?not found|No such file or directory)$"
        r"|^\S*python[\d.]*: No module named (\S+)$",
        done.stderr,
        re.MULTILINE,
    )
    if missing and not done.ok:
        return replace(
            record,
            outcome=ValidationOutcome.UNAVAILABLE,
            reason=f"`{missing[1] or missing[2]}` is not in the project's environment",
            remedy="Select the dependency group or extra that has it, with --group or --extra.",
        )
    reasons = [
        f"it was stopped after {timeout:g} s" if done.timed_out else None,
        NOT_ISOLATED if executed_on is ExecutedOn.TRUSTED_HOST else None,
    ]
    return replace(
        record,
        outcome=ValidationOutcome.EXECUTED if done.ok else ValidationOutcome.FAILED,
        executed_on=executed_on,
        reason="; ".join(filter(None, reasons)) or None,
        exit_code=None if done.timed_out else done.exit_code,
        output=done.excerpt() or None,
    )


CHECK = DeclaredCommand()
