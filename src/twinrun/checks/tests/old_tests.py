"""Base's version of each edited or deleted test, run on head's code."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.tests.asking import asked_for_by, asking_tests, functions_called, name_in
from twinrun.checks.tests.baseline import used_service
from twinrun.checks.tests.events import Failed
from twinrun.checks.tests.failures import observe
from twinrun.checks.tests.inputs import circumstances
from twinrun.checks.tests.old_form import edits_to_tests, with_tests_of
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.renames import id_on_head
from twinrun.checks.tests.retry import alone
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.shared_run import head_run
from twinrun.checks.tests.standalone import script_for
from twinrun.checks.tests.suite import RUNNERS, Suite
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Intent, Observation, Reproduction, Severity
from twinrun.runtime.script import run_scripts
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import Diff
from twinrun.source.python.roles import FileRoles
from twinrun.system.errors import UnavailableError

# Each costs two runs, and most edits to a test are meant.
_MOST_REPRODUCTIONS = 3
_SCRIPT_SECONDS = 20
_MOST_NAMED = 8


class _OldTest(NamedTuple):
    """A test whose old form fails, with its old module and its name there."""

    observation: Observation
    module: syntax.Module
    name: str
    # The id of its first failing case.
    id: str
    is_edited: bool


class OldTests(PairCheck):
    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        edits = edits_to_tests(base.source, task.focus) if base else []
        if not base or not edits or not runner_of(head, task):
            return Outcome(status=Status.NOT_APPLICABLE, summary="no test edited")
        if task.request.shard and task.request.shard.index > 1:
            return Outcome(status=Status.NOT_APPLICABLE, summary="in shard 1")
        files = tuple(change.old_path or "" for change in edits)
        # Any test may use an edited helper, fixture or data file.
        only_tests = all(map(FileRoles(base.source).is_test_file, files))
        plan = RunPlan(files=files if only_tests else None, serial=only_tests, trace=True)
        suite = with_tests_of(base.source, suite_of(head, task), task.diff)
        with suite.session() as session:
            run = suite.run_in(session, plan, timeout=task.settings.timeout)
        failures = _new_failures(run, base, head, task) if run.failures else []
        if tests := [run.tests[each.test] for each in failures if each.test in run.tests]:
            flaky = suite.run(alone(tests)).passed
            failures = [each for each in failures if each.test not in flaky]
        found = list(_by_test(failures, base, head, task))
        outcome = Outcome(
            executed_on=run.executed_on,
            command=run.command,
            explored={"tests": len(run.seconds)},
            observations=_with_reproductions(_by_cause(found, run, suite, task), base, head),
            repeatable=not used_service(run),
        )
        return replace(outcome, **run.trouble._asdict()) if run.trouble else outcome

    def runs_after(self, other: str) -> bool:
        return other in RUNNERS

    def inputs(self, side: Side, task: Task) -> object | None:
        if task.diff.base is None or not edits_to_tests(task.diff.base, task.focus):
            return None
        return side.source.identity, circumstances(suite_of(side, task))

    def base_inputs(self, base: Side, task: Task) -> object:
        return base.source.identity


def _new_failures(run: Run, base: Side, head: Side, task: Task) -> list[Failed]:
    """Return a failure for each test that passes on base, and whose new form does not fail too."""
    failing_now = {each.symbol or "" for each in head_run(head, task).observations}
    first = {each.test: each for each in reversed(run.failures)}
    failures = [
        each
        for each in reversed(first.values())
        if id_on_head(each.test, each.file or "", task.diff) not in failing_now
    ]
    if not failures:
        return []
    plan = alone(run.tests[each.test] for each in failures if each.test in run.tests)
    unloaded = [each.file for each in failures if each.phase == "collect" and each.file]
    before = suite_of(base, task).run(replace(plan, files=(*(plan.files or ()), *unloaded) or None))
    passed, failed = before.passed, {each.test for each in before.failures}
    return [
        each
        for each in failures
        if each.test in passed
        or (each.phase in ("collect", "start") and before.could_start and each.test not in failed)
    ]


def _by_test(failures: list[Failed], base: Side, head: Side, task: Task) -> Iterator[_OldTest]:
    """Make one observation of all the cases of a test. It is intended if its new form asks."""
    cases = defaultdict(list)
    for failure in failures:
        cases[failure.test.partition("[")[0]].append(failure)
    for test, (failure, *others) in cases.items():
        module = syntax.parse(base.source.read(failure.file or "") or b"")
        name, now = name_in(module, test), id_on_head(test, failure.file or "", task.diff)
        asking = [
            each
            for each in asking_tests(base, head, task)
            if now in (each.test.id.partition("[")[0], each.test.file)
        ]
        observation = replace(
            _observe(failure, name, len(others), base, task.diff),
            intent=Intent.INTENDED if asking else Intent.UNEXPLAINED,
            reason=asked_for_by(asking) if asking else None,
        )
        is_edited = _what_changed(failure, name, task.diff) is not None
        yield _OldTest(observation, module, name, failure.test, is_edited)


def _by_cause(found: list[_OldTest], run: Run, suite: Suite, task: Task) -> list[_OldTest]:
    """Merge the tests that fail for one cause and with one intent, the unexplained first.

    A test's cause is the changed function of which the largest share of the callers fail.
    """
    if not found:
        return []
    roles = FileRoles(suite.side.source)
    changed = {
        (change.path, each.name)
        for change in task.diff
        if change.path.endswith(".py") and not roles.belongs_to_tests(change.path)
        for each in syntax.changed_functions(syntax.parse(change.old), syntax.parse(change.new))
    }
    spans = functions_called(run, suite, task.diff).items()
    called = {test: calls & changed for test, calls in spans if test in run.tests}
    callers = Counter(each for test in run.tests for each in called.get(test, ()))
    failing = Counter(each for test in run.failed for each in called.get(test, ()))
    groups = defaultdict(list)
    for each in sorted(found, key=lambda each: each.observation.intent is Intent.INTENDED):
        suspects = sorted(called.get(each.id, ()))
        cause = max(suspects, key=lambda name: failing[name] ** 2 / callers[name], default=None)
        # Without a changed function, the same words of failure show the same cause.
        words = "" if cause else run.failures_of(each.id)[0].message.partition("\n")[0]
        groups[cause[1] if cause else "", words, each.observation.intent].append(each)
    return [_merged(tests, function) for (function, _, _), tests in groups.items()]


def _merged(tests: list[_OldTest], function: str) -> _OldTest:
    # One whose own text was edited says most, and may stand alone as a reproduction.
    first, *others = sorted(tests, key=lambda each: not each.is_edited)
    subject = function.removesuffix(".__init__").rpartition(".")[2]
    observation = replace(first.observation, subjects=(subject, first.name))
    if others:
        names = [each.name or each.id for each in others]
        listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
        through = f", through {function}()" if function else ""
        observation = replace(
            observation,
            message=f"the old forms of {len(tests)} tests fail{through}. {observation.message}",
            detail="\n".join(filter(None, (observation.detail, f"The others: {listed}"))),
            # An accepted id must not cover a test that joins these later.
            id_signature=" ".join(sorted(each.id for each in tests)),
        )
    return first._replace(observation=observation)


def _what_changed(failure: Failed, name: str, diff: Diff) -> str | None:
    """Say what the change did to a test's own text, if anything."""
    if not (change := diff.by_old_path.get(failure.file or "")):
        return None
    if not name:
        return "this file was edited" if change.new_path else "this file was deleted"
    old, new = (syntax.parse(data).definition(name) for data in (change.old, change.new))
    if not new:
        return f"{name} was removed"
    return f"{name} was edited" if old and old.fingerprint != new.fingerprint else None


