"""Use each protocol and method of the objects that a program makes."""

import ast
import re
from collections.abc import Iterator

from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sequences import is_usable, use
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.wire import PublicCallable
from twinrun.system.turns import in_turn

_MOST_OBJECTS = 2
_MOST_CLASSES = 12
# Observing a value already takes its text, and iterates over it.
_PROTOCOLS = {
    "len({0})": (),
    "bool({0})": (),
    "'a' in {0}": (),
    "{0} in [{0}, None]": (),
    "{0} == 'a'": (),
    "copy.copy({0})": ("import copy",),
    "copy.deepcopy({0})": ("import copy",),
    "copy.deepcopy({0}) == {0}": ("import copy",),
    "len({{{0}, copy.deepcopy({0})}})": ("import copy",),
    "pickle.loads(pickle.dumps({0}))": ("import pickle",),
}


def protocols(draft: Draft) -> Iterator[Program]:
    program, index = draft.program, draft.values.calls
    owner = draft.values.target.unit.name.partition(".")[0]
    bound = {name for each in program.statements for name in each.binds}
    objects = [
        (name, entry)
        for name, kinds in reversed(list(draft.classes.items()))
        if name in bound or (not name and isinstance(program.statements[-1].node, ast.Expr))
        if (entry := next((index.classes[k] for k in kinds if k in index.classes), None))
    ]
    if draft.classes.get("") == [] and isinstance(program.statements[-1].node, ast.Expr):
        # The last value is a function, which shows nothing until it is called.
        wraps_its_own = any(re.search(r"\b(def|lambda)\b", line) for line in program.lines)
        given = ("", "1", "'a'", "[1, 2]", "1, 2") if wraps_its_own else ("",)
        calls = (f"{program.lines[-1]}({each})" for each in given)
        yield from (program.with_lines([*program.lines[:-1], each]) for each in calls)
    objects.sort(key=lambda each: owner not in each[1].bases)
    yield from in_turn(_uses(draft.values, program, *each) for each in objects[:_MOST_OBJECTS])


def of_each_class(values: ValueMaker) -> Iterator[Program]:
    """Make every kind of object whose class, or one of its bases, has changed, and use it."""
    owner = values.target.unit.name.partition(".")[0]
    entries = [each for each in values.calls.concrete_classes if owner in each.bases]
    made = ((each, values.instance(each.name)) for each in entries[:_MOST_CLASSES])
    return in_turn(
        _uses(
            values,
            Program((text.text,), distance=1, is_invented=True).spliced(0, 0, [], text.imports),
            "",
            each,
        )
        for each, text in made
        if text
    )


def _uses(
    values: ValueMaker, program: Program, name: str, entry: PublicCallable
) -> Iterator[Program]:
    if not name:
        name = program.fresh_name(entry.name.lower())
        program = program.with_lines([*program.lines[:-1], f"{name} = {program.lines[-1]}"])
    changed = values.target.unit.own_name
    methods = sorted(filter(is_usable, entry.methods), key=lambda each: each.name != changed)
    lines = in_turn(
        [
            (use(values, name, each, entry.name) for each in methods),
            ((form.format(name), imports) for form, imports in _PROTOCOLS.items()),
        ]
    )
    end = len(program.lines)
    yield program.with_lines([*program.lines, program.lines[-1]])
    yield from (program.spliced(end, end, [line], imports) for line, imports in lines)
