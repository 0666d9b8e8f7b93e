"""Mutations that change how something is called."""

import ast

from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sites import callee
from twinrun.checks.behavior.program import Fragment, Program


def drop_argument(draft: Draft) -> Program:
    index, call = draft.call()
    given = given_arguments(draft, index, call)
    optional = range(len(call.args) - bool(call.args and draft.chance(0.4)), len(given))
    given.pop(draft.choice(optional))
    return rewritten(draft, index, call, given)


def add_argument(draft: Draft) -> Program:
    index, call = draft.call()
    name, values = callee(call), draft.values
    entries = values.calls.entries(name)
    options = values.calls.free_parameters(call, draft.choice(entries) if entries else None)
    named = [each for each in options if each.name in values.target.words]
    parameter = draft.choice(named if named and draft.chance(0.6) else options)
    text, imports = values.for_parameter(parameter, name)
    given = [*given_arguments(draft, index, call), f"{parameter.name}={text}"]
    return rewritten(draft, index, call, given, imports=imports)


def move_argument(draft: Draft) -> Program:
    """Give the last argument to another optional parameter, such as `end` for `start`."""
    index, call = draft.call()
    parameters = draft.choice(draft.values.calls.entries(callee(call))).parameters
    used = {keyword.arg for keyword in call.keywords}
    free = [p for p in parameters[len(call.args) :] if p.is_nameable and p.name not in used]
    last = [*call.args, *(keyword.value for keyword in call.keywords)][-1]
    given = given_arguments(draft, index, call)
    given[-1] = f"{draft.choice(free).name}={draft.source(index, last)}"
    return rewritten(draft, index, call, given)


def swap_arguments(draft: Draft) -> Program:
    index, call = draft.call()
    given = given_arguments(draft, index, call)
    at = draft.choice(range(len(call.args) - 1))
    given[at], given[at + 1] = given[at + 1], given[at]
    return rewritten(draft, index, call, given)


def pass_otherwise(draft: Draft) -> Program:
    """Pass by keyword what went by position or the reverse, or call through the class."""
    index, call = draft.call()
    entry = draft.choice(draft.values.calls.entries(callee(call), draft.program))
    names = [each.name for each in entry.parameters if each.kind == "positional_or_keyword"]
    given, count = given_arguments(draft, index, call), len(call.args)
    if any(isinstance(each, ast.Starred) for each in call.args):
        raise IndexError
    function = None
    receiver = getattr(getattr(call.func, "value", None), "id", "")
    is_method = entry.receiver and entry.kind == "instance"
    if entry.receiver and is_method and receiver[:1].isupper():
        names = [entry.receiver, *names]
    elif entry.receiver and is_method and receiver in draft.classes and draft.chance(0.5):
        function = f"type({receiver}).{entry.name}"
        names, given, count = [entry.receiver, *names], [receiver, *given], count + 1
    elif call.keywords and names[count : count + 1] == [call.keywords[0].arg]:
        given[count] = draft.source(index, call.keywords[0].value)
        return rewritten(draft, index, call, given)
    for place in range(draft.choice([0, *range(count + bool(function))]), count):
        given[place] = f"{names[place]}={given[place]}"
    return rewritten(draft, index, call, given, function)


def call_sibling(draft: Draft) -> Program:
    """Give the same arguments to the changed function, or to one with like parameters."""
    index, call = draft.call()
    calls = draft.values.calls
    entry = draft.choice(calls.entries(callee(call)))
    first = [each.name for each in entry.parameters[:1]]
    if entry.module:
        pool = [each for each in calls.catalog if bool(each.bases) == bool(entry.bases)]
    else:
        owner = calls.classes.get(entry.defined_as.partition(".")[0])
        pool = [each for each in owner.methods if each.name[0] != "_"] if owner else []
    alike = [each for each in pool if [p.name for p in each.parameters[:1]] == first]
    changed = [each for each in alike if each.name in draft.values.target.unit.name.split(".")]
    other = draft.choice(changed if changed and draft.chance(0.7) else alike)
    if other.module:
        name = Fragment(other.name, (f"from {other.module} import {other.name}",))
        return draft.replaced(index, call.func, name)
    if not isinstance(call.func, ast.Attribute):
        raise IndexError
    return draft.replaced(index, call.func, f"{draft.source(index, call.func.value)}.{other.name}")


def subclass(draft: Draft) -> Program:
    index, call = draft.call()
    if callee(call) not in draft.values.calls.classes:
        raise IndexError
    name = draft.program.fresh_name(f"My{callee(call)}")
    definition = f"class {name}({draft.source(index, call.func)}):\n    pass"
    return draft.replaced(index, call.func, name).spliced(index, index, [definition])


def given_arguments(draft: Draft, index: int, call: ast.Call) -> list[str]:
    return [
        *(draft.source(index, each) for each in call.args),
        *(draft.source(index, each) for each in call.keywords),
    ]


def rewritten(
    draft: Draft,
    index: int,
    call: ast.Call,
    given: list[str],
    function: str | None = None,
    imports: tuple[str, ...] = (),
) -> Program:
    function = function or draft.source(index, call.func)
    return draft.replaced(index, call, Fragment(f"{function}({', '.join(given)})", imports))
