"""A Python file's public symbols, entry points, routes, settings and tests.

Values are not kept, since even a default may be a secret.
"""

import ast
import re
from collections.abc import Iterator

from twinrun.codemap import paths
from twinrun.codemap.commands import commands_in
from twinrun.codemap.facts import Fact
from twinrun.codemap.signatures import first_line, signature_of
from twinrun.source import python as syntax
from twinrun.source.python import Definition, Module, dotted
from twinrun.source.python.roles import is_named_for_tests

_METHODS = frozenset({"get", "post", "put", "patch", "delete", "head", "options", "websocket"})
_ROUTING_DECORATORS = _METHODS | {"route", "api_route", "websocket_route"}
_ROUTING_CALLS = frozenset(
    {"add_url_rule", "add_api_route", "add_route", "add_resource", "Route", "WebSocketRoute"}
)
_DJANGO_ROUTES = frozenset({"path", "re_path", "url"})
_ACCESSORS = (".setter", ".deleter")
_APPLICATIONS = re.compile(r"FastAPI|Flask|Starlette|Litestar|Quart|Celery|get_[aw]sgi_application")
_READS_VARIABLE = re.compile(r"(^|\.)(environ(\.get|\.setdefault)?|getenv)$|^env(\.\w+)?$")
_HOLDS_SETTINGS = re.compile(r"(^|[/_])(settings|config)(\.py|/[^/]+)$")
# A walk of every node costs more than the parse, so only a file with one of these gets it.
_WORTH_A_WALK = (
    *("environ.", "environ[", "getenv", "env.", "env(", "urlpatterns"),
    *(f"{name}(" for name in _ROUTING_CALLS),
)
_ROUTING_DECORATOR = re.compile(rf"@[\w.]*\b(?:{'|'.join(_ROUTING_DECORATORS)})\(")


def python_facts(path: str, module: Module) -> list[Fact]:
    if is_named_for_tests(path):
        return list(_tests(module)) if paths.is_test(path) else []
    found = [*_symbols(module), *_entry_points(path, module), *_declared_settings(path, module)]
    if any(word in module.text for word in _WORTH_A_WALK) or _ROUTING_DECORATOR.search(module.text):
        has_urlpatterns = "urlpatterns" in module.text
        for node in ast.walk(module.tree):
            found += _routes(node, has_urlpatterns)
            found += _variables(node)
    return sorted(dict.fromkeys(found), key=lambda fact: fact.line)


def _tests(module: Module) -> Iterator[Fact]:
    for each in module.definitions:
        if each.kind != "class" and each.node.name.startswith("test"):
            yield Fact("test", each.name, each.line)


def _symbols(module: Module) -> Iterator[Fact]:
    exported = _exported(module)

    def is_public(name: str) -> bool:
        first, *members = name.split(".")
        is_offered = first in exported if exported else not first.startswith("_")
        return is_offered and all(name == "__init__" or name[0] != "_" for name in members)

    found = {}
    for name, node in _assignments(module.tree.body):
        if is_public(name) and (exported or name.isupper() or _is_alias(node)):
            found[name] = Fact("symbol", name, node.lineno, "type" if _is_alias(node) else "value")
    for imported in module.imports:
        if imported.binds in exported:
            found[imported.binds] = Fact("symbol", imported.binds, imported.line, "re-export")
    for each in module.definitions:
        if is_public(each.name) and not any(d.endswith(_ACCESSORS) for d in each.decorators):
            about = signature_of(each), first_line(each.docstring)
            found[each.name] = Fact("symbol", each.name, each.line, each.kind, *about)
    yield from found.values()


def _exported(module: Module) -> set[str]:
    """Return the names in `__all__` if it is written out whole, and otherwise none."""
    names: set[str] = set()
    for name, node in _assignments(module.tree.body):
        if name == "__all__":
            value = getattr(node, "value", None)
            if not isinstance(value, ast.List | ast.Tuple):
                return set()
            names.update(filter(None, map(_text, value.elts)))
    return set() if "__all__." in module.text else names


