"""One program that is about to be mutated, with all that a mutation may draw on."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from twinrun.checks.behavior.mutate.sites import Site, callee, sites
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.program import Fragment, Program, statement

T = TypeVar("T")


@dataclass(frozen=True)
class Draft:
    program: Program
    values: ValueMaker
    # From a run of an ancestor: each variable's classes, and what the changed code compared.
    classes: Mapping[str, Sequence[str]]
    operands: Sequence[tuple[str, str]]

    def choice(self, options: Sequence[T]) -> T:
        """Return a random option. Raise IndexError if there is none, to abandon the mutation."""
        return self.values.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.values.random.random() < probability

    def all_sites(self) -> list[tuple[int, Site]]:
        statements = enumerate(self.program.statements)
        return [(index, site) for index, each in statements for site in sites(each).values]

    def site(self, *kinds: str) -> tuple[int, Site]:
        """Pick a `constant`, `container` or `computed` value, favouring what the change names."""
        found = [
            [site for site in sites(each).values if not kinds or site.kind in kinds]
            for each in self.program.statements
        ]
        tries = self._some(found, 3)
        words, keys = self.values.target.words, self.values.calls.keys
        return next((pair for pair in tries if words.intersection(keys(pair[1]))), tries[0])

    def call(self) -> tuple[int, ast.Call]:
        tries = self._some([sites(each).calls for each in self.program.statements], 2)
        name = self.values.target.unit.name.split(".")
        return next((pair for pair in tries if callee(pair[1]) in name), tries[0])

    def _some(self, by_statement: Sequence[Sequence[T]], count: int) -> list[tuple[int, T]]:
        """Pick items, statement first, so that a long definition cannot crowd out a call."""
        places = [index for index, found in enumerate(by_statement) if found]
        places += places[-1:] + [index for index in places if len(by_statement[index]) > 3]
        return [
            (i, self.choice(by_statement[i])) for i in (self.choice(places) for _ in range(count))
        ]

    def source(self, index: int, node: ast.expr | ast.keyword) -> str:
        return statement(self.program.lines[index]).source(node)

    def replaced(self, index: int, node: ast.expr, new: Fragment | str) -> Program:
        text, imports = Fragment(new) if isinstance(new, str) else new
        line = statement(self.program.lines[index]).with_replaced(node, text)
        return self.program.spliced(index, index + 1, [line], imports)
