"""One file, parsed. Each view of it is worked out when first asked for."""

import ast
import contextlib
import functools
import io
import tokenize
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from twinrun.source.python import nodes
from twinrun.source.python.definitions import Definition, find_definitions
from twinrun.source.python.imports import Import, find_imports, scan_imports


class Comment(NamedTuple):
    """The text includes its `#`. The column counts characters from 0."""

    line: int
    column: int
    text: str


class Module(Struct, frozen=True, eq=False, dict=True):
    """A file that does not parse has an empty tree, and what imports and comments can be read."""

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
    def docstring(self) -> str | None:
        return ast.get_docstring(self.tree)

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        """In order, each class before its members."""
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
        """Of the code outside every definition."""
        if not self.ok:
            return nodes.fingerprint([self.text])
        return nodes.scope_fingerprint(self.tree.body)

    def definition(self, name: str) -> Definition | None:
        """The last of that name, which is the one that stays bound."""
        return next((each for each in reversed(self.definitions) if each.name == name), None)

    def definition_at(self, line: int) -> Definition | None:
        """The innermost that holds a line."""
        return next((each for each in reversed(self.definitions) if line in each.lines), None)


@functools.lru_cache(maxsize=32)
def parse(data: bytes) -> Module:
    """Never raises: see `Module.ok`."""
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = data.decode(_encoding(data))
    except (SyntaxError, ValueError, LookupError) as error:
        return _broken(data.decode(errors="replace"), f"cannot be decoded: {error}")
    try:
        return _parse_text(text)
    except SyntaxError as error:
        return _broken(text, error.msg)
    except ValueError as error:
        return _broken(text, str(error))
    except (RecursionError, MemoryError):
        return _broken(text, "too deeply nested")


def _encoding(data: bytes) -> str:
    # Python lets the line that declares an encoding use it, and `detect_encoding` does not.
    lines = (line.decode(errors="replace").encode() for line in io.BytesIO(data))
    return tokenize.detect_encoding(lambda: next(lines, b""))[0]


def _parse_text(text: str) -> Module:
    try:
        return Module(text, nodes.parse_natively(text))
    except SyntaxError:
        from twinrun.source.python.newer import parse_newer

        return Module(text, parse_newer(text), is_native=False)


def _broken(text: str, error: str) -> Module:
    return Module(text, ast.Module([], []), error, is_native=False)