def _entry_points(path: str, module: Module) -> Iterator[Fact]:
    guards = [
        node.lineno
        for node in module.tree.body
        if isinstance(node, ast.If)
        and isinstance(node.test, ast.Compare)
        and _text(node.test.comparators[0]) == "__main__"
    ]
    if guards or paths.name_of(path) == "__main__.py":
        yield Fact("entry-point", path, min(guards, default=1), "script")
    for name, node in _assignments(module.tree.body):
        value = getattr(node, "value", None)
        if isinstance(value, ast.Call) and _APPLICATIONS.fullmatch(_last_name(value)):
            yield Fact("entry-point", name, node.lineno, f"application from {_last_name(value)}")
    for each in module.definitions:
        if each.name == "Command" and "/management/commands/" in path:
            name = paths.name_of(path).removesuffix(".py")
            yield Fact("entry-point", name, each.line, "management command")
        if any(_last_name(d) in ("task", "shared_task") for d in each.node.decorator_list):
            yield Fact("entry-point", each.name, each.line, "task", "", first_line(each.docstring))
    yield from commands_in(path, module)


def _declared_settings(path: str, module: Module) -> Iterator[Fact]:
    if _HOLDS_SETTINGS.search(path):
        for name, node in _assignments(module.tree.body):
            if name.isupper() and not name.startswith("_"):
                yield Fact("setting", name, node.lineno, "settings module")
    for each in filter(_is_settings_class, module.definitions):
        for name, node in _assignments(each.node.body):
            if name != "model_config" and not name.startswith("_"):
                yield Fact("setting", f"{each.name}.{name}", node.lineno, "settings class")


def _is_settings_class(definition: Definition) -> bool:
    return any(_last_name(b) == "BaseSettings" for b in getattr(definition.node, "bases", ()))


def _routes(node: ast.AST, has_urlpatterns: bool) -> Iterator[Fact]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for call in node.decorator_list:
            if isinstance(call, ast.Call) and _last_name(call) in _ROUTING_DECORATORS:
                yield from _route(call, node.name)
    elif isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1:
        name = _last_name(node)
        if name in _ROUTING_CALLS or (has_urlpatterns and name in _DJANGO_ROUTES):
            yield from _route(node, next(filter(None, map(dotted, node.args[1:])), ""))


def _route(call: ast.Call, handler: str) -> Iterator[Fact]:
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    pattern = _text(call.args[0] if call.args else named.get("path") or named.get("rule"))
    name = _last_name(call)
    if pattern is None or not (pattern[:1] in ("", "/") or name in _DJANGO_ROUTES):
        return
    listed = map(_text, getattr(named.get("methods"), "elts", ()))
    methods = name if name in _METHODS else ",".join(filter(None, listed))
    yield Fact("route", f"{methods.upper()} {pattern or '/'}".strip(), call.lineno, handler)


def _variables(node: ast.AST) -> Iterator[Fact]:
    if isinstance(node, ast.Call) and node.args:
        reader, name = node.func, _text(node.args[0])
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        reader, name = node.value, _text(node.slice)
    else:
        return
    if name and re.fullmatch(r"\w+", name):
        source = dotted(reader)
        # A bare `environ` in a web application is most often the WSGI request.
        is_certain = source.startswith("os.") or source == "getenv"
        is_likely = name.isupper() and not re.match(r"(HTTP|CONTENT|SERVER|REQUEST|REMOTE)_", name)
        if _READS_VARIABLE.search(source) and (is_certain or is_likely):
            yield Fact("setting", name, node.lineno, "environment variable")


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for node in syntax.statements(body):
        if not _last_name(getattr(node, "value", node)).startswith(("TypeVar", "ParamSpec")):
            yield from ((name, node) for name in syntax.assigned_names(node))


def _is_alias(node: ast.stmt) -> bool:
    marker = _last_name(node.annotation) if isinstance(node, ast.AnnAssign) else type(node).__name__
    return marker == "TypeAlias"


def _last_name(node: ast.AST) -> str:
    return dotted(node).rpartition(".")[2]


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
