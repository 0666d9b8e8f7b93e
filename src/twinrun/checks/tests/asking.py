"""The tests that ask for a change: those of head that pass there, and fail on base's code."""

import logging
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.protocol import Task
from twinrun.checks.tests.events import Test, file_span
from twinrun.checks.tests.old_form import with_tests_of
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.retry import alone
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.suite import Suite
from twinrun.checks.tests.suites import runner_of, suite_of
from twinrun.model.finding import Intent, Observation
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import Diff
from twinrun.source.python.roles import FileRoles
from twinrun.source.routes import route_pattern
from twinrun.system.errors import UnavailableError
from twinrun.system.once import once

_log = logging.getLogger(__name__)

# A test of a fix may well never end without it.
_SECONDS_FOR_ALL, _SECONDS_FOR_SOME = 90, 45


class AskingTest(Struct, frozen=True):
    test: Test
    # The files and names of the functions that it runs on head.
    calls: frozenset[tuple[str, str]]
    # Its source on both sides.
    text: str
    seconds: float

    @property
    def name(self) -> str:
        return re.split(r"::|\.", self.test.id.partition("[")[0])[-1]


def asking_tests(base: Side, head: Side, task: Task) -> Sequence[AskingTest]:
    """Run the edited test files on base's code, once for all the checks that ask."""
    if not runner_of(head, task):
        return ()
    return _asking_tests(head, base, suite_of(head, task).runner, task.diff)


def asked_for_by(tests: Iterable[AskingTest]) -> str:
    """Return the reason that an intended finding gives."""
    first, *others = dict.fromkeys(each.name for each in tests)
    return f"{first} and {len(others)} more tests ask for it" if others else f"{first} asks for it"


def with_intent(
    observations: Iterable[Observation], base: Side, head: Side, task: Task
) -> tuple[Observation, ...]:
    """Mark as intended each observation whose subjects are all named by a test that asks."""
    judged = []
    for each in observations:
        patterns = [re.compile(rf"(?<!\w){route_pattern(name)}(?!\w)") for name in each.subjects]
        tests = [
            test
            for test in asking_tests(base, head, task)
            if patterns and all(pattern.search(test.text) for pattern in patterns)
        ]
        intent = Intent.INTENDED if tests else each.intent or Intent.UNEXPLAINED
        judged.append(
            replace(each, intent=intent, reason=asked_for_by(tests) if tests else each.reason)
        )
    return tuple(judged)


def functions_called(run: Run, suite: Suite, diff: Diff) -> dict[str, set[tuple[str, str]]]:
    """Return the functions of the changed files that each test of a traced run called."""
    called: dict[str, set[tuple[str, str]]] = {}
    modules = {
        p: syntax.parse(suite.side.source.read(p) or b"") for p in diff.paths if p[-3:] == ".py"
    }
    for trace in run.traces:
        names = {
            position: (path, definition.name)
            for position, (path, line) in enumerate(trace.functions)
            if path in modules and (definition := modules[path].definition_at(line))
        }
        for test, span in trace.spans.items():
            shared = [*span.uses, file_span(run.tests[test].file)] if test in run.tests else []
            spans = [span, *(trace.spans[each] for each in shared if each in trace.spans)]
            called[test] = {names[n] for each in spans for n in each.calls if n in names}
    return called


@once
def _asking_tests(head: Side, base: Side, runner: str, diff: Diff) -> Sequence[AskingTest]:
    roles, suite = FileRoles(head.source), Suite.of(head, runner)
    edited = [path for path in diff.by_new_path if roles.belongs_to_tests(path)]
    if not edited:
        return ()
    files = tuple(filter(roles.is_test_file, edited))
    # Any test may compare with an edited data file, or use a helper that was edited by itself.
    runs_all = not files or not all(path.endswith(".py") for path in edited)
    try:
        on_base = with_tests_of(head.source, suite.on(base), diff)
        seconds = _SECONDS_FOR_ALL if runs_all else _SECONDS_FOR_SOME
        with on_base.session() as session:
            plan = RunPlan() if runs_all else RunPlan(files=files, serial=True)
            before = on_base.run_in(session, plan, timeout=seconds)
        failed = [name for name in (*before.failed, *before.cut_short) if name in before.tests]
        plan = alone(before.tests[name] for name in failed)
        if before.trouble or not before.loaded_all:
            # Of the tests that base did not get to, those count whose source is new.
            plan = RunPlan(files=tuple(sorted({*files, *(plan.files or ())})), serial=True)
        if not plan.files:
            return ()
        after = suite.run(replace(plan, trace=True))
    except UnavailableError as error:
        _log.info("no test shows what is intended: %s", error.message)
        return ()
    calls = functions_called(after, suite, diff)
    found: list[AskingTest] = []
    others: list[AskingTest] = []
    for name in (after.passed - before.passed) & after.tests.keys():
        test, change = after.tests[name], diff.by_new_path.get(after.tests[name].file)
        old, new = (
            (_source_of(name, each) for each in (change.old, change.new)) if change else ("", "")
        )
        asking = AskingTest(test, frozenset(calls.get(name, ())), old + new, after.seconds[name])
        (found if name in failed or old != new else others).append(asking)
    # Where base cannot load a file that has no new test, it is the file's own code that asks.
    unloaded = {each.file for each in before.failures if each.phase == "collect"}
    unloaded -= {each.test.file for each in found}
    found += [each for each in others if each.test.file in unloaded]
    _log.info("%d tests fail on base and pass on head", len(found))
    return sorted(found, key=lambda each: each.test.id)


def _source_of(test: str, data: bytes) -> str:
    """Return the text of a test's function in a file, if it is there."""
    module = syntax.parse(data)
    definition = module.definition(name_in(module, test))
    lines = module.text.split("\n")[definition.start - 1 : definition.end] if definition else []
    return "\n".join(lines)


def name_in(module: syntax.Module, test: str) -> str:
    """Return the name under which a module defines a test, if it does."""
    words = re.split(r"::|\.", test.partition("[")[0])
    return next((n for n in (".".join(words[-2:]), words[-1]) if module.definition(n)), "")
