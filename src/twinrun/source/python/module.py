"""One file, parsed. Each view of it is worked out when first asked for."""

import ast
import contextlib
import functools
import io
import tokenize
from functools import cached_property
from importlib.util import decode_source
from typing import NamedTuple

from msgspec import Struct

from twinrun.source.python import nodes
from twinrun.source.python.definitions import Definition, find_definitions
from twinrun.source.python.imports import Import, find_imports, scan_imports

# A syntax tree takes over a hundred times the memory of its text. Only a program writes this much.
_MOST_BYTES = 2**20
_TOO_LARGE = "it is over 1 MB"


class Comment(NamedTuple):
    """A comment, with its `#`. The column counts characters from 0."""

    line: int
    column: int
    text: str


class Module(Struct, frozen=True, eq=False, dict=True):
    """A parsed file. A broken one has an empty tree, but still its imports and comments."""

    # With "\n" line ends and no byte order mark.
    text: str
    # Shared between callers: copy it before changing it. `newer.py` says how new syntax appears.
    tree: ast.Module
    error: str | None = None
    # Whether this interpreter's own parser and tokenizer can read the text.
    is_native: bool = True

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def is_invalid(self) -> bool:
        """Whether it was tried and could not be parsed. A very large file is not tried."""
        return self.error not in (None, _TOO_LARGE)

    @property
    def docstring(self) -> str | None:
        return ast.get_docstring(self.tree)

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        """The definitions in order, each class before its members."""
        return tuple(find_definitions(self.tree.body))

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        return tuple(find_imports(self.tree) if self.ok else scan_imports(self.text))

    @cached_property
    def comments(self) -> tuple[Comment, ...]:
        if "#" not in self.text:
            return ()
        if not self.is_native:
            from twinrun.source.python.newer import find_comments

            return tuple(Comment(*each) for each in find_comments(self.text))
        found = []
        with contextlib.suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
                if token.type == tokenize.COMMENT:
                    found.append(Comment(*token.start, token.string))
        return tuple(found)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the code outside every definition."""
        if not self.ok:
            return nodes.fingerprint([self.text])
        return nodes.scope_fingerprint(self.tree.body)

    def definition(self, name: str) -> Definition | None:
        """Return the last definition of a name, which is the one that stays bound."""
        return next((each for each in reversed(self.definitions) if each.name == name), None)

    def definition_at(self, line: int) -> Definition | None:
        """Return the innermost definition that holds a line."""
        return next((each for each in reversed(self.definitions) if line in each.lines), None)


@functools.lru_cache(maxsize=32)
def parse(data: bytes) -> Module:
    """Decode and parse a file. A failure is recorded in `Module.error`, and never raised."""
    try:
        text = decode_source(data)
    except (SyntaxError, ValueError, LookupError) as error:
        text = b"\n".join(data.splitlines()).decode(errors="replace")
        return _broken(text, f"cannot be decoded: {error}")
    if len(data) > _MOST_BYTES:
        return _broken(text, _TOO_LARGE)
    try:
        return _parse_text(text)
    except SyntaxError as error:
        return _broken(text, error.msg)
    except ValueError as error:
        return _broken(text, str(error))
    except (RecursionError, MemoryError):
        return _broken(text, "too deeply nested")


def _parse_text(text: str) -> Module:
    try:
        return Module(text, nodes.parse_natively(text))
    except SyntaxError:
        from twinrun.source.python.newer import parse_newer

        return Module(text, parse_newer(text), is_native=False)


def _broken(text: str, error: str) -> Module:
    return Module(text, ast.Module([], []), error, is_native=False)
