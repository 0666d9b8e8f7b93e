"""Work out which tests an edit can reach, from the calls that were observed.

An edit's effect is followed up from callee to caller, within the tests that ran both. Where a
later test ran the caller without the callee, the caller may have kept the result, so the effect
spreads to that test too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from twinrun.checks.tests.selection.traces import ON_IMPORT, Place, TraceIndex


def tests_reaching(edited: Iterable[Place], index: TraceIndex) -> int:
    """Return the tests in which some functions or data files may have an effect."""
    affected: dict[Place, int] = defaultdict(int)
    pending = [(place, index.runners(place)) for place in edited]
    reached = 0
    while pending and not reached & ON_IMPORT:
        place, tests = pending.pop()
        if tests := tests & ~affected[place]:
            affected[place] |= tests
            reached |= tests
            pending += _passed_on(place, tests, index)
    return reached


def _passed_on(callee: Place, tests: int, index: TraceIndex) -> Iterator[tuple[Place, int]]:
    """Yield each function that may get what the callee gave in some tests, and in which tests."""
    for caller, may_keep in index.callers.get(callee, {}).items():
        ran = index.runners(caller)
        # A library's function is followed only once it is known as a caller.
        together = tests & ran if caller[0] in index.outlines else tests
        kept = _later(together) & ran & ~index.runners(callee) if may_keep else 0
        yield caller, together | kept
    if callee in index.attributes:
        # Reading a stored attribute calls nothing, so only its name shows who does.
        word = f" {callee[1].rpartition('.')[2]} "
        for path, outline in index.outlines.items():
            for name, function in outline.functions.items():
                if word in function.mentions:
                    yield (path, name), _later(tests) & index.runners((path, name))


def _later(tests: int) -> int:
    """Return every test from the first of these on."""
    return -(tests & -tests)
