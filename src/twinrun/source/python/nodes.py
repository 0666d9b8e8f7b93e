"""Small questions about `ast` nodes. None recurses, so no depth of code overflows the stack."""

import ast
import hashlib
import threading
import warnings
from collections.abc import Iterable, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)

_FILENAME = "<reviewed source>"
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_NOT_CODE = frozenset({"ctx", "kind", "type_comment", "type_ignores", "type_params", "str"})
# CPython 3.11 keeps the parser's depth in shared state, which a second thread corrupts.
_parser = threading.Lock()

warnings.filterwarnings("ignore", module=_FILENAME)


def parse_natively(text: str | bytes) -> ast.Module:
    with _parser:
        return ast.parse(text, _FILENAME)


def children(statement: ast.AST) -> list[ast.stmt]:
    """Return the statements directly inside a compound one."""
    found: list[ast.stmt] = []
    for block in _BLOCKS:
        for node in getattr(statement, block, ()):
            found += (node,) if isinstance(node, ast.stmt) else node.body
    return found


def statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield one scope's statements in order, entering every block but no definition."""
    pending = list(body)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, DEFINITIONS) and (hasattr(node, "body") or hasattr(node, "cases")):
            pending += children(node)[::-1]


def span(node: ast.stmt) -> range:
    """Return the lines of a statement, with its decorators."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return range(first, (node.end_lineno or first) + 1)


def is_inert(node: object) -> bool:
    """Return whether a node is a docstring, or a placeholder that takes the place of one."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return isinstance(node.value.value, str) or node.value.value is ...
    return isinstance(node, ast.Pass)


def dotted(node: ast.AST) -> str:
    """Return "a.b.c" for that name, or for a call or subscript of it, and otherwise ""."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""


def unparse(node: ast.AST) -> str:
    """Return source in one canonical format, or a fingerprint if it cannot be written."""
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return f"<{fingerprint([node])[:8]}>"


def fingerprint(nodes: Iterable[object], *, into_definitions: bool = True) -> str:
    """Return a hash of some code that ignores its comments, docstrings and layout."""
    words: list[str] = []
    pending: list[object] = [list(nodes)]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            kept = [each for each in item if not is_inert(each)]
            words.append(f"[{len(kept)}")
            pending += kept
        elif not isinstance(item, ast.AST):
            # Decimal text of a huge number is refused.
            words.append(hex(item) if type(item) is int else ascii(item))
        elif not into_definitions and isinstance(item, DEFINITIONS):
            words.append(item.name)
        else:
            words.append(type(item).__name__)
            pending += [getattr(item, f, None) for f in item._fields if f not in _NOT_CODE]
            pending.append(getattr(item, "type_params", None) or None)
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:32]


def scope_fingerprint(body: Iterable[ast.stmt], header: Iterable[object] = ()) -> str:
    """Return a hash of a module's or class's own code.

    A definition inside a block counts by its name, since its place matters.
    """
    own = [node for node in body if not isinstance(node, DEFINITIONS)]
    return fingerprint([*header, own], into_definitions=False)
