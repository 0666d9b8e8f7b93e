"""Compare two outlines of a file."""

import re
from difflib import SequenceMatcher

from msgspec.structs import replace

from twinrun.checks.tests.selection.bindings import Binding, Kind
from twinrun.checks.tests.selection.outline import Outline

_DEFINING = (Kind.FUNCTION, Kind.CLASS)
_TEST_CLASS = re.compile(r"Test|(Tests?|TestCase)$")


def changed_bindings(old: Outline, new: Outline) -> tuple[list[Binding], list[Binding]]:
    """Return the statements that are gone and those that are new. One that moved is both."""
    before, after = ([each.identity for each in side.bindings] for side in (old, new))
    gone, added = [], []
    for action, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if action != "equal":
            gone += old.bindings[a:b]
            added += new.bindings[c:d]
    return gone, added


def is_same_on_import(old: Outline, new: Outline) -> bool:
    """Tell whether nothing but the bodies of functions changed."""
    return changed_bindings(old, new) == ([], []) and _has_same_headers(old, new)


def only_adds_tests(old: Outline, new: Outline) -> bool:
    """Tell whether a file only gains tests, with their classes and their imports."""
    gone, added = changed_bindings(old, new)
    classes = {each.names[0] for each in added if each.kind is Kind.CLASS}
    classes -= {name for each in old.bindings for name in each.names}
    return (
        _has_same_headers(old, new)
        and all(
            binding.kind is Kind.IMPORT
            or not classes.isdisjoint([binding.owner, *binding.names])
            or (binding.kind is Kind.FUNCTION and is_test(binding.names[0]))
            for binding in added
        )
        and not gone
    )


def without_tests(outline: Outline) -> Outline:
    """Return an outline without its test functions and their classes."""
    return replace(
        outline,
        bindings=[
            each
            for each in outline.bindings
            if not _is_of_a_test(each.owner, *(each.names if each.kind in _DEFINING else ()))
        ],
        functions={n: f for n, f in outline.functions.items() if not _is_of_a_test(*n.split("."))},
    )


def is_test(function: str) -> bool:
    return function.rpartition(".")[2].startswith("test")


def _is_of_a_test(*names: str) -> bool:
    return any(is_test(name) or _TEST_CLASS.search(name) for name in names)


def _has_same_headers(old: Outline, new: Outline) -> bool:
    pairs = ((each, new.functions.get(name, each)) for name, each in old.functions.items())
    return all((a.signature, a.docstring) == (b.signature, b.docstring) for a, b in pairs)
