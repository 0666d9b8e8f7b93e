"""Run one script or test on both sides of a change, and say whether the results are the same."""

import re
from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.validation.trial import Ending, Trial, defines_tests, try_script, try_test
from twinrun.model.check import ExecutedOn
from twinrun.model.report import SourceRecord
from twinrun.model.request import Request
from twinrun.review.options import Options
from twinrun.review.projects import open_projects, project_holding
from twinrun.runtime.side import Side
from twinrun.source.git import Repository, diff_sources, resolve_scope
from twinrun.system.errors import InputError, UnavailableError
from twinrun.system.redact import redact
from twinrun.system.scrub import scrub

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")


class Likeness(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    INCONCLUSIVE = "inconclusive"


class Subject(Struct, frozen=True):
    """What to run: a script's text, or a test of head's by its id from the repository root."""

    # A path from the repository root, which says which project is meant.
    near: str
    script: str = ""
    test: str = ""


class SideResult(Struct, frozen=True, kw_only=True):
    source: SourceRecord
    outcome: Ending
    reason: str | None
    output: str | None
    error_output: str | None
    executed_on: ExecutedOn | None


class Compared(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    result: Likeness
    reason: str | None
    remedy: str | None
    project: str
    base: SideResult
    head: SideResult


def compare_sides(
    repository: Repository, request: Request, subject: Subject, options: Options
) -> Compared:
    options = replace(options, trust=replace(options.trust, untrusted=request.untrusted))
    comparison = resolve_scope(repository, request.scope, request.base_ref, request.head_ref)
    if not (diff := diff_sources(comparison.base, comparison.head)):
        remedy = "Name an earlier base, as in `--base-ref HEAD~1`."
        raise UnavailableError("nothing changed, so there is only one side", remedy)
    with open_projects(comparison, diff, diff, options) as projects:
        project = project_holding(projects, subject.near) if projects else None
        if not (project and (base := project.base)):
            raise UnavailableError(
                "no Python project that base also has holds the changed files",
                "Run it on head alone with `twinrun runtime exec`.",
            )
        head = project.head
        if path := subject.test.partition("::")[0]:
            if (tests := head.source.read(path)) is None:
                raise InputError(f"{path} is not in head", "Check the path, and the scope.")
            # Both sides run head's version of the test.
            base = base if base.source.read(path) == tests else base.variant({path: tests})

        def run(side: Side) -> Trial:
            return try_test(side, subject.test) if path else try_script(side, subject.script)

        before, after = run(base), run(head)
        is_test = bool(path) or defines_tests(subject.script)
        result, reason = _judge(before, after, is_test, lambda: run(base))
    if result is Likeness.SAME and before.ending is Ending.FAILED and _has_several_tests(subject):
        result, reason = Likeness.INCONCLUSIVE, "both stopped at the same first failure"
    assert comparison.base
    return redact(
        Compared(
            result=result,
            reason=reason,
            remedy=before.remedy or after.remedy,
            project=project.root,
            base=_result(comparison.base.record, before),
            head=_result(comparison.head.record, after),
        )
    )


def _judge(
    before: Trial, after: Trial, is_test: bool, base_again: Callable[[], Trial]
) -> tuple[Likeness, str | None]:
    # An error of the script's own counts as a result only beside a side that gives a proper one.
    is_open = [each.ending is Ending.INCONCLUSIVE for each in (before, after)]
    is_excused = [each.unless_base_passes for each in (before, after)]
    if all(is_open) or is_open != is_excused:
        return Likeness.INCONCLUSIVE, None
    if _seen(before) != _seen(after):
        if _seen(base_again()) == _seen(before):
            return Likeness.DIFFERENT, None
        return Likeness.INCONCLUSIVE, "two runs of base differ too, so print only what is stable"
    if not (is_test or before.printed):
        return Likeness.INCONCLUSIVE, "it printed too much to compare"
    is_silent = before.printed == ("", "") and before.ending is Ending.PASSED
    return Likeness.SAME, "it printed nothing, so only its ending counts" if is_silent else None


def _seen(trial: Trial) -> tuple[str, ...]:
    stdout, stderr = trial.printed or ("", "")
    # Warnings and logs hold line numbers and times.
    return trial.ending, trial.said, _ADDRESS.sub("", stdout), scrub(stderr)


def _has_several_tests(subject: Subject) -> bool:
    """Tell whether a failure may have kept another test from running."""
    if subject.test:
        return not re.search(r"::test\w*(\[.*\])?$", subject.test)
    several = len(re.findall(r"def test", subject.script)) > 1 or "parametrize" in subject.script
    return several and defines_tests(subject.script)


def _result(source: SourceRecord, trial: Trial) -> SideResult:
    stdout, stderr = trial.printed or ("", "")
    return SideResult(
        source=source,
        outcome=trial.ending,
        reason=trial.said or None,
        output=stdout.rstrip() or None,
        error_output=stderr.rstrip() or None,
        executed_on=trial.executed_on,
    )
