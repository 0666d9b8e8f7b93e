"""What the workers answer. The project's code had a hand in it, so it is parsed, never trusted."""

from __future__ import annotations

import re

from msgspec import Struct

# On a slow machine.
SECONDS_PER_STEP = 5e-6


class Raised(Struct, frozen=True):
    # The nearest class that a caller can import.
    module: str
    name: str
    classes: tuple[str, ...]
    message: str
    # The project's frames, outermost first.
    stack: tuple[tuple[str, int], ...]
    # By a `raise` of the project's, or of a class of its own.
    deliberate: bool
    # By a statement of the program, or in a function that the program defines.
    in_program: bool = False

    @property
    def is_missing_name(self) -> bool:
        """Return whether the program itself asked for a name that this side does not have."""
        if self.stack or re.match(
            r"'(NoneType|str|int|list|dict|tuple|bool)' object", self.message
        ):
            return False
        return not {"AttributeError", "ImportError", "NameError"}.isdisjoint(self.classes)


# A literal, or `<Class Base ...>` for an object.
Seen = str | Raised


class Step(Struct, frozen=True, gc=False):
    values: dict[str, Seen]
    lines: tuple[int, ...] = ()
    # Where a value went, its type, and whether it fits the annotation.
    arguments: tuple[tuple[str, str, bool | None], ...] = ()


class Run(Struct, frozen=True, gc=False):
    steps: tuple[Step, ...] = ()
    # As they were at the end.
    variables: dict[str, Step] = {}
    # The statement after `steps` ran past its allowance, having run `last_lines`.
    stopped: bool = False
    last_lines: tuple[int, ...] = ()
    # Traced steps, and time on the processor.
    cost: int = 0
    seconds: float = 0
    features: tuple[int, ...] = ()
    operands: tuple[tuple[str, str], ...] = ()
    # The environment variables that it asked for and did not find.
    absent_variables: tuple[str, ...] = ()

    @property
    def work(self) -> int:
        """Return the work in steps. Long work in C takes none, so it is counted by its time."""
        return max(self.cost, int(self.seconds / 0.04) * int(0.04 / SECONDS_PER_STEP))

    @property
    def lines(self) -> set[int]:
        steps = (*self.steps, *self.variables.values())
        return set(self.last_lines).union(*(step.lines for step in steps))


class Shape(Struct, frozen=True):
    """An annotation: `any`, `union`, `literal`, `tuple` or `class`."""

    kind: str = "any"
    name: str = ""
    items: tuple[Shape, ...] = ()
    options: tuple[str, ...] = ()
    module: str | None = None


class Parameter(Struct, frozen=True):
    name: str
    kind: str = "positional_or_keyword"
    required: bool = True
    default: str | None = None
    shape: Shape = Shape()

    @property
    def is_positional(self) -> bool:
        return self.kind.startswith("positional")

    @property
    def is_nameable(self) -> bool:
        return self.kind in ("positional_or_keyword", "keyword_only")


class PublicCallable(Struct, frozen=True):
    """A public function, class or method."""

    name: str
    defined_as: str
    parameters: tuple[Parameter, ...]
    module: str = ""
    # The name of a method's first parameter.
    receiver: str | None = None
    kind: str = ""
    bases: tuple[str, ...] = ()
    methods: tuple[PublicCallable, ...] = ()


class Startup(Struct, frozen=True):
    # Changed files that this side would import from somewhere else.
    shadowed: tuple[str, ...]
    errors: dict[str, str]
    catalog: tuple[PublicCallable, ...]
    version: str
