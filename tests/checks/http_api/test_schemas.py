"""Which differences between two descriptions break a client."""

import pytest

from twinrun.checks.http_api.compare import breaking_changes, disagreements
from twinrun.checks.http_api.description import hold_to
from twinrun.checks.http_api.handlers import parse_handler, response_schema
from twinrun.checks.http_api.operation import Operation, Place, operations_of
from twinrun.checks.http_api.schema import Node
from twinrun.system.errors import InputError

TEXT, WHOLE, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
SELF = {"$ref": "#/components/schemas/It"}


def model(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def breaks(place, old, new):
    def operations(schema):
        content = {"content": {"application/json": {"schema": SELF}}}
        operation = {
            "request": {"requestBody": content},
            "response": {"responses": {"200": content}},
            "query": {"parameters": [{"name": "q", "in": "query", "schema": SELF}]},
        }[place]
        document = {"paths": {"/": {"post": operation}}, "components": {"schemas": {"It": schema}}}
        return list(operations_of(Node(document, document)))

    return [each.message for each in breaking_changes(operations(old), operations(new))]


CAT, DOG = model(kind={"const": "cat"}, age=WHOLE), model(kind={"const": "dog"}, age=WHOLE)


@pytest.mark.parametrize(
    ("place", "old", "new", "said"),
    [
        ("request", NUMBER, WHOLE, "was number, and is now integer"),
        ("request", {"anyOf": [TEXT, {"type": "null"}]}, TEXT, "was string or null"),
        ("request", {"enum": ["a", "b"]}, {"enum": ["a"]}, 'is now one of "a"'),
        ("request", NUMBER | {"enum": [1.0, 2.0]}, NUMBER | {"enum": [1]}, "was one of 1, 2,"),
        ("request", TEXT, TEXT | {"maxLength": 5}, "is now at most 5 characters"),
        ("request", NUMBER | {"minimum": 0}, NUMBER | {"exclusiveMinimum": 0}, "is now above 0"),
        ("request", model(a=TEXT), model("a", a=TEXT), "`a` was optional, and is now required"),
        ("request", model(a=TEXT, b=TEXT), model(a=TEXT) | {"additionalProperties": False}, "`b`"),
        (
            "request",
            model(a=TEXT),
            model(a=TEXT) | {"additionalProperties": False},
            "unknown fields",
        ),
        ("request", {"oneOf": [CAT, DOG]}, {"oneOf": [CAT]}, '`kind` was one of "dog"'),
        ("response", TEXT, TEXT | {"nullable": True}, "is now string or null"),
        ("response", model(a=TEXT, b=SELF), model(b=SELF), "`a` was removed"),
        ("response", {"allOf": [model(a=TEXT), model(b=TEXT)]}, model(a=TEXT), "`b` was removed"),
        ("query", TEXT, {"type": "string", "format": "uuid"}, "is now uuid"),
    ],
)
def test_breaking(place, old, new, said):
    [message] = breaks(place, old, new)
    assert said in message


@pytest.mark.parametrize(
    ("place", "old", "new"),
    [
        ("request", WHOLE, NUMBER),
        ("request", WHOLE | {"minimum": 1}, WHOLE | {"exclusiveMinimum": 0}),
        ("request", TEXT | {"nullable": True}, {"type": ["string", "null"]}),
        ("request", model(a=TEXT), model("id", a=TEXT, id=WHOLE | {"readOnly": True})),
        ("request", model(a=TEXT, b=TEXT), model(a=TEXT)),
        ("request", {"oneOf": [CAT]}, {"oneOf": [DOG, CAT]}),
        ("response", model(a=TEXT), model(a=TEXT, b=SELF)),
        ("response", model(a=TEXT, b=TEXT | {"writeOnly": True}), model(a=TEXT)),
        ("response", {"enum": ["a"]}, {"enum": ["a", "b"]}),
        ("response", model(a=TEXT), {}),
        ("response", {"allOf": [SELF]}, SELF),
        ("query", WHOLE, TEXT),
        ("query", {"type": ["integer", "null"]}, WHOLE),
    ],
)
def test_harmless(place, old, new):
    assert breaks(place, old, new) == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- a list", "is not an OpenAPI description"),
        ("openapi: 3.1.0\npaths: [a]", "is not a mapping"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: '#/gone'}}", "leads nowhere"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: 'gone.yaml'}}", "cannot find gone.yaml"),
    ],
)
def test_a_bad_description_is_named(text, said):
    with pytest.raises(InputError, match=said):
        hold_to("openapi.yaml", {"openapi.yaml": text.encode()}.get, [])


def test_a_body_that_becomes_required_breaks_clients():
    def operations(required):
        body = {"content": {"application/json": {"schema": TEXT}}, "required": required}
        return list(operations_of(Node({"paths": {"/": {"post": {"requestBody": body}}}})))

    [found] = breaking_changes(operations(False), operations(True))
    assert found.message == "POST /: the request body was optional, and is now required"
    assert not disagreements(operations(False), operations(True), "openapi.yaml")


def test_a_handler_is_read_in_any_syntax():
    source = "    def get[T](self):\n        return {'name': f'{user['name']}'}\n"
    assert response_schema(parse_handler(source)).value == {"properties": {"name": {}}}


def test_the_routes_that_go_with_one_handler_are_one_finding():
    def route(method, handler):
        return Operation(method, f"/{handler}", handler=handler, place=Place("views.py", 1))

    found = breaking_changes([route("GET", "a"), route("PUT", "a"), route("GET", "b")], [])
    assert [(each.message, each.detail) for each in found] == [
        ("GET /a was removed", "Also PUT /a"),
        ("GET /b was removed", None),
    ]
