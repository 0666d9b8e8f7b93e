"""Build an `ast` tree for syntax that is newer than this interpreter.

tree-sitter finds the strings and comments. Each construct that the interpreter refuses is
overwritten with older syntax of the same size, so that every position stays true, and what it meant
is put back into the tree. The interpreter's parser still judges the rest, so broken code stays
broken, unless the fault is inside one of these:

    def f[T]()     `type_params` holds one Constant: the parameters as canonical text
    type X = Y     X: TypeAlias = Y
    f"" and t""    JoinedStr, with its literal parts as they were typed
    except A, B    except (A, B)
    lazy import    import
    [*x for ...]   the element is Starred, and twice so for `{**x for ...}`
"""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from twinrun.source.python import nodes

_PYTHON = Language(tree_sitter_python.language())
# Python allows 100 levels, and some hundreds overflow the state of the grammar's scanner.
_MOST_INDENTS = 250
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp)
_NAME = rb"[\w\x80-\xff]+"
_STATEMENT = rb"(?:^|[;:])[ \t]*"
_GENERIC = re.compile(rb"\b(?:def|class)[ \t]+%b[ \t]*(?=\[)" % _NAME)
_ALIAS = re.compile(rb"%b(type[ \t]+(%b))[ \t]*(?=[\[=])" % (_STATEMENT, _NAME), re.MULTILINE)
_EXCEPT = re.compile(rb"^[ \t]*except\b[ \t]*\*?", re.MULTILINE)
_LAZY = re.compile(rb"%b(lazy[ \t]+(import|from))\b" % _STATEMENT, re.MULTILINE)
_UNPACKING = re.compile(rb"[\[({]\s*(\*\*?)")
_FOR = re.compile(rb"\bfor\b")
_PUNCTUATION = re.compile(rb"[][(){},:]")


def parse_newer(text: str) -> ast.Module:
    return _Rewrite(text.encode()).parse()


def find_comments(text: str) -> Iterator[tuple[int, int, str]]:
    data = text.encode(errors="replace")
    starts = _line_starts(data)
    for node in _strings_and_comments(data, into_strings=True):
        if node.type == "comment":
            line = bisect_right(starts, node.start_byte)
            before = data[starts[line - 1] : node.start_byte].decode(errors="replace")
            yield line, len(before), data[node.start_byte : node.end_byte].decode(errors="replace")


