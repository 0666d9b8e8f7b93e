"""Whether a program's arguments are of the types that the project's functions are meant for."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum

from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.wire import Raised, Run, Step
from twinrun.guest.behavior.observe import VALUE

_FAMILIES = (
    {"int", "float", "bool", "Decimal", "Fraction", "str"},
    {"str", "bytes", "bytearray"},
    {"list", "tuple", "set", "frozenset", "range", "list_iterator", "tuple_iterator"},
)


class Fit(IntEnum):
    """How well the arguments suit the annotations, or the types that real calls pass."""

    WRONG = 0
    NEAR = 1
    NONE = 2
    # Real calls pass it to another parameter of the same name.
    ELSEWHERE = 3
    RIGHT = 4


class ArgumentTypes:
    """The types that have been passed to each parameter."""

    def __init__(self) -> None:
        # By parameter: the types that real calls pass, and those that fit its annotation too.
        self._real: dict[str, set[str]] = defaultdict(set)
        # A new test may pass what only head is meant to take, so older calls speak first.
        self._new: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._called: set[str] = set()
        self._uses: Counter[str] = Counter()
        self._fitting: dict[str, set[str]] = defaultdict(set)

    def learn(self, program: Program, base: Run) -> None:
        for step in base.steps:
            is_real = program.distance == 0 and not isinstance(step.values.get(VALUE), Raised)
            for place, kind, verdict in step.arguments:
                if is_real and program.is_new:
                    self._new[place].add(kind)
                elif is_real:
                    self._real[place].add(kind)
                    self._called.add(place.partition(":")[0])
                    self._uses[place] += 1
                    self._by_name[_name(place)].add(kind)
                if is_real or verdict:
                    self._fitting[place].add(kind)

    def fit(self, steps: Iterable[Step]) -> Fit:
        fits = (self._fit(*argument) for step in steps for argument in step.arguments)
        return min(fits, default=Fit.RIGHT)

    def is_unusual(self, step: Step) -> bool:
        """Return whether a step uses an unannotated parameter that few real calls do."""
        return any(not verdict and self._uses[place] < 3 for place, _, verdict in step.arguments)

    def _fit(self, place: str, kind: str, verdict: bool | None) -> Fit:
        real = self._real if place.partition(":")[0] in self._called else self._new
        # `**keywords` takes anything, so one call does not show that a keyword means something.
        is_stray = ":**" in place and real is self._real and self._uses[place] < 3
        if verdict or (kind in real[place] and not is_stray):
            return Fit.RIGHT
        if kind == "NoneType":
            return Fit.NONE
        if verdict is None and not is_stray and kind in self._by_name[_name(place)]:
            return Fit.ELSEWHERE
        known = self._fitting[place]
        is_near = kind in known or any(kind in each and each & known for each in _FAMILIES)
        return Fit.NEAR if verdict is None or is_near else Fit.WRONG


def _name(place: str) -> str:
    return place.partition(":")[2].lstrip("*")
