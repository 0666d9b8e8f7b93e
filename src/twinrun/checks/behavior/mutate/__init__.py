"""Turn a program into a slightly different one."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from twinrun.checks.behavior.mutate import arguments, calls, sequences
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.program import Program

# Each with its share of the attempts. One that does not apply raises IndexError.
_MUTATIONS: dict[Callable[[Draft], Program], int] = {
    arguments.change_constant: 26,
    arguments.make_empty: 9,
    arguments.change_type: 6,
    arguments.use_example: 10,
    arguments.regenerate: 5,
    arguments.reuse: 2,
    arguments.edit_computed: 6,
    arguments.reshape: 8,
    arguments.meet_comparison: 8,
    arguments.name_container: 2,
    calls.drop_argument: 6,
    calls.add_argument: 12,
    calls.move_argument: 2,
    calls.swap_arguments: 1,
    calls.pass_otherwise: 4,
    calls.call_sibling: 3,
    calls.subclass: 1,
    sequences.follow_up: 10,
    sequences.repeat: 1,
    sequences.omit: 2,
}
_SHARES = list(accumulate(_MUTATIONS.values()))
_LARGEST = 12_000


def mutate(draft: Draft) -> Program | None:
    random = draft.values.random
    original = draft.program
    for _ in range(random.choice((1, 1, 1, 1, 2, 2, 3))):
        for mutation in random.choices(list(_MUTATIONS), cum_weights=_SHARES, k=6):
            with contextlib.suppress(IndexError, OverflowError, ValueError):
                program = mutation(draft)
                if program.lines != draft.program.lines and is_small(program):
                    draft = replace(draft, program=replace(program, distance=program.distance + 1))
                    break
    return draft.program if draft.program is not original else None


def is_small(program: Program) -> bool:
    return program.size < _LARGEST and 0 < len(program.lines) < 40
