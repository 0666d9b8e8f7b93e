"""Find and read a project's OpenAPI file, and compare an application with it."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from twinrun.checks.http_api.compare import disagreements
from twinrun.checks.http_api.locate import Codebase
from twinrun.checks.http_api.operation import Operation, Place, operations_of
from twinrun.checks.http_api.schema import Node
from twinrun.model.finding import Observation
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_NAME = re.compile(
    r"(^|/)([^/]*(openapi|swagger)[^/]*|api|schema|spec|(openapi|swagger)/[^/]+)\.(json|ya?ml)$",
    re.I,
)
_ASIDE = re.compile(r"(^|/)(tests?|fixtures|examples?|node_modules|vendor|\.[^/]+)/")
_DECLARATION = re.compile(r"""["']?(openapi|swagger)["']?\s*:\s*["']?[23]\.""")

Read = Callable[[str], bytes | None]


def find_descriptions(code: Codebase) -> list[str]:
    named = (
        p for name, p in code.files().items() if _NAME.search(name) and not _ASIDE.search(name)
    )
    return [
        path
        for path in sorted(named)
        if _DECLARATION.search(userfiles.decode(code.source.read(path) or b"", path))
    ]


def hold_to(file: str, read: Read, served: Sequence[Operation]) -> list[Observation]:
    """Return the operations that are missing, undocumented or mismatched."""
    document = _load(file, read)
    patterns = {each.pattern.rstrip("/") for each in served}
    # A server's address may hold a prefix that the application's own routes repeat.
    readings = {prefix: list(operations_of(document, prefix)) for prefix in _prefixes(document)}
    prefix = max(
        readings, key=lambda p: sum(e.pattern.rstrip("/") in patterns for e in readings[p])
    )
    text = userfiles.decode(read(file) or b"", file)
    described = [
        replace(
            each, place=Place(file, _line_of(each.path.removeprefix(prefix), each.method, text))
        )
        for each in readings[prefix]
    ]
    return disagreements(described, [e for e in served if e.path.startswith(prefix)], file)


def _load(file: str, read: Read) -> Node:
    @functools.cache
    def parsed(name: str) -> Any:
        if (data := read(name)) is None:
            raise InputError(
                f"cannot find {name}", "Check the path, and that Git does not ignore it."
            )
        if name.endswith(".json"):
            return userfiles.parse_json(data, name)
        return userfiles.parse_yaml(data, name, version_1_2=True)

    document = Node(parsed(file), parsed(file), file, parsed)
    if not (document.get("openapi") or document.get("swagger")):
        remedy = "It must have an `openapi` or a `swagger` key at its top."
        raise InputError(f"{file} is not an OpenAPI description", remedy)
    if not isinstance(document.get("paths") or {}, dict):
        raise InputError(f"{file}: `paths` is not a mapping", "Give it one key for each path.")
    return document


def _prefixes(document: Node) -> list[str]:
    addresses = [str(document.get("basePath") or "")]
    for server in document["servers"].elements():
        address = str(server.get("url") or "")
        for name, variable in server["variables"].members().items():
            address = address.replace(f"{{{name}}}", str(variable.get("default")))
        addresses.append(re.sub(r"^(\w+:)?//[^/]*", "", address))
    return ["", *(address.rstrip("/") for address in addresses)]


def _line_of(path: str, method: str, text: str) -> int | None:
    key = r"""(?<![^\s{,])["']?%s["']?\s*:"""
    if not (start := re.search(key % re.escape(path), text)):
        return None
    found = re.compile(key % method.lower()).search(text, start.end()) or start
    return text.count("\n", 0, found.start()) + 1
