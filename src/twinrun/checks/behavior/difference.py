"""One difference between two runs of a program, and what sort it is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seen import kind_of
from twinrun.checks.behavior.wire import Raised, Run, Seen, Step

MISSING = "<missing>"
WARNINGS = "<warnings>"
STREAMS = ("<stdout>", "<stderr>", WARNINGS)
# The part of an error message that quotes the input.
_VARYING = re.compile(r"""['"<(:\d].*""")
_EXTREME = re.compile(r"10 ?\*\* ?\d\d|\de[+-]?\d{3}")


class Effect(Enum):
    CRASHES = auto()
    HANGS = auto()
    # A name is no longer there.
    GONE = auto()
    REJECTS = auto()
    RESULT = auto()
    # A warning is new or gone.
    WARNS = auto()
    OTHER_ERROR = auto()
    # What the project refused on purpose now passes.
    ACCEPTS = auto()
    # What crashed now works, or is refused properly.
    FIXED = auto()


@dataclass(frozen=True)
class Difference:
    """A difference in the value of statement `index`, or in `variable` at the program's end."""

    program: Program
    index: int
    variable: str | None
    probe: str
    before: Seen
    after: Seen
    effect: Effect
    fit: Fit
    base: Run
    head: Run
    # The watched lines that ran up to it, and those that ran in its own statement.
    lines: frozenset[int]
    own_lines: frozenset[int]
    # It passes a keyword that hardly any real call does, and that no annotation vouches for.
    is_unusual: bool

    @cached_property
    def symptom(self) -> tuple[object, ...]:
        """Return a key that is the same for differences that look alike, whatever their input."""
        attribute = re.findall(r"\.(?!islice)(\w+)|^(repr|str|<\w+>)", self.probe)[-1:]
        error = self.after if isinstance(self.after, Raised) else None
        site = [*error.stack[-1:], _VARYING.sub("", error.message)[:24]] if error else []
        return (self.effect, kind_of(self.before), kind_of(self.after), *attribute, *site)

    @cached_property
    def attribute(self) -> str:
        """Return the name of the attribute that differs, if that is the whole difference."""
        name = self.probe.rpartition(".")[2]
        is_plain = self.effect is Effect.RESULT and name.isidentifier()
        return name if is_plain and {kind_of(self.before), kind_of(self.after)} != {"str"} else ""

    @property
    def error(self) -> str:
        """The class of head's error, if it raises one."""
        return self.after.name if isinstance(self.after, Raised) else ""

    @property
    def is_extreme(self) -> bool:
        """Whether the input holds a number far outside those that programs usually meet."""
        return self.program.distance > 0 and any(map(_EXTREME.search, self.program.lines))

    @property
    def is_plain(self) -> bool:
        """Whether the input is within a step of one that base's tests use.

        For a crash it is enough that the types are right, or that None is within two steps.
        """
        program = self.program
        if self.effect in (Effect.CRASHES, Effect.HANGS):
            is_near = self.fit >= Fit.NONE and program.distance <= 2
            return (is_near or self.fit >= Fit.ELSEWHERE) and not self.is_extreme
        return self.fit is Fit.RIGHT and program.distance <= 1 and not program.is_new

    def calls(self, name: str) -> bool:
        """Return whether the statement that shows the difference calls this name directly."""
        return any(f"{name}(" in line for line in self.program.lines[: self.index + 1][-1:])

    def same_as(self, other: Difference) -> bool:
        return self._identity == other._identity

    @property
    def _identity(self) -> tuple[object, ...]:
        seen = (s.name if isinstance(s, Raised) else s for s in (self.before, self.after))
        return (self.index, self.variable, self.probe, *seen)

    def seen_in(self, run: Run) -> Seen | None:
        steps = run.steps[self.index : self.index + 1]
        step = run.variables.get(self.variable) if self.variable else next(iter(steps), None)
        return probed(step, self.probe) if step else None


def probed(step: Step, probe: str) -> Seen:
    return step.values.get(probe, "''" if probe in STREAMS else MISSING)
