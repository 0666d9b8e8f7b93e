"""Step each call through its other parameters, and pass what only looks like its arguments."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from twinrun.checks.behavior.mutate.calls import given_arguments, rewritten
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sites import callee, constant, sites
from twinrun.checks.behavior.mutate.values import FUNCTIONS, read, source
from twinrun.checks.behavior.program import Fragment, Program
from twinrun.checks.behavior.sweep.values import last_sites
from twinrun.checks.behavior.wire import Parameter
from twinrun.source import python as syntax
from twinrun.system.turns import in_turn

_MOST_CALLS = 4


def parameters(draft: Draft) -> Iterator[Program]:
    """Leave out each optional argument, so that its default acts, and give each one left out."""
    calls = [(i, c) for i, each in enumerate(draft.program.statements) for c in sites(each).calls]
    known = [each for each in reversed(calls) if draft.values.calls.entries(callee(each[1]))]
    return in_turn(_of_call(draft, *each) for each in known[:_MOST_CALLS])


def look_alikes(draft: Draft) -> Iterator[Program]:
    """Pass an iterator for a list or a callback's result, a path for a text, and the like."""
    statements = draft.program.statements
    functions = {n for s in statements if isinstance(s.node, ast.FunctionDef) for n in s.binds}
    for index, site in last_sites(draft):
        node, text = site.node, draft.source(index, site.node)
        classes = draft.classes.get(text, ()) or [type(node).__name__.lower()]
        others: list[Fragment | str] = []
        if isinstance(node, ast.Lambda) or text in functions:
            others = [Fragment(f"functools.partial({text})", ("import functools",))]
            if isinstance(node, ast.Lambda):
                body = draft.source(index, node.body)
                yield draft.replaced(index, node.body, f"iter({body})")
                others += _with_more_parameters(node, body)
            else:
                others.append(f"lambda *args: iter({text}(*args))")
        elif text in draft.values.calls.classes:
            others = [_subclass(text)]
        elif classes[0] in ("list", "tuple", "set", "range"):
            others = [f"{kind}({text})" for kind in ("iter", "tuple", "list", "set")]
        elif isinstance(value := constant(node), str):
            others = [repr(value.encode(errors="replace"))]
            if re.search("path|file|dir", " ".join(draft.values.calls.keys(site))):
                others.append(Fragment(f"pathlib.Path({text})", ("import pathlib",)))
        elif classes[0] == "dict":
            others = [Fragment(f"types.MappingProxyType({text})", ("import types",))]
        elif entry := draft.values.calls.classes.get(classes[0]):
            is_callable = any(each.name == "__call__" for each in entry.methods)
            others = [f"lambda *args: {text}(*args)"] if is_callable else []
        yield from (draft.replaced(index, node, each) for each in others)


def decorators(draft: Draft) -> Iterator[Program]:
    """Call each bare decorator as a function, so that it can be given its options."""
    program = draft.program
    for index, each in enumerate(program.statements):
        names = [syntax.unparse(name) for name in getattr(each.node, "decorator_list", ())][:1]
        if names and draft.values.calls.entries(names[0].rpartition(".")[2]):
            [own] = each.binds
            lines = [each.text.partition("\n")[2], f"{own} = {names[0]}({own})"]
            called = replace(draft, program=program.spliced(index, index + 1, lines))
            for call in sites(called.program.statements[index + 1]).calls:
                yield from _of_call(called, index + 1, call)


def _with_more_parameters(function: ast.Lambda, body: str) -> list[str]:
    """Return a callback in the other forms in which it takes the same calls."""
    own = syntax.unparse(function.args)
    extras = ("**options", "*rest", "extra=None", "*, extra=None") if "*" not in own else ()
    return [f"lambda {', '.join(filter(None, (own, extra)))}: {body}" for extra in extras]


def _subclass(name: str) -> str:
    return f"type('My{name}', ({name},), {{}})"


def _of_call(draft: Draft, index: int, call: ast.Call) -> Iterator[Program]:
    name, given, values = callee(call), given_arguments(draft, index, call), draft.values
    for place in range(max(len(call.args) - 1, 0), len(given)):
        yield rewritten(draft, index, call, given[:place] + given[place + 1 :])
    free = values.calls.free_parameters(call, values.calls.entries(name)[0])
    free.sort(key=lambda each: each.name not in values.target.words)
    options = ([(each.name, value) for value in _values_for(draft, each, name)] for each in free)
    for keyword, (text, imports) in in_turn(options):
        yield rewritten(draft, index, call, [*given, f"{keyword}={text}"], imports=imports)


def _values_for(draft: Draft, parameter: Parameter, owner: str) -> list[Fragment]:
    values, default = draft.values, read(parameter.default or "None")
    if isinstance(default, bool):
        return [Fragment(repr(not default))]
    examples = values.calls.examples(f"{owner}:{parameter.name}", parameter.name)[:3]
    made = [values.for_parameter(parameter, owner) for _ in range(3)]
    empty = (
        ["0", "''", "[]", "True"] if default in (None, ...) else [source(type(default)()), "None"]
    )
    named = _by_its_name(parameter.name, draft)
    return list(dict.fromkeys(in_turn([examples, named, map(Fragment, empty), made])))


def _by_its_name(parameter: str, draft: Draft) -> list[Fragment]:
    """Return the classes or functions that a parameter takes, if its name says that it does."""
    words = set(parameter.split("_"))
    if words & {"class", "cls", "factory", "type"}:
        own = (each for each in draft.values.calls.classes.values() if each.name.lower() in words)
        return [
            *(Fragment(_subclass(e.name), (f"from {e.module} import {e.name}",)) for e in own),
            Fragment("collections.OrderedDict", ("import collections",)),
        ]
    is_function = words & {"key", "func", "function", "fn", "callback", "hook", "predicate"}
    return [*map(Fragment, FUNCTIONS)] if is_function else []
