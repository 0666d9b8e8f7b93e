"""JSON Schema as OpenAPI 2.0 to 3.1 spell it, reduced to what decides whether a value fits."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from twinrun.system.errors import InputError

ANY = "any"
LOWER_LIMITS = ("minimum", "minLength", "minItems")
UPPER_LIMITS = ("maximum", "maxLength", "maxItems")
# Each `allOf` of unions multiplies the forms; past this many, the schema is not compared.
_MOST_FORMS = 200


def _no_other_files(name: str) -> Any:
    raise InputError(f"the description refers to {name}", "Keep its references inside it.")


class Node(Struct, frozen=True, eq=False):
    """A part of a description, with what it takes to follow its references."""

    value: Any
    root: Any = None
    file: str = ""
    load: Callable[[str], Any] = _no_other_files

    def get(self, key: str, default: Any = None) -> Any:
        return self.value.get(key, default) if isinstance(self.value, dict) else default

    def __getitem__(self, key: str) -> Node:
        return replace(self, value=self.get(key))

    def members(self) -> dict[str, Node]:
        members = self.value if isinstance(self.value, dict) else {}
        return {str(key): replace(self, value=value) for key, value in members.items()}

    def elements(self) -> list[Node]:
        elements = self.value if isinstance(self.value, list) else []
        return [replace(self, value=value) for value in elements]

    def resolved(self) -> Node:
        node, seen = self, set()
        while isinstance(reference := node.get("$ref"), str) and id(node.value) not in seen:
            seen.add(id(node.value))
            node = node._target(reference)
        return node

    def _target(self, reference: str) -> Node:
        name, _, pointer = unquote(reference).partition("#")
        if "://" in name:  # Nothing is fetched, so it could be anything.
            return replace(self, value={})
        file, root = self.file, self.root
        if name:
            file = posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
            root = self.load(file)
        node = replace(self, value=root, root=root, file=file)
        for step in pointer.split("/")[1:]:
            parts = node.members() or {str(i): part for i, part in enumerate(node.elements())}
            if (part := parts.get(step.replace("~1", "/").replace("~0", "~"))) is None:
                where = self.file or "the application's description"
                raise InputError(f"{where}: `{reference}` leads nowhere", "Correct that `$ref`.")
            node = part
        return node


class Form(Struct, frozen=True):
    """One of the alternatives that a schema allows."""

    type: str = ANY
    # As JSON. None allows every value of the type.
    choices: frozenset[str] | None = None
    # A bound, and whether it is itself excluded.
    limits: Mapping[str, tuple[float, bool]] = {}
    pattern: str | None = None
    format: str | None = None
    fields: Mapping[str, Node] = {}
    required: frozenset[str] = frozenset()
    closed: bool = False
    # The items of an array, or the values of a mapping.
    content: Node | None = None

    def joined(self, other: Form) -> Form:
        """Return the form of the values that satisfy both."""
        choices = self.choices or other.choices
        if self.choices and other.choices:
            choices = self.choices & other.choices
        return Form(
            type=other.type if self.type == ANY else self.type,
            choices=choices,
            limits={**other.limits, **self.limits},
            pattern=self.pattern or other.pattern,
            format=self.format or other.format,
            fields={**other.fields, **self.fields},
            required=self.required | other.required,
            closed=self.closed or other.closed,
            content=self.content or other.content,
        )


def forms_of(schema: Node, within: frozenset[int] = frozenset()) -> list[Form]:
    if id(schema.value) in within or not isinstance(schema.value, dict):
        return [Form()]
    within |= {id(schema.value)}
    parts = [forms_of(part, within) for part in schema["allOf"].elements()]
    if "$ref" in schema.value:
        parts.append(forms_of(schema.resolved(), within))
    for key in ("anyOf", "oneOf"):
        if options := schema[key].elements():
            parts.append([form for option in options for form in forms_of(option, within)])
    forms = list(_own_forms(schema))
    for part in parts:
        forms = [form.joined(other) for form in forms for other in part]
        if len(forms) > _MOST_FORMS:
            return [Form()]
    if schema.get("nullable") or schema.get("x-nullable"):
        forms.append(Form("null"))
    return forms


def _own_forms(schema: Node) -> Iterator[Form]:
    values = [schema.get("const")] if "const" in schema.value else schema.get("enum")
    values = values if isinstance(values, list) else None
    extra = schema.get("additionalProperties")
    content = schema["items"] if "items" in schema.value else schema["additionalProperties"]
    form = Form(
        choices=frozenset(_as_json(v) for v in values or () if v is not None) or None,
        limits=dict(_limits(schema)),
        pattern=schema.get("pattern"),
        format=schema.get("format"),
        fields=schema["properties"].members(),
        required=frozenset(str(name.value) for name in schema["required"].elements()),
        closed=extra is False,
        content=content if isinstance(content.value, dict) else None,
    )
    for name in _types(schema, values):
        yield Form("null") if name == "null" else replace(form, type=name)


def _types(schema: Node, values: list[Any] | None) -> list[str]:
    if stated := schema.get("type"):
        return [str(name or "null") for name in (stated if isinstance(stated, list) else [stated])]
    if values:
        names = {bool: "boolean", int: "integer", float: "number", type(None): "null"}
        return sorted({names.get(type(value), "string") for value in values})
    if "properties" in schema.value:
        return ["object"]
    return ["array" if "items" in schema.value else ANY]


def _limits(schema: Node) -> Iterator[tuple[str, tuple[float, bool]]]:
    for name in (*LOWER_LIMITS, *UPPER_LIMITS):
        # A flag up to OpenAPI 3.0, and the bound itself from 3.1.
        exclusive = schema.get(f"exclusive{name.capitalize()}")
        if type(exclusive) in (int, float):
            yield name, (exclusive, True)
        elif type(schema.get(name)) in (int, float):
            yield name, (schema.get(name), exclusive is True)


def _as_json(choice: object) -> str:
    """Return a choice as JSON text, in which 1.0 is the same value as 1."""
    if isinstance(choice, float) and choice.is_integer():
        choice = int(choice)
    return json.dumps(choice, default=str)
