"""Take each systematic step from a program that reaches the change, before any random one."""

from collections.abc import Iterator
from dataclasses import replace

from twinrun.checks.behavior.mutate import is_small
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.sweep import calls, objects, values
from twinrun.system.turns import in_turn

_SWEEPS = (
    values.boundaries,
    calls.parameters,
    values.words,
    objects.protocols,
    calls.look_alikes,
    calls.decorators,
)


def sweep(draft: Draft) -> Iterator[Program]:
    """Yield the programs one step from a draft's, each kind of step in turn."""
    for program in in_turn(each(draft) for each in _SWEEPS):
        if is_small(program):
            yield replace(program, distance=draft.program.distance + 1)
