"""The tests that call a few changed functions, as far as an earlier traced run has shown.

This only orders the work. What it passes over is still tried if a changed line stays unreached.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.program import Origin, Program
from twinrun.checks.behavior.seeds.relevance import by_relevance
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.tests.callers import KnownCallers
from twinrun.checks.tests.events import Test
from twinrun.system.turns import in_turn

_MOST_FUNCTIONS = 6
# For each changed function. Importing a test file costs more than running several of its tests.
_FILES_SAMPLED = 4
_TESTS_SAMPLED = 40


@dataclass(frozen=True)
class RecordingChoice:
    """Tests to record: some by their ids, and whole files."""

    tests: Sequence[Test]
    files: Sequence[str] = ()
    is_sample: bool = False

    def __bool__(self) -> bool:
        return bool(self.tests or self.files)


@dataclass(frozen=True)
class Callers:
    sample: RecordingChoice
    others: RecordingChoice
    # The test functions that were seen to call none of the changed functions.
    non_callers: frozenset[Origin]

    def may_reach(self, seed: Program) -> bool:
        return seed.is_edited or seed.origin not in self.non_callers


def find_callers(
    known: KnownCallers, base: SideFiles, head: SideFiles, targets: Targets
) -> Callers | None:
    """Return a sample of the tests that call the changed functions, and the rest of them.

    Return None for a change that is large, that can act without a call of a changed function, or
    that no known test comes near.
    """
    # A name that is only added or removed acts through the functions that changed with it.
    units = [
        u for u in targets.units if u.kind is UnitKind.FUNCTION or not u.is_added_or_removed_name
    ]
    if not 0 < len(units) <= _MOST_FUNCTIONS or any(u.kind is not UnitKind.FUNCTION for u in units):
        return None
    old, new, stale = base.side.source.tree, head.side.source.tree, set(known.stale)
    edited = [path for path in head.tests if path in stale or old.get(path) != new[path]]
    calling: dict[Test, None] = {}
    sampled: dict[Test, None] = {}
    for unit in units:
        nearest = _nearest_tests(unit, known, targets)
        if not nearest and unit.old:
            return None
        tests = [test for test in nearest if test.file in new]
        files = by_relevance(head, sorted({test.file for test in tests}), targets)
        calling |= dict.fromkeys(tests)
        sampled |= dict.fromkeys(_varied(tests, files[:_FILES_SAMPLED])[:_TESTS_SAMPLED])
    traced = {_origin(test) for test in known.tests if test.file not in edited}
    return Callers(
        sample=RecordingChoice(list(sampled), edited, is_sample=True),
        others=RecordingChoice([test for test in calling if test not in sampled]),
        non_callers=frozenset(traced - set(map(_origin, calling))),
    )


def _nearest_tests(unit: Unit, known: KnownCallers, targets: Targets) -> list[Test]:
    """Return the tests that call the function or, if none does, the nearest of its callers."""
    for ring in targets.places_around(unit):
        tests = [test for path, name in ring for test in known.calling.get(path, {}).get(name, ())]
        if tests:
            return list(dict.fromkeys(tests))
    return []


def _varied(tests: Sequence[Test], files: Sequence[str]) -> list[Test]:
    """Order tests by file in turn, with one case of each function before a second of any."""
    cases: dict[str, dict[Origin, list[Test]]] = {file: defaultdict(list) for file in files}
    for test in tests:
        if test.file in cases:
            cases[test.file][_origin(test)].append(test)
    return list(in_turn(in_turn(functions.values()) for functions in cases.values()))


def _origin(test: Test) -> Origin:
    return test.file, re.split(r"::|\.", test.id.partition("[")[0])[-1]