def _observe(failure: Failed, name: str, others: int, base: Side, diff: Diff) -> Observation:
    seen, change = observe(failure, base.source), diff.by_old_path.get(failure.file or "")
    what = _what_changed(failure, name, diff) or f"what {name or 'this test'} uses was edited"
    path, line = seen.path, seen.line
    if change:
        new = syntax.parse(change.new).definition(name)
        path = change.path
        line = new.line if new else (line and change.new_path and change.line_in_head(line)) or None
    cases = f" in {others + 1} cases" if others else ""
    return replace(
        seen,
        message=f"{what}; its old form fails on this change{cases}: {seen.message}",
        severity=Severity.P2,
        path=path,
        line=line,
        symbol=id_on_head(failure.test, failure.file or "", diff) or None,
        prevented_run=False,
    )


def _with_reproductions(found: list[_OldTest], base: Side, head: Side) -> tuple[Observation, ...]:
    """Add the scripts that were seen to pass on base and to fail on head."""
    observations = [each.observation for each in found]
    is_of_tests = partial(_is_of_tests, roles=FileRoles(base.source), roots=base.import_roots)
    scripts = {
        position: script
        for position, each in enumerate(found)
        if (script := script_for(each.module, each.name, is_of_tests))
    }
    shortest = sorted(scripts, key=lambda n: len(scripts[n]))[: 2 * _MOST_REPRODUCTIONS]
    for position in _verified({n: scripts[n] for n in shortest}, base, head)[:_MOST_REPRODUCTIONS]:
        reproduction = Reproduction(scripts[position])
        observations[position] = replace(observations[position], reproduction=reproduction)
    return tuple(observations)


def _verified(scripts: dict[int, str], base: Side, head: Side) -> list[int]:
    if not scripts:
        return []
    try:
        with base.session(Work.GENERATED) as before, head.session(Work.GENERATED) as after:
            # Away from the project's folder, as a user's script would be.
            old, new = (
                run_scripts(each, list(scripts.values()), seconds=_SCRIPT_SECONDS, cwd=each.scratch)
                for each in (before, after)
            )
        return [n for n, a, b in zip(scripts, old, new, strict=True) if a.passed and b.error]
    except UnavailableError:
        return []


def _is_of_tests(module: str, roles: FileRoles, roots: tuple[str, ...]) -> bool:
    """Tell whether a module belongs to the tests, which only an editable install can import."""
    inside = (posixpath.normpath(f"{root}/{module.replace('.', '/')}/x") for root in roots)
    return module == "conftest" or any(map(roles.test_folder, inside))


CHECK = OldTests()