class _Rewrite:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._starts = _line_starts(data)
        self._older = bytearray(data)
        # The code alone: no pattern can match inside a string or a comment.
        self._code = bytearray(data)
        # What to put back, by position.
        self._strings: dict[int, ast.expr] = {}
        self._type_params: dict[int, list[ast.Constant]] = {}
        self._aliases: set[int] = set()
        self._handlers: set[int] = set()
        self._stars: dict[int, int] = {}

    def parse(self) -> ast.Module:
        for node in _strings_and_comments(self._data):
            self._hide(node)
        self._hide_type_syntax()
        self._hide_bare_exceptions()
        self._hide_unpacking()
        for match in _LAZY.finditer(self._code):
            self._older[slice(*match.span(1))] = match[2].ljust(len(match[1]))
        tree = nodes.parse_natively(self._older.decode())
        for parent in list(ast.walk(tree)):
            for name, value in ast.iter_fields(parent):
                if isinstance(value, list):
                    value[:] = map(self._restored, value)
                else:
                    setattr(parent, name, self._restored(value))
        return tree

    def _hide(self, node: Node) -> None:
        start, end = node.start_byte, node.end_byte
        source = self._data[start:end]
        self._code[start:end] = re.sub(rb"[^\n]", b" " if node.type == "comment" else b"$", source)
        if node.type == "comment" or node.has_error or _is_native(b"(%b)" % source):
            return
        parts = node.named_children if node.type == "concatenated_string" else [node]
        strings = [part for part in parts if part.type == "string"]
        if any(re.match(rb"[rR]?[fFtT]", self._text(string)) for string in strings):
            self._strings[start] = self._joined(node, strings)
            self._older[start:end] = b"[%b]" % re.sub(rb"[^\n]", b" ", source[1:-1])

    def _joined(self, whole: Node, strings: list[Node]) -> ast.expr:
        values: list[ast.expr] = []
        for part in (part for string in strings for part in string.named_children):
            if part.type == "interpolation":
                values.append(self._formatted(part))
            elif part.type == "string_content":
                values.append(self._placed(ast.Constant(self._text(part).decode()), part))
        joined = self._placed(ast.JoinedStr(values), whole)
        if re.match(rb"[rR]?[tT]", self._text(whole)):
            return self._placed(ast.Call(ast.Name("Template", ast.Load()), [joined], []), whole)
        return joined

    def _formatted(self, field: Node) -> ast.expr:
        expression = field.child_by_field_name("expression") or field
        source = b"(%b)" % self._text(expression)
        tree = nodes.parse_natively(source) if _is_native(source) else _Rewrite(source).parse()
        value = next(ast.iter_child_nodes(tree.body[0]))
        assert isinstance(value, ast.expr)
        line, column = self._position(expression.start_byte)
        for node in ast.walk(value):
            for row, offset in (("lineno", "col_offset"), ("end_lineno", "end_col_offset")):
                if getattr(node, row, None) == 1:
                    setattr(node, offset, getattr(node, offset) + column - 1)
        ast.increment_lineno(value, line - 1)
        rest = self._data[expression.end_byte : field.end_byte - 1].strip().decode()
        specifier = field.child_by_field_name("format_specifier")
        inner = map(self._formatted, specifier.named_children if specifier else ())
        spec = ast.JoinedStr([ast.Constant(rest), *inner]) if rest else None
        return self._placed(ast.FormattedValue(value, -1, spec), field)

    def _hide_type_syntax(self) -> None:
        for match in _GENERIC.finditer(self._code):
            self._hide_type_params(match.start(), match.end(), b"def f%b(): pass")
        for match in _ALIAS.finditer(self._code):
            start, is_generic = match.start(1), self._code[match.end()] == ord("[")
            if is_generic:
                hidden = self._hide_type_params(start, match.end(), b"type X%b = int")
            else:
                hidden = not _is_native(b"type X = int")
            if hidden:
                self._older[start : match.end(1)] = match[2].ljust(len(match[1]))
                self._aliases.add(start)

    def _hide_type_params(self, owner: int, start: int, example: bytes) -> bool:
        end = next((at + 1 for at, depth in self._punctuation(start) if depth == 0), start)
        source = self._data[start:end]
        if end == start or _is_native(example % source):
            return False
        # As a subscript, with each default for a slice's step, they are older syntax.
        older = bytearray(self._older[start:end])
        for sign in reversed(list(re.finditer(rb"\*+|=", self._code[start:end]))):
            older[slice(*sign.span())] = b"==" if sign[0] == b"=" else b"~" * len(sign[0])
        try:
            text = nodes.unparse(nodes.parse_natively(b"_" + bytes(older)))[2:-1]
        except SyntaxError:
            return False
        text = text.replace("~", "*").replace(" == ", " = ").replace(":", ": ")
        self._type_params[owner] = [ast.Constant(text)]
        *earlier, last = (b" " * len(line) for line in source.split(b"\n"))
        blank = b"\\\n" * len(earlier) + last
        self._older[start:end] = blank.rjust(len(source))
        return True

    def _hide_bare_exceptions(self) -> None:
        for match in _EXCEPT.finditer(self._code):
            commas = []
            for at, depth in self._punctuation(match.end()):
                if depth == 0 and self._code[at] == ord(":"):
                    break
                if depth == 0 and self._code[at] == ord(","):
                    commas.append(at)
            if commas and not _is_native(b"try: pass\nexcept A, B: pass"):
                self._handlers.add(self._code.index(b"except", match.start()))
                for at in commas:
                    is_last = self._code[at + 1 : at + 80].lstrip().startswith(b":")
                    self._older[at] = ord(" " if is_last else "|")

    def _hide_unpacking(self) -> None:
        for match in _UNPACKING.finditer(self._code):
            # It is a comprehension if `for` stands at its own level, before any comma there.
            since, level = match.end(), 1
            for at, depth in self._punctuation(match.start()):
                if level == 1 and _FOR.search(self._code, since, at):
                    self._stars[match.start()] = len(match[1])
                    self._older[slice(*match.span(1))] = b" " * len(match[1])
                if (
                    match.start() in self._stars
                    or depth == 0
                    or (depth, self._code[at]) == (1, ord(","))
                ):
                    break
                since, level = max(at, since), depth

    def _punctuation(self, start: int) -> Iterator[tuple[int, int]]:
        """Yield each punctuation mark's position, and how many brackets are open after it."""
        depth = 0
        for mark in _PUNCTUATION.finditer(self._code, start):
            if mark[0] in b"([{":
                depth += 1
            elif mark[0] in b")]}":
                depth -= 1
            yield mark.start(), depth

    def _restored(self, node: object) -> object:
        if not isinstance(node, (ast.stmt, ast.List, ast.ExceptHandler, *_COMPREHENSIONS)):
            return node
        start = self._starts[node.lineno - 1] + node.col_offset
        if isinstance(node, _COMPREHENSIONS):
            for _ in range(self._stars.get(start, 0)):
                node.elt = ast.copy_location(ast.Starred(node.elt, ast.Load()), node.elt)
        if isinstance(node, ast.List):
            return self._strings.get(start, node)
        if isinstance(node, ast.ExceptHandler) and node.type and start in self._handlers:
            node.type = ast.copy_location(ast.Tuple(_operands(node.type), ast.Load()), node.type)
        if isinstance(node, ast.Assign) and start in self._aliases:
            target, marker = node.targets[0], ast.Name("TypeAlias", ast.Load())
            assert isinstance(target, ast.Name)
            alias = ast.AnnAssign(target, ast.copy_location(marker, target), node.value, 1)
            vars(node).update(vars(alias))
            node.__class__ = ast.AnnAssign  # type: ignore[assignment]
        if isinstance(node, ast.AsyncFunctionDef):
            start = self._code.index(b"def", start)
        if isinstance(node, (*nodes.DEFINITIONS, ast.AnnAssign)) and start in self._type_params:
            vars(node)["type_params"] = self._type_params[start]
        return node

    def _placed(self, node: ast.expr, at: Node) -> ast.expr:
        node.lineno, node.col_offset = self._position(at.start_byte)
        node.end_lineno, node.end_col_offset = self._position(at.end_byte)
        return ast.fix_missing_locations(node)

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1]

    def _text(self, node: Node) -> bytes:
        return self._data[node.start_byte : node.end_byte]


def _strings_and_comments(data: bytes, *, into_strings: bool = False) -> Iterator[Node]:
    if len(set(re.findall(rb"(?m)^[ \t]+(?=\S)", data))) > _MOST_INDENTS:
        return
    pending = [Parser(_PYTHON).parse(data).root_node]
    while pending:
        node = pending.pop()
        is_string = node.type in ("string", "concatenated_string")
        if is_string or node.type == "comment":
            yield node
        if into_strings or not is_string:
            pending += reversed(node.children)


def _operands(node: ast.expr) -> list[ast.expr]:
    found = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        found.append(node.right)
        node = node.left
    return [node, *reversed(found)]


def _is_native(source: bytes) -> bool:
    try:
        nodes.parse_natively(source.decode())
    except SyntaxError:
        return False
    return True


def _line_starts(data: bytes) -> list[int]:
    return [0, *(match.end() for match in re.finditer(rb"\n", data))]
