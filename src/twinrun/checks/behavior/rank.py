"""Score how likely a difference is to be an accident that the author wants to hear of."""

import re

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.compare import MISSING, Difference, Effect
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.seen import kind_of
from twinrun.checks.behavior.wire import Raised

_BY_EFFECT = {
    Effect.CRASHES: 90,
    Effect.HANGS: 85,
    Effect.GONE: 85,
    Effect.RESULT: 60,
    Effect.REJECTS: 60,
    Effect.ACCEPTS: 52,
    Effect.OTHER_ERROR: 40,
    Effect.FIXED: 0,
}
_BY_FIT = {Fit.RIGHT: 0, Fit.ELSEWHERE: -10, Fit.NONE: -15, Fit.NEAR: -28, Fit.WRONG: -60}
# What a changed test accounts for was meant, more surely than what a changelog line only names.
TESTED = -22
_ANNOUNCED = -6
_DEPRECATED = -50
_DIRECT = 4
_WORD = re.compile(r"[^\W_]+")


def difference_score(difference: Difference) -> int:
    """Score a difference apart from its program, so that shrinking can keep the score."""
    before, after = difference.before, difference.after
    score = _BY_EFFECT[difference.effect] + _BY_FIT[difference.fit]
    # The further from the value that the call gave, the fewer callers look.
    score -= 8 * max(0, len(re.findall(r"\.(?!islice)", difference.probe)) - 1)
    terms: list[tuple[int, bool]] = []
    if isinstance(before, Raised) and isinstance(after, Raised):
        terms = [(20, before.deliberate and not after.deliberate)]
    elif difference.effect is Effect.RESULT and isinstance(before, str) and isinstance(after, str):
        terms = [
            (-15, after == MISSING or difference.probe.startswith("repr")),
            (6, kind_of(before) != kind_of(after)),
            (12, _loses_input(difference, before, after)),
            (10, _leaks(before, after) and not difference.variable),
        ]
    return score + sum(points for points, holds in terms if holds)


def example_score(difference: Difference) -> float:
    """Score a difference with its program. A short input close to a real one is best."""
    program = difference.program
    oddness = min(program.distance, 8) / 2 + (6 if difference.is_unusual else 0)
    return difference_score(difference) - oddness - min(program.size / 200, 5)


def cause_score(difference: Difference, unit: Unit, changelog: str) -> int:
    """Return the points that a cause adds. A direct call of the changed function reads best."""
    return _announcement_score(unit, changelog) + (
        _DIRECT if difference.calls(unit.own_name) else 0
    )


def _announcement_score(unit: Unit, changelog: str) -> int:
    old = unit.old
    if old and not unit.new and unit.file:
        lines = unit.file.old.splitlines()[old.span.start - 1 : old.node.end_lineno]
        if re.search(rb"(?i)deprecat", b"".join(lines)):
            return _DEPRECATED
    name = unit.name.partition(".")[0] if unit.own_name.startswith("__") else unit.own_name
    is_documented = bool(old and unit.new and old.docstring != unit.new.docstring)
    is_logged = bool(re.search(rf"\b{re.escape(name)}\b", changelog))
    return _ANNOUNCED * [is_documented, is_logged].count(True)


def _loses_input(difference: Difference, before: str, after: str) -> bool:
    """Return whether part of the input used to be in the result, and no longer is."""
    if kind_of(before) != kind_of(after) or len(after) >= len(before):
        return False
    lost = {word for word in _WORD.findall(before.replace("\\n", " ")) if word not in after}
    texts = re.findall(r"'([^']*)'", " ".join(difference.program.lines)) if lost else ()
    return any(word in lost for text in texts for word in _WORD.findall(text.replace("\\n", " ")))


def _leaks(before: str, after: str) -> bool:
    """Return whether a plain value became an object, or the text that stands for one."""
    is_object = after.startswith("<") and after != MISSING and not before.startswith("<")
    return is_object or ("None" in before and "None" not in after)
