"""Find the differences between two runs of one program that would matter to a caller."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from twinrun.checks.behavior.difference import (
    MISSING,
    STREAMS,
    WARNINGS,
    Difference,
    Effect,
    probed,
)
from twinrun.checks.behavior.fit import ArgumentTypes, Fit
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seen import is_equal, is_reordered, kind_of, value_of
from twinrun.checks.behavior.wire import Raised, Run, Seen, Step
from twinrun.guest.behavior.observe import MOST_PROBES, VALUE
from twinrun.system.scrub import mask_locations

# A run that stops counts as endless only if base needed no more steps than this.
_QUICK = 4000
# A traceback or a pickle. A value that holds one, or an address or a path, is not compared.
_UNREPEATABLE = re.compile(r"Traceback \(most recent|b['\"]\\x80\\x0[2-5]|copy_?reg\\n")
# A caller can rely on the order of a dictionary that it is given, and not of one inside an object.
_WHOLE_RESULTS = (VALUE, f"dict({VALUE})")
_FLOAT_OR_DICT = re.compile(r"\d[.e]|\{")
_IDENTITY = re.compile(r"\b(hash|id|__hash__|__sizeof__|len\(pickle.dumps)\(")


# A probe, what it gave before and after, and what that amounts to.
_Change = tuple[str, Seen, Seen, Effect]


def is_restored(difference: Difference, run: Run, comparer: Comparer) -> bool:
    """Tell whether a run shows base's side of a difference."""
    before, now = difference.before, difference.seen_in(run)
    if isinstance(before, str) and isinstance(now, str):
        return comparer.is_same(before, now) and now != difference.after
    return isinstance(before, Raised) and isinstance(now, Raised) and now.name == before.name


class Comparer:
    def __init__(self, incidental: Iterable[str], versions: tuple[str, str] | None) -> None:
        self._incidental = [_letters(each) for each in incidental]
        self._versions = versions
        self.usage = ArgumentTypes()

    def differences(self, program: Program, base: Run, head: Run) -> list[Difference]:
        if base.stopped:
            return []
        found: list[Difference] = []
        for index, variable, old, new in _side_by_side(base, head):
            if changes := self._first_changes(old, new, program, index, base):
                fit = self.usage.fit(base.steps[: index + 1])
                own = {*(new.lines if new else head.last_lines), *(-line for line in old.lines)}
                lines = own.union(*(step.lines for step in head.steps[:index]))
                lines.update(-line for step in base.steps[:index] for line in step.lines)
                found += [
                    Difference(
                        program=program,
                        index=index,
                        variable=variable,
                        probe=probe,
                        before=before,
                        after=after,
                        effect=effect,
                        fit=fit,
                        base=base,
                        head=head,
                        lines=frozenset(lines),
                        own_lines=frozenset(own),
                        is_unusual=self.usage.is_unusual(old),
                    )
                    for probe, before, after, effect in changes
                    if _counts(before, fit)
                ]
            if new is None or len(found) > 3 or (not variable and self._diverges(old, new)):
                break
        return found

    def _first_changes(
        self, old: Step, new: Step | None, program: Program, index: int, base: Run
    ) -> list[_Change]:
        if new is None:
            is_endless = base.cost < _QUICK and isinstance(old.values[VALUE], str)
            return [(VALUE, old.values[VALUE], MISSING, Effect.HANGS)] if is_endless else []
        if old.values == new.values:
            return []
        return list(islice(self._changes(old, new, program, index), 2))

    def _diverges(self, old: Step, new: Step) -> bool:
        """Return whether the two sides' states can no longer be compared after this step."""
        before, after = old.values[VALUE], new.values.get(VALUE)
        if isinstance(before, Raised) != isinstance(after, Raised):
            return True
        return isinstance(before, Raised) and self.usage.fit([old]) is not Fit.RIGHT

    def _changes(self, old: Step, new: Step, program: Program, index: int) -> Iterator[_Change]:
        if _fails_when_read(old, new) or _fails_when_read(new, old):
            return
        explained: list[str] = []
        streams = {name: old.values.get(name, "''") for name in STREAMS}
        for probe, before in (old.values | streams).items():
            after = probed(new, probe)
            if before == after or any(each in probe for each in explained):
                continue
            if after == MISSING and not _is_lost_attribute(probe, before, new):
                continue
            effect = Effect.WARNS if probe == WARNINGS else self._effect(before, after)
            if not effect and probe in _WHOLE_RESULTS and is_reordered(before, after):
                effect = Effect.RESULT
            if effect or kind_of(before) != kind_of(after):
                # A statement that fails on one side does not get as far as it does on the other.
                has_failed = isinstance(before, Raised) or isinstance(after, Raised)
                explained += [probe, *STREAMS] if has_failed else [probe]
            if effect and not _is_private(probe, before, after, program.lines[: index + 1]):
                yield probe, before, after, effect

    def _effect(self, before: Seen, after: Seen) -> Effect | None:
        if isinstance(before, Raised):
            if before.is_missing_name or (isinstance(after, Raised) and after.is_missing_name):
                return None
            if not isinstance(after, Raised):
                return Effect.ACCEPTS if before.deliberate else Effect.FIXED
            if {before.name, before.classes[0]} & {after.name, *after.classes}:
                return None
            is_fixed = not before.deliberate and (after.deliberate or not before.stack)
            return Effect.FIXED if is_fixed else Effect.OTHER_ERROR
        if isinstance(after, Raised):
            if after.is_missing_name:
                return Effect.GONE
            if not after.stack and after.name == "AttributeError":
                return Effect.RESULT
            return Effect.REJECTS if after.deliberate else Effect.CRASHES
        return None if self.is_same(before, after) else Effect.RESULT

    def is_same(self, before: str, after: str) -> bool:
        if before == after:
            return True
        if before.startswith("<") and after.startswith("<") and after != MISSING:
            # A subclass will do wherever its base did.
            return kind_of(before) in ("", *after[1:-1].split())
        if self._versions and before.replace(*self._versions) == after:
            return True
        letters = _letters(before) if "/" in before else ""
        has_location = mask_locations(before) != before or any(
            p in letters for p in self._incidental
        )
        if (has_location or _UNREPEATABLE.search(before)) and kind_of(before) == kind_of(after):
            return True
        if kind_of(before) != kind_of(after) or kind_of(before) in ("str", "bytes", "int"):
            return False
        # Only rounding, and the order within an inner dictionary, are left to forgive.
        if before.count(",") != after.count(",") or not _FLOAT_OR_DICT.search(before):
            return False
        with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
            return is_equal(value_of(before), value_of(after))
        return False


