"""Mutations that change one value."""

import ast

from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sites import callee, constant
from twinrun.checks.behavior.mutate.values import read, source, stretched
from twinrun.checks.behavior.program import Fragment, Program

# What a caller might pass in place of each type, and code often takes without meaning to.
_SIMILAR_TYPES = {
    "int": ("{}.0", "{}.5", "'{}'", "True"),
    "float": ("int({})", "'{}'"),
    "bool": ("0", "1"),
    "str": ("{}.encode()", "[{}]"),
    "bytes": ("{}.decode()", "bytearray({})"),
    "list": ("tuple({})", "iter({})", "set({})"),
    "tuple": ("list({})", "iter({})"),
    "set": ("sorted({})", "frozenset({})"),
}
_EMPTY = {"int": "0", "float": "0.0", "str": "''", "bytes": "b''", "tuple": "()", "dict": "{}"}


def change_constant(draft: Draft) -> Program:
    index, site = draft.site("constant")
    return draft.replaced(index, site.node, source(draft.values.near(constant(site.node))))


def make_empty(draft: Draft) -> Program:
    index, site = draft.site()
    empty = _EMPTY.get(_type_of(draft, site.node), "[]")
    return draft.replaced(index, site.node, draft.choice(["None", "None", empty]))


def change_type(draft: Draft) -> Program:
    index, site = draft.site()
    kind, text = _type_of(draft, site.node), draft.source(index, site.node)
    if kind in ("str", "int", "list", "dict", "tuple") and draft.chance(0.2):
        name = draft.program.fresh_name(f"My{kind.title()}")
        changed = draft.replaced(index, site.node, f"{name}({text})")
        return changed.spliced(index, index, [f"class {name}({kind}):\n    pass"])
    forms = _SIMILAR_TYPES.get(kind, ("[{}]", "str({})"))
    if kind in ("int", "float") and constant(site.node) is ...:
        forms = ("{} + 0.5", "str({})")
    text = draft.choice(forms).format(text)
    if kind in ("str", "bytes") and isinstance(value := constant(site.node), str | bytes):
        other = (
            value.encode(errors="replace") if isinstance(value, str) else value.decode("latin-1")
        )
        text = repr(draft.choice([other, [value]]))
    return draft.replaced(index, site.node, text)


def use_example(draft: Draft) -> Program:
    """Take what another call passed in the same place, or under the same name."""
    index, site = draft.site()
    calls = draft.values.calls
    examples = calls.examples(draft.choice(calls.keys(site)))
    return draft.replaced(index, site.node, draft.choice(examples))


def regenerate(draft: Draft) -> Program:
    index, site = draft.site()
    parameter = draft.values.calls.parameter(site)
    if not parameter or not site.call:
        raise IndexError
    return draft.replaced(
        index, site.node, draft.values.for_parameter(parameter, callee(site.call))
    )


def reuse(draft: Draft) -> Program:
    """Pass the same value in two places, since code often treats equal things apart."""
    index, site = draft.site()
    other_index, other = draft.site()
    if other_index > index and constant(other.node) is ...:
        raise IndexError
    return draft.replaced(index, site.node, draft.source(other_index, other.node))


def edit_computed(draft: Draft) -> Program:
    """Edit a value that an earlier call made, such as a token or an encoded text."""
    index, site = draft.site("computed")
    kind, text = _type_of(draft, site.node), draft.source(index, site.node)
    if kind in ("str", "bytes"):
        token = draft.values.token() * draft.choice((1, 1, 2))
        extra = repr(token if kind == "str" else token.encode(errors="replace"))
        forms = [f"{text} + {extra}"] * 4 + [f"{extra} + {text}", f"{text}[:-1]", f"{text}[1:]"]
    elif kind in ("int", "float"):
        forms = [f"{text} + 1", f"{text} - 1", f"-{text}"]
    elif kind in ("list", "tuple"):
        forms = [f"{text}[:1]", f"{text}[::-1]", f"{text} * 2"]
    else:
        forms = []
    return draft.replaced(index, site.node, draft.choice(forms))


def reshape(draft: Draft) -> Program:
    index, site = draft.site("container")
    node, values = site.node, draft.values
    imports: tuple[str, ...] = ()
    if isinstance(node, ast.Dict):
        items = [
            (f"{draft.source(index, key)}: " if key else "**") + draft.source(index, value)
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        key = values.hint(str, "a")
        text, imports = draft.choice([*values.calls.examples(key), Fragment("None"), Fragment("1")])
        extra = f"{key!r}: {text}"
    else:
        items = [draft.source(index, each) for each in getattr(node, "elts", ())]
        model = read(draft.choice(items or ["1"]))
        is_scalar = isinstance(model, int | float | str | bytes)
        extra = source(values.near(model)) if is_scalar else draft.choice(items)
    at = values.random.randint(0, len(items))
    items = draft.choice(
        [
            *(items[:at] + items[at + 1 :], items[:at], items[:1], items[::-1]),
            *([*items[:at], extra, *items[at:]], [*items, extra], items + items[at - 1 : at]),
            (items * 30)[: min(abs(values.hint(int, 5)) + draft.choice((0, 1)), 30)],
        ]
    )
    text = ", ".join(items)
    if isinstance(node, ast.Tuple):
        text = f"({text},)" if len(items) == 1 else f"({text})"
    else:
        text = f"[{text}]" if isinstance(node, ast.List) else f"{{{text}}}"
    return draft.replaced(index, node, Fragment(text, imports))


def meet_comparison(draft: Draft) -> Program:
    """Move an input by what it takes to make the two sides of a comparison meet."""
    have, want = map(read, draft.choice(draft.operands)[:: draft.choice((1, 1, -1))])
    constants = [(i, site.node, constant(site.node)) for i, site in draft.all_sites()]
    if isinstance(have, int | float) and isinstance(want, int | float):
        gap = want - have + draft.choice((0, 0, 1, -1))
        movable = [each for each in constants if type(each[2]) in (int, float, str)]
        exact = [e for e in movable if have == (len(e[2]) if isinstance(e[2], str) else e[2])]
        index, node, value = draft.choice(exact if exact and draft.chance(0.7) else movable)
        if isinstance(value, str):
            new = repr(stretched(value, min(len(value) + int(gap), 5000)))
        else:
            new = source(value + draft.choice((gap, gap, -gap)))  # type: ignore[operator]
        return draft.replaced(index, node, new)
    if type(have) is not type(want) or not isinstance(have, str | bytes):
        raise IndexError
    holders = [e for e in constants if type(e[2]) is type(have) and have in e[2]]  # type: ignore[operator]
    index, node, value = draft.choice(holders)
    at = draft.values.random.randint(0, len(want))
    near = draft.choice([want, want, want[:-1], want + want[-1:], want[at : at + 1]])
    return draft.replaced(index, node, repr(value.replace(have, near, 1)))  # type: ignore[attr-defined]


def name_container(draft: Draft) -> Program:
    """Name a container, so that what the call does to it shows."""
    index, site = draft.site("container")
    name, text = draft.program.fresh_name("data"), draft.source(index, site.node)
    if not site.call or isinstance(site.node, ast.Tuple) or "\n" in draft.program.lines[index]:
        raise IndexError
    return draft.replaced(index, site.node, name).spliced(index, index, [f"{name} = {text}"])


def _type_of(draft: Draft, node: ast.expr) -> str:
    if (value := constant(node)) is not ...:
        return type(value).__name__
    if isinstance(node, ast.Name):
        return next(iter(draft.classes.get(node.id, ())), "")
    return type(node).__name__.lower()
