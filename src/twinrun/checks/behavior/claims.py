"""Write a condition that holds for base's value and not for head's.

It is about the part that differs and no more, since the rest may depend on the machine.
"""

import ast
import contextlib
from collections.abc import Sequence
from typing import Any

from twinrun.checks.behavior.program import statement
from twinrun.checks.behavior.seen import is_equal, kind_of, value_of
from twinrun.source import python as syntax

# A value that is this short reads best as a whole.
_SHORT = 60
_CONTEXT = 12


def claim(expression: str, before: str, after: str) -> str:
    """Return the condition on an expression, given the literals of its two values."""
    value, text = f"({expression})", None
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
        text = _on_a_part(value, value_of(before), value_of(after))
    return syntax.unparse(statement(text or _on_the_whole(value, before, after)).node)


def common_start(one: Sequence[object], other: Sequence[object]) -> int:
    """Return the length of what two texts begin with alike."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _on_a_part(value: str, old: Any, new: Any) -> str | None:
    if type(old) is not type(new):
        return None
    if isinstance(old, dict) and is_equal(old, new):
        return f"list({value}) == {list(old)!r}"
    if len(repr(old)) <= _SHORT:
        return None
    if isinstance(old, str | bytes):
        return _on_a_text(value, old, new)
    if isinstance(old, dict | set) and (keys := sorted(set(old) ^ set(new), key=repr)):
        return f"{keys[0]!r} {'in' if keys[0] in old else 'not in'} {value}"
    if isinstance(old, list | tuple) and len(old) != len(new):
        gone = [f"{each!r} in {value}" for each in old if each not in new]
        added = [f"{each!r} not in {value}" for each in new if each not in old]
        return min(gone or added, key=len, default=f"len({value}) == {len(old)}")
    for key in old if isinstance(old, dict) else range(len(old)):
        if not is_equal(old[key], new[key]):
            part, pair = f"{value}[{key!r}]", (old[key], new[key])
            return _on_a_part(part, *pair) or _on_the_whole(part, *map(repr, pair))
    return None


def _on_a_text(value: str, old: Any, new: Any) -> str | None:
    start = common_start(old, new)
    window = slice(max(start - _CONTEXT, 0), start + _CONTEXT)
    if old[window] not in new:
        return f"{old[window]!r} in {value}"
    return f"{new[window]!r} not in {value}" if new[window] not in old else None


def _on_the_whole(value: str, before: str, after: str) -> str:
    if before == "<Iterator>":
        return f"hasattr({value}, '__next__')"
    if before == "<>":
        return f"{value} is not None" if after == "None" else f"{value} != {after}"
    if before.startswith("<"):
        return f"{kind_of(before)!r} in [kind.__name__ for kind in type({value}).__mro__]"
    if before in ("None", "True", "False"):
        return f"{value} is {before}"
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        # `1 == 1.0` would hide a change of type, and NaN has no literal.
        has_names = any(
            isinstance(n, ast.Name) and n.id != "set" for n in ast.walk(statement(before).node)
        )
        if has_names or value_of(before) == value_of(after):
            return f"repr({value}) == {before!r}"
    if after.startswith("<") and kind_of(before) != "None":
        return f"type(found := {value}) is {kind_of(before)} and found == {before}"
    return f"{value} == {before}"
