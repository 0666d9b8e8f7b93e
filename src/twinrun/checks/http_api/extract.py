"""Import an application in its project's environment, and read its operations."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.http_api import handlers
from twinrun.checks.http_api.locate import App
from twinrun.checks.http_api.operation import (
    ANY_METHOD,
    JSON,
    HttpParameter,
    Operation,
    Place,
    keyed,
    operations_of,
    read_operation,
)
from twinrun.checks.http_api.schema import Node
from twinrun.model.check import ExecutedOn
from twinrun.model.config import CheckConfig
from twinrun.runtime.guests import NoAnswerError, ask_guest
from twinrun.runtime.side import Side

_SECONDS = 120
_SAYS_A_SHAPE = ("$ref", "properties", "items", "anyOf", "allOf", "oneOf")


class _Route(Struct):
    method: str
    path: str
    handler: str
    listed: bool
    file: str | None = None
    line: int | None = None
    source: str | None = None
    # The schemas of the path's parameters.
    typed: dict[str, Any] = {}
    operation: dict[str, Any] | None = None


class _Document(Struct):
    content: Any
    prefix: str


class _Answer(Struct):
    error: str | None = None
    framework: str = ""
    routes: list[_Route] = []
    documents: list[_Document] = []


class Service(Struct, frozen=True):
    app: App
    framework: str
    operations: tuple[Operation, ...]
    executed_on: ExecutedOn


def extract(side: Side, app: App, settings: CheckConfig) -> Service:
    # Never in the checkout: an application may make its database or its log as it is imported.
    file = app.file or side.source.files(side.project)[0]
    copy = side.variant({file: side.source.read(file)}) if side.source.is_checkout else side
    with copy.session() as session:
        # What is installed goes first, since it may hold built files that the source lacks.
        own = app.root in side.import_roots and app.root != side.project
        fallbacks = [app.root, *side.import_roots, side.project, posixpath.dirname(app.file or "")]
        request = {
            "module": app.module,
            "name": app.name,
            "settings": app.settings,
            "roots": [] if own else [session.root / app.root],
            "fallbacks": [session.root / folder for folder in dict.fromkeys(fallbacks)],
        }
        answer = ask_guest(
            session,
            "web_routes.py",
            request,
            _Answer,
            doing=f"importing {app}",
            timeout=settings.timeout or _SECONDS,
            env=settings.env,
        )
        if answer.error:
            raise NoAnswerError(
                f"cannot load {app} ({side.source.label}): {answer.error[:600]}",
                'Name the application with `app = "MODULE:NAME"`, and give it the variables that '
                "it needs in [checks.http-api] `env`.",
            )
        operations = tuple(_operations(answer, side, session.root))
        return Service(app, answer.framework, operations, session.executed_on)


def _operations(answer: _Answer, side: Side, root: Path) -> Iterator[Operation]:
    described = {
        (each.method, each.pattern): each
        for document in answer.documents
        for each in operations_of(Node(document.content, document.content), document.prefix)
    }
    shared = Counter((route.handler, route.path) for route in answer.routes)
    seen = set()
    for route in answer.routes:
        own = _from_route(route, is_alone=shared[route.handler, route.path] == 1)
        key = own.method, own.pattern
        # Of two routes with one path, the first answers.
        if (own.method, own.path) not in seen:
            seen.add((own.method, own.path))
            operation = _merged(described.pop(key), own) if key in described else own
            place = _place(route, side, root)
            yield replace(operation, place=place, handler=route.handler, listed=route.listed)
    yield from described.values()


def _from_route(route: _Route, *, is_alone: bool) -> Operation:
    """Describe a route from its handler.

    `is_alone` is false where one handler serves several methods, each in its own way.
    """
    parameters = [HttpParameter("path", name, True, Node(s)) for name, s in route.typed.items()]
    known = frozenset({"path"})
    operation = Operation(route.method, route.path, lists_all_in=known, lists_required_in=known)
    if route.operation:
        read = read_operation(route.method, route.path, Node(route.operation), Node({}), Node({}))
        operation = replace(operation, body=read.body, responses=read.responses)
    elif handler := handlers.parse_handler(route.source or ""):
        parameters += handlers.query_parameters(handler)
        schema = (
            handlers.response_schema(handler) if is_alone or route.method == ANY_METHOD else None
        )
        responses = {"2XX": {JSON: schema}} if schema else None
        operation = replace(operation, lists_required_in=known | {"query"}, responses=responses)
    return replace(operation, parameters=keyed(route.path, parameters))


def _merged(described: Operation, own: Operation) -> Operation:
    """Return the described operation, with an untyped response filled in from its handler."""
    if not (own.responses and described.responses and len(described.responses) == 1):
        return described
    [(status, content)] = described.responses.items()
    if JSON not in content or any(content[JSON].get(key) for key in _SAYS_A_SHAPE):
        return described
    return replace(described, responses={status: next(iter(own.responses.values()))})


def _place(route: _Route, side: Side, root: Path) -> Place:
    file = Path(route.file or "/")
    if file.is_relative_to(root) and file.relative_to(root).as_posix() in side.source.tree:
        return Place(file.relative_to(root).as_posix(), route.line)
    return Place()
