"""Read the literals in which the workers describe values."""

import ast
import contextlib
import functools
import math
from typing import Any

from twinrun.checks.behavior.wire import Raised, Seen
from twinrun.source.python.nodes import parse_natively

# By the first character of a literal.
_KINDS = {"'": "str", '"': "str", "b": "bytes", "[": "list", "(": "tuple", "s": "set"}
_KINDS |= {"N": "None", "T": "bool", "F": "bool"}


class _Floats(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float(node.id)) if node.id in ("nan", "inf") else node


def kind_of(seen: Seen) -> str:
    if isinstance(seen, Raised):
        return seen.name
    if seen.startswith("<"):
        return seen[1:-1].partition(" ")[0]
    if seen.startswith("{"):
        return "dict" if ":" in seen or seen == "{}" else "set"
    return _KINDS.get(seen[:1]) or ("int" if seen.lstrip("-").isdigit() else "float")


@functools.lru_cache(maxsize=2000)
def value_of(text: str) -> Any:
    """Return the value of a literal, which must not be changed. Raise ValueError for other text."""
    tree: Any = parse_natively(text)
    (node,) = (_Floats().visit(tree) if "nan" in text or "inf" in text else tree).body
    return ast.literal_eval(node.value)


def is_equal(old: Any, new: Any) -> bool:
    """Return whether two values are equal, but for a dictionary's order and rounding."""
    if type(old) is not type(new):
        return False
    if isinstance(old, float):
        both_nan = math.isnan(old) and math.isnan(new)
        return both_nan or math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(old, dict):
        return old.keys() == new.keys() and all(is_equal(old[key], new[key]) for key in old)
    if isinstance(old, list | tuple):
        return len(old) == len(new) and all(map(is_equal, old, new))
    return bool(old == new)


def is_reordered(before: Seen, after: Seen) -> bool:
    """Return whether two literals are dictionaries with the same keys in another order."""
    if not (isinstance(before, str) and isinstance(after, str)):
        return False
    if before[0] != "{" or len(before) != len(after):
        return False
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
        old, new = value_of(before), value_of(after)
        return type(old) is type(new) is dict and old.keys() == new.keys() and [*old] != [*new]
    return False
