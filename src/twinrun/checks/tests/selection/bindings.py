"""The statements that run when a module is imported, with the names that each binds and uses."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto

from msgspec import Struct

from twinrun.checks.tests.selection.mentions import MentionReader, joined
from twinrun.source import python as syntax
from twinrun.source.python.nodes import FUNCTIONS
from twinrun.system import store

# The standard library's decorators and constructors that keep nothing anywhere but in their result.
_PLAIN_CALL = re.compile(
    r"(.*\.)?(property|[gs]etter|deleter|(static|class|abstract)method|cached_property|lru_cache"
    r"|cache|(async)?contextmanager|overload|override|final|dataclass|field|total_ordering|unique"
    r"|auto|compile|getLogger|TypeVar|ParamSpec|NewType|namedtuple|Decimal|timedelta|Path"
    r"|object|frozenset|set|dict|tuple|list|range|sorted|str|int|float|join|format|split)"
)
_PLAIN_BASES = {*dir(builtins), "ABC", "Generic", "Protocol", "NamedTuple", "TypedDict", "Enum"}


class Kind(Enum):
    IMPORT = auto()
    FUNCTION = auto()
    CLASS = auto()
    DOCSTRING = auto()
    OTHER = auto()


class Binding(Struct, frozen=True, array_like=True, gc=False):
    """One statement of a module or of its classes. An import has one for each name."""

    kind: Kind
    names: tuple[str, ...]
    digest: str
    mentions: str
    # Whether it does nothing but bind its names.
    is_plain: bool
    # The class that it belongs to.
    owner: str = ""
    # The module that an import names, or the bases of a class that Python does not supply.
    sources: tuple[str, ...] = ()

    @property
    def identity(self) -> object:
        return self.owner, self.names, self.digest, self.is_plain


class BindingReader:
    def __init__(self, code: Mapping[int, str], mentions: MentionReader) -> None:
        """`code` has what runs on import, by line."""
        self._code, self._mentions = code, mentions

    def __call__(self, body: list[ast.stmt], owner: str = "") -> Iterator[Binding]:
        for node in body:
            if syntax.is_inert(node):
                yield Binding(Kind.DOCSTRING, (), digest([self._text(node)]), "", True, owner)
            elif isinstance(node, FUNCTIONS):
                yield self._function(node, owner)
            elif isinstance(node, ast.ClassDef) and not owner:
                yield self._class(node)
                yield from self(node.body, node.name)
            elif isinstance(node, ast.Import | ast.ImportFrom) and not owner:
                yield from _imports(node)
            elif _is_for_type_checkers(node):
                continue
            elif syntax.assigned_names(node) == ["__all__"] and (listed := _listed(node)):
                yield Binding(Kind.OTHER, (), "__all__", "", False)
                yield from (Binding(Kind.OTHER, (name,), "__all__", "", True) for name in listed)
            else:
                text, names = self._text(node), tuple(syntax.bound_names(node))
                mentions = self._mentions([text])
                yield Binding(Kind.OTHER, names, digest([text]), mentions, _is_plain(node), owner)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, owner: str) -> Binding:
        """A plain function's signature and docstring are no part of this, as nothing reads them."""
        is_plain = _is_plain(node) and not (node.name.startswith("__") and not owner)
        decorators = [*map(syntax.unparse, node.decorator_list), type(node).__name__]
        texts = decorators if is_plain else [self._text(node)]
        defaults = map(syntax.unparse, _defaults(node))
        used = [*decorators, *(defaults if is_plain else [syntax.unparse(node.args)])]
        used += [syntax.unparse(node.returns)] if node.returns and not is_plain else []
        mentions = self._mentions(used)
        return Binding(Kind.FUNCTION, (node.name,), digest(texts), mentions, is_plain, owner)

    def _class(self, node: ast.ClassDef) -> Binding:
        texts = [syntax.unparse(e) for e in (*node.decorator_list, *node.bases, *node.keywords)]
        bases = tuple(name for name in _base_names(node) if name not in _PLAIN_BASES)
        is_plain = _has_plain_header(node)
        mentions = self._mentions(texts)
        return Binding(Kind.CLASS, (node.name,), digest(texts), mentions, is_plain, "", bases)

    def _text(self, node: ast.stmt) -> str:
        return "\n".join(self._code[line] for line in syntax.span(node) if line in self._code)


def digest(texts: Iterable[str]) -> str:
    return store.digest("\0".join(texts).encode(errors="replace"))[:16]


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Binding]:
    start = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        whole, name = f"{start}.{alias.name}" if start else alias.name, syntax.alias_name(alias)
        mentions = joined(whole.split("."))
        yield Binding(Kind.IMPORT, (name,), whole, mentions, start != "__future__", "", (whole,))


def _listed(node: ast.stmt) -> list[str]:
    """Return the names in a literal `__all__`."""
    items = getattr(getattr(node, "value", None), "elts", ())
    names = [each.value for each in items if isinstance(each, ast.Constant)]
    return list(map(str, names)) if len(names) == len(items) else []


def _is_for_type_checkers(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return syntax.dotted(node.test).rpartition(".")[2] == "TYPE_CHECKING"


def _is_plain(node: ast.stmt) -> bool:
    if isinstance(node, FUNCTIONS):
        return _has_plain_header(node) and _calls_nothing(_defaults(node))
    if isinstance(node, ast.ClassDef):
        is_own = _PLAIN_BASES.issuperset(_base_names(node))
        return is_own and _has_plain_header(node) and all(map(_is_plain, node.body))
    if isinstance(node, ast.Assign | ast.AnnAssign) or type(node).__name__ == "TypeAlias":
        stores = (e for e in ast.walk(node) if isinstance(getattr(e, "ctx", None), ast.Store))
        is_local = not any(isinstance(each, ast.Attribute | ast.Subscript) for each in stores)
        return is_local and _calls_nothing([node])
    return syntax.is_inert(node)


def _has_plain_header(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    names = map(syntax.dotted, node.decorator_list)
    return not getattr(node, "keywords", ()) and all(map(_PLAIN_CALL.fullmatch, names))


def _calls_nothing(nodes: Iterable[ast.AST]) -> bool:
    calls = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call))
    return all(_PLAIN_CALL.fullmatch(getattr(e.func, "attr", syntax.dotted(e))) for e in calls)


def _defaults(node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.expr]:
    return [*node.args.defaults, *filter(None, node.args.kw_defaults)]


def _base_names(node: ast.ClassDef) -> list[str]:
    return [syntax.dotted(each).rpartition(".")[2] for each in node.bases]
