"""Find the tests that passed on base, and that head skips or no longer collects."""

import re
from collections import defaultdict
from collections.abc import Iterator

from twinrun.checks.tests.events import Test
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.renames import file_on_base, id_on_base, id_on_head
from twinrun.checks.tests.selection.trace_store import Collection
from twinrun.checks.tests.suite import Suite
from twinrun.model.check import Outcome
from twinrun.model.finding import Change, Confidence, Observation, Severity
from twinrun.source import python as syntax
from twinrun.source.git import Diff
from twinrun.source.python.roles import FileRoles


def plan_for_dropped(
    seen: Outcome, diff: Diff, project: str, known: Collection | None = None
) -> RunPlan | None:
    """Return a plan for base's form of the tests that head did not run, if there are any.

    Those that base is `known` not to run either are left out.
    """
    if seen.test_files is None or diff.base is None:
        return None
    collected = {file_on_base(path, diff) for path in seen.test_files}
    files = set(FileRoles(diff.base).test_files(project)) - collected
    skipped = {
        id_on_base(name, path, diff): file
        for name, path in seen.skipped_tests.items()
        if (file := file_on_base(path, diff))
    }
    if known:
        files &= known.files
        skipped = {name: file for name, file in skipped.items() if name not in known.skipped}
    wanted = tuple(sorted(files.union(skipped.values())))
    only = (*sorted(skipped), *sorted(files))
    return RunPlan(only=only, files=wanted, serial=True) if wanted else None


def dropped_tests(base: Suite, plan: RunPlan, seen: Outcome, diff: Diff) -> Iterator[Observation]:
    """Yield one observation for each file that has such tests."""
    run, moved = base.run(plan), _arrivals(seen, diff)
    passed = run.passed
    dropped: dict[tuple[str, bool], list[Test]] = defaultdict(list)
    for test in (test for test in run.tests.values() if test.id in passed):
        is_skipped = id_on_head(test.id, test.file, diff) in seen.skipped_tests
        definition = syntax.parse(base.side.source.read(test.file) or b"").definition_at(
            test.line or 0
        )
        if is_skipped or not definition or moved.isdisjoint(_marks(definition)):
            dropped[test.file, is_skipped].append(test)
    for (file, is_skipped), tests in dropped.items():
        change, names = diff.by_old_path.get(file), [_short(test.id) for test in tests]
        which = names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
        fate = "now skipped or expected to fail" if is_skipped else "no longer collected"
        line = tests[0].line
        yield Observation(
            message=f"passed on base, and {fate}: {which}",
            severity=Severity.P2,
            rule="skipped" if is_skipped else "not-collected",
            path=change.path if change else file,
            line=change.line_near(line) if change and line else line,
            detail="\n".join(names) if names[1:] else None,
            confidence=Confidence.CONFIRMED,
            change=Change.INTRODUCED,
            signature=fate,
        )


def _arrivals(seen: Outcome, diff: Diff) -> set[str]:
    """Return the marks of the functions that the change adds to files that head collects."""
    return {
        mark
        for path in diff.by_new_path.keys() & set(seen.test_files or ())
        for definition in syntax.parse(diff.by_new_path[path].new).definitions
        if definition.line in diff.by_new_path[path].added_lines
        for mark in _marks(definition)
    }


def _marks(test: syntax.Definition) -> set[str]:
    """Return what a test is known by after a move: its name or, if renamed too, its body."""
    return {test.node.name, syntax.fingerprint(test.node.body)}


def _short(test: str) -> str:
    return re.sub(r"^.*?\.py::", "", test)
