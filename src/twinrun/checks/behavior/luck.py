"""Recognise the differences that say nothing about the change.

Base may have accepted a wrong input only because it never looked at it. A value may come from
where a side happens to be installed, as a file's inode does.
"""

import ast
from collections.abc import Sequence, Set

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.compare import Comparer, is_restored
from twinrun.checks.behavior.difference import Difference, Effect
from twinrun.checks.behavior.fit import ArgumentTypes, Fit
from twinrun.checks.behavior.mutate.sites import constant, sites
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.workers import WorkerPair
from twinrun.source import python as syntax


def is_provided_for(difference: Difference, special_lines: Set[int]) -> bool:
    """Tell whether base had a block of its own for the input, which the change edits or removes."""
    return not special_lines.isdisjoint(difference.lines)


def by_luck(
    differences: Sequence[Difference],
    workers: WorkerPair,
    comparer: Comparer,
    special_lines: Set[int],
) -> set[int]:
    """Return the positions of those for which base does the same with any object at all."""
    trials = {
        position: program
        for position, each in enumerate(differences)
        if each.fit is not Fit.RIGHT and not is_provided_for(each, special_lines)
        if (program := _with_any_object(each, comparer.usage)) != each.program
    }
    runs = workers.base.run(list(trials.values()))
    pairs = zip(trials, runs, strict=True)
    return {
        position for position, run in pairs if is_restored(differences[position], run, comparer)
    }


def from_surroundings(
    differences: Sequence[Difference], workers: WorkerPair, units: Sequence[Unit]
) -> set[int]:
    """Return the positions of the results that stay as on head when all of its code is base's."""
    files = {unit.file for unit in units if unit.file and unit.file.old_path}
    if any(unit.kind is UnitKind.OUTSIDE for unit in units) or any(
        each.old_path != each.new_path for each in files
    ):
        return set()
    results = {n: each for n, each in enumerate(differences) if each.effect is Effect.RESULT}
    texts = {each.path: syntax.parse(each.old).text for each in files}
    runs = workers.head.run([each.program for each in results.values()], texts)
    pairs = zip(results.items(), runs, strict=True)
    return {position for (position, each), run in pairs if each.seen_in(run) == each.after}


def _with_any_object(difference: Difference, usage: ArgumentTypes) -> Program:
    """Return the program with `object()` for the last literal of a type that does not fit."""
    program = difference.program
    misfits = usage.misfits(difference.base.steps[: difference.index + 1])
    for index, each in reversed(list(enumerate(program.statements[: difference.index + 1]))):
        for site in sites(each).values:
            if _type_name(site.node) in misfits:
                return program.spliced(
                    index, index + 1, [each.with_replaced(site.node, "object()")]
                )
    return program


def _type_name(node: ast.expr) -> str:
    value = constant(node)
    return type(node).__name__.lower() if value is ... else type(value).__name__
