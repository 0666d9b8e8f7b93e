"""Turn a program into a slightly different one."""

import ast
import contextlib
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from twinrun.differential.mutate import arguments, calls, sequences
from twinrun.differential.mutate.draft import Draft
from twinrun.differential.program import Program

# Each with its share of the attempts. One that does not apply raises IndexError.
_MUTATIONS: dict[Callable[[Draft], Program], int] = {
    arguments.nudge: 26,
    arguments.blank: 9,
    arguments.retype: 6,
    arguments.borrow: 10,
    arguments.regenerate: 5,
    arguments.reuse: 2,
    arguments.disturb: 6,
    arguments.reshape: 8,
    arguments.satisfy: 8,
    arguments.hoist: 2,
    calls.drop_argument: 6,
    calls.add_argument: 12,
    calls.swap_arguments: 1,
    calls.pass_otherwise: 4,
    calls.call_sibling: 3,
    calls.iterate_instead: 2,
    calls.subclass: 1,
    sequences.follow_up: 10,
    sequences.repeat: 1,
    sequences.omit: 2,
}
_CHOICES, _SHARES = list(_MUTATIONS), list(accumulate(_MUTATIONS.values()))
_LARGEST = 12_000


def mutate(draft: Draft) -> Program | None:
    random = draft.values.random
    original = draft.program
    for _ in range(random.choice((1, 1, 1, 1, 2, 2, 3))):
        for mutation in random.choices(_CHOICES, cum_weights=_SHARES, k=6):
            with contextlib.suppress(IndexError, OverflowError, ValueError):
                program = mutation(draft)
                if program.lines != draft.program.lines and _is_sound(program):
                    draft = replace(draft, program=replace(program, distance=program.distance + 1))
                    break
    return draft.program if draft.program is not original else None


def _is_sound(program: Program) -> bool:
    is_small = program.size < _LARGEST and 0 < len(program.lines) < 40
    return is_small and not any(isinstance(each.node, ast.Pass) for each in program.statements)
