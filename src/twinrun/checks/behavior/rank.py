"""Score how likely a difference is to be an accident that the author wants to hear of.

The plainer the input, the higher it ranks: a wrong result for an input like those in the tests
beats a crash on None or on a wrong type.
"""

import re
from collections.abc import Set

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.difference import MISSING, Difference, Effect
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.luck import is_provided_for
from twinrun.checks.behavior.seen import is_reordered
from twinrun.checks.behavior.wire import Raised

_BY_EFFECT = {
    Effect.CRASHES: 90,
    Effect.HANGS: 85,
    Effect.GONE: 85,
    Effect.RESULT: 60,
    Effect.REJECTS: 60,
    Effect.ACCEPTS: 52,
    Effect.OTHER_ERROR: 40,
    Effect.WARNS: 35,
    Effect.FIXED: 0,
}
_BY_FIT = {Fit.RIGHT: 0, Fit.ELSEWHERE: -15, Fit.NONE: -35, Fit.NEAR: -45, Fit.WRONG: -60}
_EXTREME = -35
# No test or document makes a call like it.
_INVENTED = -8
_DEPRECATED = -50
# Few objects are ever pickled, unless a test or a special method shows that they are meant to be.
_UNASKED_PICKLE = -35
_PICKLING = re.compile(r"__(reduce\w*|[gs]etstate|getnewargs\w*|new|slots)__")
_DIRECT = 4


def difference_score(difference: Difference) -> int:
    """Score a difference apart from its program, so that shrinking can keep the score."""
    before, after = difference.before, difference.after
    score = _BY_EFFECT[difference.effect] + _BY_FIT[difference.fit]
    # The further from the value that the call gave, the fewer callers look.
    score -= 8 * max(0, len(re.findall(r"\.(?!islice)", difference.probe)) - 1)
    if isinstance(before, Raised) and isinstance(after, Raised):
        return score + (20 if before.deliberate and not after.deliberate else 0)
    is_slight = (
        after == MISSING or difference.probe.startswith("repr") or is_reordered(before, after)
    )
    return score - (15 if is_slight and difference.effect is Effect.RESULT else 0)


def example_score(difference: Difference) -> float:
    """Score a difference with its program. A short input close to a real one is best."""
    program = difference.program
    oddness = min(program.distance, 8) / 2 + (6 if difference.is_unusual else 0)
    rarity = _EXTREME * difference.is_extreme + _INVENTED * program.is_invented
    return difference_score(difference) + rarity - oddness - min(program.size / 200, 5)


def cause_score(difference: Difference, unit: Unit, special_lines: Set[int]) -> int:
    """Return the points that a cause adds. A direct call of the changed function reads best."""
    score = _DIRECT if difference.calls(unit.own_name) else 0
    if not difference.program.distance:
        # A test or a document has this very input, so it is meant even if its types are new.
        score -= _BY_FIT[difference.fit]
    elif is_provided_for(difference, special_lines):
        # However odd the input looks, base was written for it.
        score -= _BY_FIT[difference.fit] // 2
    is_pickled = any("pickle.dumps(" in line for line in difference.program.lines)
    if is_pickled and difference.program.distance and not _PICKLING.fullmatch(unit.own_name):
        score += _UNASKED_PICKLE
    if unit.old and not unit.new and unit.file:
        lines = unit.file.old.splitlines()[unit.old.span.start - 1 : unit.old.node.end_lineno]
        score += _DEPRECATED if re.search(rb"(?i)deprecat", b"".join(lines)) else 0
    return score
