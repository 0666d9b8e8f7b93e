"""Turn a program into a slightly different one."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from twinrun.checks.behavior.mutate import arguments, calls, sequences
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.targets import Target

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
    calls.iterate_instead: 2,
    calls.subclass: 1,
    sequences.follow_up: 10,
    sequences.repeat: 1,
    sequences.omit: 2,
}
# Words of the changed code that make a mutation three times as likely.
_TRIGGER_WORDS = {
    calls.pass_otherwise: {"args", "kwargs", "kw", "kwds"},
    calls.iterate_instead: {"__next__", "__iter__", "StopIteration"},
    calls.subclass: {"type", "cls", "__class__", "__dict__"},
    arguments.change_type: {"isinstance", "type", "int", "float", "str"},
}
_LARGEST = 12_000


def mutate(draft: Draft) -> Program | None:
    random = draft.values.random
    original, shares = draft.program, _shares(draft.values.target)
    for _ in range(random.choice((1, 1, 1, 1, 2, 2, 3))):
        for mutation in random.choices(list(_MUTATIONS), cum_weights=shares, k=6):
            with contextlib.suppress(IndexError, OverflowError, ValueError):
                program = mutation(draft)
                if program.lines != draft.program.lines and is_small(program):
                    draft = replace(draft, program=replace(program, distance=program.distance + 1))
                    break
    return draft.program if draft.program is not original else None


@functools.lru_cache(maxsize=1000)
def _shares(target: Target) -> list[int]:
    words = {*target.words, target.unit.own_name}
    triggered = {mutation for mutation, triggers in _TRIGGER_WORDS.items() if triggers & words}
    return list(accumulate(n * (3 if each in triggered else 1) for each, n in _MUTATIONS.items()))


def is_small(program: Program) -> bool:
    return program.size < _LARGEST and 0 < len(program.lines) < 40
