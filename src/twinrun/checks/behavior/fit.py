"""Whether a program's arguments are of the types that the project's functions are meant for."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum
from itertools import combinations

from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.wire import Raised, Run, Step
from twinrun.guest.behavior.observe import VALUE

_FAMILIES = (
    {"int", "float", "bool", "Decimal", "Fraction", "str"},
    {"str", "bytes", "bytearray"},
    {"list", "tuple", "set", "frozenset", "range", "list_iterator", "tuple_iterator"},
)

# A parameter, and the type of its value.
_Argument = tuple[str, str]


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
        # What real statements, and real programs, passed together.
        self._in_one_statement: set[frozenset[_Argument]] = set()
        self._in_one_program: set[frozenset[_Argument]] = set()
        # By parameter: the types that head's own tests and examples pass.
        self._on_head: dict[str, set[str]] = defaultdict(set)

    def learn(self, program: Program, base: Run) -> None:
        if program.distance == 0:
            self._learn_real(program, base)
        for step in base.steps:
            is_real = program.distance == 0 and _returns(step)
            for place, kind, verdict in step.arguments:
                if is_real and program.is_new:
                    self._new[place].add(kind)
                elif is_real:
                    self._real[place].add(kind)
                    self._called.add(_function(place))
                    self._uses[place] += 1
                    self._by_name[_name(place)].add(kind)
                if is_real or verdict:
                    self._fitting[place].add(kind)

    def _learn_real(self, program: Program, base: Run) -> None:
        statements = [_passed([step]) for step in base.steps if _returns(step)]
        self._in_one_statement.update(statements)
        self._in_one_program.add(frozenset[_Argument]().union(*statements))
        if program.is_new or not program.is_edited:
            for place, kind in _passed(base.steps):
                self._on_head[place].add(kind)

    def is_unreal_combination(self, steps: Iterable[Step]) -> bool:
        """Return whether steps combine two types that real calls pass only with others."""
        real = sorted(
            (p, kind) for p, kind in _passed(steps) if kind in self._real[p] - {"NoneType"}
        )
        for one, other in combinations(real, 2):
            is_one_call = one[0] != other[0] and _function(one[0]) == _function(other[0])
            groups = self._in_one_statement if is_one_call else self._in_one_program
            meeting = [each for each in groups if {one[0], other[0]} <= {p for p, _ in each}]
            if meeting and not any(one in each and other in each for each in meeting):
                return True
        return False

    def is_replaced_type(self, steps: Iterable[Step]) -> bool:
        """Return whether steps pass a type that only tests which the change removed did."""
        return any(
            verdict is None and kind not in (self._on_head[place] or {kind})
            for step in steps
            for place, kind, verdict in step.arguments
        )

    def fit(self, steps: Iterable[Step]) -> Fit:
        fits = (self._fit(*argument) for step in steps for argument in step.arguments)
        return min(fits, default=Fit.RIGHT)

    def misfits(self, steps: Iterable[Step]) -> set[str]:
        """Return the types that some steps pass where they do not fit."""
        arguments = (argument for step in steps for argument in step.arguments)
        return {each[1] for each in arguments if self._fit(*each) is not Fit.RIGHT}

    def is_unusual(self, step: Step) -> bool:
        """Return whether a step uses an unannotated parameter that few real calls do."""
        return any(not verdict and self._uses[place] < 3 for place, _, verdict in step.arguments)

    def _fit(self, place: str, kind: str, verdict: bool | None) -> Fit:
        real = self._real if _function(place) in self._called else self._new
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


def _function(place: str) -> str:
    return place.partition(":")[0]


def _returns(step: Step) -> bool:
    return not isinstance(step.values.get(VALUE), Raised)


def _passed(steps: Iterable[Step]) -> frozenset[_Argument]:
    return frozenset((place, kind) for step in steps for place, kind, _ in step.arguments)
