"""A module's functions, classes and methods."""

import ast
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from twinrun.source.python import nodes

ParameterKind = Literal[
    "positional-only", "positional", "var-positional", "keyword-only", "var-keyword"
]


class Parameter(NamedTuple):
    """A function's parameter, with its annotation and its default as source text."""

    name: str
    kind: ParameterKind
    annotation: str | None = None
    default: str | None = None


class Definition(Struct, frozen=True, eq=False, dict=True):
    """A function, method or class. What is defined inside a function is part of it."""

    # Within the module, as in "Cart.total". Overloads and property setters share theirs.
    name: str
    kind: Literal["function", "method", "class"]
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    parent: "Definition | None" = None

    @property
    def line(self) -> int:
        """The line of the `def` or `class` keyword."""
        return self.node.lineno

    @property
    def start(self) -> int:
        """The first line, decorators included."""
        return self.lines.start

    @property
    def end(self) -> int:
        return self.lines[-1]

    @property
    def lines(self) -> range:
        return nodes.span(self.node)

    @property
    def is_async(self) -> bool:
        return isinstance(self.node, ast.AsyncFunctionDef)

    @property
    def docstring(self) -> str | None:
        return ast.get_docstring(self.node)

    @cached_property
    def decorators(self) -> tuple[str, ...]:
        """The decorators' names without their arguments, as in "app.get"."""
        return tuple(nodes.dotted(each) or nodes.unparse(each) for each in self.node.decorator_list)

    @cached_property
    def bases(self) -> tuple[str, ...]:
        return tuple(map(nodes.unparse, getattr(self.node, "bases", ())))

    @cached_property
    def returns(self) -> str | None:
        return _source(getattr(self.node, "returns", None))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        if isinstance(self.node, ast.ClassDef):
            return ()
        args = self.node.args
        found: list[tuple[ast.arg | None, ParameterKind]] = []
        found += [(arg, "positional-only") for arg in args.posonlyargs]
        found += [(arg, "positional") for arg in args.args]
        required = [None] * (len(found) - len(args.defaults))
        found.append((args.vararg, "var-positional"))
        found += [(arg, "keyword-only") for arg in args.kwonlyargs]
        found.append((args.kwarg, "var-keyword"))
        defaults = [*required, *args.defaults, None, *args.kw_defaults, None]
        return tuple(
            Parameter(arg.arg, kind, _source(arg.annotation), _source(default))
            for (arg, kind), default in zip(found, defaults, strict=True)
            if arg
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the code, without the name. That of a class leaves out its methods."""
        if isinstance(self.node, ast.ClassDef):
            return nodes.scope_fingerprint(self.node.body, self._header)
        return nodes.fingerprint([*self._header, self.node.body])

    @cached_property
    def header_fingerprint(self) -> str:
        """A hash of the decorators and the signature or bases, which run on import."""
        return nodes.fingerprint(self._header)

    @property
    def _header(self) -> list[object]:
        parts = ("decorator_list", "type_params", "args", "returns", "bases", "keywords")
        return [self.is_async, *(getattr(self.node, part, None) or None for part in parts)]


def find_definitions(body: list[ast.stmt], parent: Definition | None = None) -> list[Definition]:
    found = []
    prefix = f"{parent.name}." if parent else ""
    for node in nodes.statements(body):
        if isinstance(node, ast.ClassDef):
            found.append(Definition(prefix + node.name, "class", node, parent))
            found += find_definitions(node.body, found[-1])
        elif isinstance(node, nodes.FUNCTIONS):
            found.append(
                Definition(prefix + node.name, "method" if parent else "function", node, parent)
            )
    return found


def _source(node: ast.expr | None) -> str | None:
    return nodes.unparse(node) if node else None