def _side_by_side(base: Run, head: Run) -> Iterator[tuple[int, str | None, Step, Step | None]]:
    """Yield both sides' steps for each statement, then for each variable.

    Head has no step where it was stopped.
    """
    for index, old in enumerate(base.steps):
        yield index, None, old, head.steps[index] if index < len(head.steps) else None
    for name, old in base.variables.items():
        if name in head.variables and not head.stopped:
            yield len(base.steps), name, old, head.variables[name]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def _fails_when_read(lazy: Step, eager: Step) -> bool:
    """Return whether one side's iterator raises the error that the other's call does."""
    error = eager.values.get(VALUE)
    if not isinstance(error, Raised) or lazy.values.get(VALUE) != "<Iterator>":
        return False
    return any(
        isinstance(each, Raised) and each.name == error.name for each in lazy.values.values()
    )


def _is_private(probe: str, before: Seen, after: Seen, lines: Iterable[str]) -> bool:
    """Return whether a value is a hash, an address, or a `repr` that lists private fields."""
    if kind_of(before) == kind_of(after) == "int" or re.search(r"\d{15}", str(before)):
        return any(map(_IDENTITY.search, lines))
    return probe.startswith("repr") and bool(re.search(r"\b_\w+=", f"{before}{after}"))


def _counts(before: Seen, fit: Fit) -> bool:
    """Return whether a caller could rely on base's result. A crash on a wrong type is none."""
    if isinstance(before, Raised):
        return before.deliberate or fit is Fit.RIGHT
    return fit is not Fit.WRONG


def _is_lost_attribute(probe: str, before: Seen, new: Step) -> bool:
    owner, _, name = probe.rpartition(".")
    is_whole = len(new.values) < MOST_PROBES and owner == VALUE
    # One that holds an object may be a cache of a method, there only once it has been used.
    return is_whole and name.isidentifier() and isinstance(before, str) and before[0] != "<"
