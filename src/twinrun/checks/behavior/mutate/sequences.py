"""Mutations that add, repeat or remove a statement, and programs made from signatures alone."""

import ast
import re

from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.program import Program, statement
from twinrun.checks.behavior.wire import Parameter, PublicCallable

_COPIES = ("copy.copy({0})", "copy.deepcopy({0})", "pickle.loads(pickle.dumps({0}))")
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_SIGNS |= {"and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# How a caller sets off each special method. {1} and {2} are other values.
_PROTOCOLS = {
    **{f"__{name}__": f"{{0}} {sign} {{1}}" for name, sign in _SIGNS.items()},
    **{f"__r{name}__": f"{{1}} {sign} {{0}}" for name, sign in _SIGNS.items()},
    **{f"__i{name}__": f"{{0}} {sign}= {{1}}" for name, sign in _SIGNS.items()},
    **{f"__{name}__": f"{name}({{0}})" for name in ("len", "bool", "str", "repr", "int", "float")},
    **{f"__{name}__": f"{name}({{0}})" for name in ("iter", "next", "reversed", "abs", "bytes")},
    "__eq__": "{0} == {1}",
    "__ne__": "{0} != {1}",
    "__hash__": "len({{{0}, {1}}})",
    "__neg__": "-{0}",
    "__contains__": "{1} in {0}",
    "__getitem__": "{0}[{1}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__format__": "format({0}, {1})",
    "__enter__": "with {0} as entered:\n    pass",
    "__exit__": "with {0}:\n    raise KeyError('a')",
}
_COPYING = re.compile(r"__(\w*copy|reduce\w*|[gs]etstate|getnewargs\w*|new)__")


def follow_up(draft: Draft) -> Program:
    """Call a method of an object that the program made, or use one of its protocols."""
    program, name, entry = _subject(draft)
    wanted = draft.values.target.unit.own_name
    if draft.chance(0.5 if _COPYING.fullmatch(wanted) else 0.1):
        return _copied(draft, program, name)
    methods = [each for each in (entry.methods if entry else ()) if is_usable(each)]
    changed = [each for each in methods if each.name == wanted]
    method = draft.choice(changed if changed and draft.chance(0.5) else methods)
    line, imports = use(draft.values, name, method, entry.name if entry else "")
    end = len(program.lines)
    bound = max(i for i, each in enumerate(program.statements) if name in each.binds)
    at = end if draft.chance(0.7) else draft.choice(range(bound + 1, end + 1))
    return program.spliced(at, at, [line], imports)


def repeat(draft: Draft) -> Program:
    program = draft.program
    places = [i for i, each in enumerate(program.statements) if not each.is_import]
    line = program.lines[draft.choice(places)]
    return program.with_lines([*program.lines, line])


def omit(draft: Draft) -> Program:
    """Remove a statement or a decorator, at any depth."""
    program = draft.program
    index = draft.choice([i for i, s in enumerate(program.statements) if not s.is_import])
    lines = program.lines[index].split("\n")
    lines.pop(draft.choice([i for i, line in enumerate(lines) if not line.endswith(":")]))
    text = "\n".join(lines)
    if lines and statement(text).text != text:
        raise IndexError
    return program.spliced(index, index + 1, [text] if lines else [])


def from_signature(
    values: ValueMaker, entry: PublicCallable, method: PublicCallable | None
) -> Program | None:
    """Return a program that makes one call, built from a signature alone."""
    own_import = f"from {entry.module} import {entry.name}"
    if method is None or method.name in ("__init__", "__new__"):
        text, imports = values.call(entry)
        call = f"{entry.name}({text})"
        lines = [f"subject = {call}" if entry.bases else call]
    elif method.kind != "instance":
        text, imports = values.call(method)
        lines = [f"{entry.name}.{method.name}({text})"]
    else:
        made = values.instance(entry.name)
        if not made or not is_usable(method):
            return None
        line, imports = use(values, "subject", method, entry.name)
        lines, imports = [f"subject = {made.text}", line], (*made.imports, *imports)
    program = Program(tuple(lines), distance=1, is_invented=True)
    for each in dict.fromkeys([*imports, own_import]):
        program = program.spliced(0, 0, [], [each])
    return program.without_unused_imports()


def _subject(draft: Draft) -> tuple[Program, str, PublicCallable | None]:
    program, classes = draft.program, draft.values.calls.classes
    bound = {name for each in program.statements for name in each.binds}
    known = [
        (name, classes[kind])
        for name, kinds in draft.classes.items()
        for kind in [next((each for each in kinds if each in classes), None)]
        if kind and (name in bound or not name)
    ]
    owner = draft.values.target.unit.name.partition(".")[0]
    changed = [pair for pair in known if owner in pair[1].bases]
    name, entry = draft.choice(changed if changed and draft.chance(0.7) else known)
    if not name:
        # The value of the last statement has no name yet.
        if not isinstance(program.statements[-1].node, ast.Expr):
            raise IndexError
        name = program.fresh_name("subject")
        program = program.with_lines([*program.lines[:-1], f"{name} = {program.lines[-1]}"])
    return program, name, entry


def _copied(draft: Draft, program: Program, name: str) -> Program:
    form, twin = draft.choice(_COPIES), program.fresh_name("twin")
    lines = [f"{twin} = {form.format(name)}"]
    if draft.chance(0.5):
        # Whether a copy shares what the original holds.
        lines = [f"{name}.extra = []", *lines, f"{twin}.extra is {name}.extra"]
    else:
        lines.append(f"{twin} == {name}")
    end = len(program.lines)
    return program.spliced(end, end, lines, [f"import {form.partition('.')[0]}"])


def is_usable(method: PublicCallable) -> bool:
    return method.name[0] != "_" or method.name in (*_PROTOCOLS, "__call__")


def use(
    values: ValueMaker, name: str, method: PublicCallable, owner: str
) -> tuple[str, tuple[str, ...]]:
    if method.name not in _PROTOCOLS:
        text, imports = values.call(method)
        return f"{name}.{method.name}({text})".replace(".__call__", ""), imports
    parameters = [*method.parameters, Parameter("key"), Parameter("value")][:2]
    others = [values.for_parameter(each, method.name) for each in parameters]
    if parameters[0].name == "other" and values.random.random() < 0.7:
        others[0] = values.instance(owner) or others[0]
    texts = (f"({each.text})" if "lambda" in each.text else each.text for each in others)
    line = _PROTOCOLS[method.name].format(name, *texts)
    return line, tuple(each for other in others if other.text in line for each in other.imports)
