"""An operation: one method on one path, read from OpenAPI 2.0, 3.0 or 3.1."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct, field

from twinrun.checks.http_api.schema import Node

ANY_METHOD = "*"
JSON = "application/json"
_METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "trace")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class HttpParameter(NamedTuple):
    place: str
    name: str
    required: bool
    schema: Node


class Place(NamedTuple):
    """Where an operation is written. `path` is from the repository root."""

    path: str | None = None
    line: int | None = None


class Operation(Struct, frozen=True):
    """One method on one path. A part that is None is not known, and is never compared."""

    method: str
    path: str
    # By place and name. Those of the path go by position, since clients never see their names.
    parameters: Mapping[tuple[str, str | int], HttpParameter] = {}
    # Where the parameters are listed in full, and where at least the required ones are.
    lists_all_in: frozenset[str] = frozenset({"path", "query", "header", "cookie"})
    lists_required_in: frozenset[str] = lists_all_in
    # By media type.
    body: Mapping[str, Node] | None = None
    body_required: bool = False
    # Of success only, by status and media type.
    responses: Mapping[str, Mapping[str, Node]] | None = None
    secured: bool | None = None
    place: Place = field(default_factory=Place)
    handler: str | None = None
    # False for a route that its application keeps out of its description.
    listed: bool = True

    @property
    def name(self) -> str:
        return f"{'ANY' if self.method == ANY_METHOD else self.method} {self.path}"

    @property
    def pattern(self) -> str:
        return _PLACEHOLDER.sub("{}", self.path)


def keyed(path: str, parameters: list[HttpParameter]) -> dict[tuple[str, str | int], HttpParameter]:
    """Return the parameters by key, with one for every placeholder of the path."""
    in_path = {each.name: each for each in parameters if each.place == "path"}
    found: dict[tuple[str, str | int], HttpParameter] = {
        ("path", index): HttpParameter("path", name, True, in_path[name].schema)
        if name in in_path
        else HttpParameter("path", name, True, Node({}))
        for index, name in enumerate(_PLACEHOLDER.findall(path))
    }
    for each in parameters:
        if each.place in ("query", "header", "cookie"):
            found[each.place, each.name.lower() if each.place == "header" else each.name] = each
    return found


def operations_of(document: Node, prefix: str = "") -> Iterator[Operation]:
    for path, item in document["paths"].members().items():
        if path.startswith("/"):
            item = item.resolved()
            for method in _METHODS:
                if isinstance(item.get(method), dict):
                    operation = item[method].resolved()
                    yield read_operation(method.upper(), prefix + path, operation, item, document)


def read_operation(method: str, path: str, node: Node, item: Node, document: Node) -> Operation:
    listed = [p.resolved() for holder in (item, node) for p in holder["parameters"].elements()]
    parameters = [
        HttpParameter(str(p.get("in")), str(p.get("name")), p.get("required") is True, _schema(p))
        for p in listed
    ]
    request = node["requestBody"].resolved()
    body, body_required = _content(request), request.get("required") is True
    # OpenAPI 2.0 lists the body among the parameters.
    for each in parameters:
        if each.place == "body":
            body, body_required = {JSON: each.schema}, each.required
    if form := [each for each in parameters if each.place == "formData"]:
        required = [each.name for each in form if each.required]
        schema = {"properties": {each.name: {} for each in form}, "required": required}
        body, body_required = {"application/x-www-form-urlencoded": Node(schema)}, bool(required)
    responses = {
        status: _content(response.resolved())
        for status, response in node["responses"].members().items()
        if status.startswith("2")
    }
    security = node.get("security", document.get("security"))
    return Operation(
        method,
        path,
        keyed(path, parameters),
        body=body,
        body_required=body_required,
        responses=responses or None,
        # An empty requirement among them makes credentials optional.
        secured=isinstance(security, list) and bool(security) and all(security),
    )


def _schema(parameter: Node) -> Node:
    if parameter.get("schema") is not None:
        return parameter["schema"]
    return next(iter(_content(parameter).values()), parameter)


def _content(node: Node) -> dict[str, Node]:
    if node.get("schema") is not None:
        return {JSON: node["schema"]}
    content = node["content"].members()
    return {media.partition(";")[0].strip(): entry["schema"] for media, entry in content.items()}
