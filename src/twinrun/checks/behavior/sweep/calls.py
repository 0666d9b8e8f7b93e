"""Step each call through its other parameters, and pass what only looks like its arguments."""

import ast
import re
from collections.abc import Iterator

from twinrun.checks.behavior.mutate.calls import given_arguments, rewritten
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sites import callee, constant, sites
from twinrun.checks.behavior.mutate.values import read, source
from twinrun.checks.behavior.program import Fragment, Program
from twinrun.checks.behavior.sweep.values import last_sites
from twinrun.checks.behavior.wire import Parameter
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
            else:
                others.append(f"lambda *args: iter({text}(*args))")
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
    return list(dict.fromkeys(in_turn([examples, map(Fragment, empty), made])))
