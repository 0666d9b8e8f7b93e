"""The facts that a parser reads from one file: the part of the map that needs no model."""

from typing import Literal

from msgspec import Struct

FactKind = Literal["symbol", "entry-point", "route", "setting", "test"]


class Fact(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: FactKind
    name: str
    line: int
    detail: str = ""
    # As in "def total(prices: list[int]) -> int".
    signature: str = ""
    # The first line of its docstring.
    summary: str = ""


class Reading(Struct, frozen=True, omit_defaults=True, gc=False):
    lines: int = 0
    # "exact" facts come from a parser. "heuristic" ones are candidates that a pattern found.
    precision: Literal["exact", "heuristic", "none"] = "none"
    summary: str = ""
    facts: tuple[Fact, ...] = ()
    # Why the file was not read, or not understood.
    problem: str = ""
