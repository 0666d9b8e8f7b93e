"""Read the files that people type, however their editor saved them, within stated limits."""

import difflib
import functools
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from twinrun.system.errors import InputError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

T = TypeVar("T")

MAX_BYTES = 16 * 2**20
MAX_NESTING = 100
# How many values a YAML file's aliases may stand for, all together.
MAX_ALIASED = 1_000_000

_LONG_DOTTED_KEY = rf"""[\s\[]*(?:(?:[\w-]+|"[^"]*"|'[^']*')\s*\.\s*){{{MAX_NESTING}}}"""
# YAML 1.1 also reads `no`, `on`, `12:30`, `010` and `2024-01-01` as something other than text.
_YAML_1_2 = {
    "null": r"null|Null|NULL|~|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)",
    "merge": r"<<",
}

# Latin-1 reads the five bytes that Windows-1252 leaves undefined.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if len(data) > limit:
        raise _too_large(str(path), limit)
    return data


def decode(data: bytes, name: str, limit: int = MAX_BYTES) -> str:
    """Return text with "\\n" line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    from charset_normalizer import from_bytes

    if len(data) > limit:
        raise _too_large(name, limit)
    # Configuration is not prose, so neither its oddness nor its language may rule an encoding out.
    fits = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )
    return str(fits.best()).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path), limit)


@functools.lru_cache(maxsize=8)
def parse_toml(data: bytes, name: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """Several layers read one manifest on both sides, so they share it and must not change it."""
    text = decode(data, name)
    # tomllib's time and memory grow with the square of a dotted key's length.
    lines = (line for line in text.split("\n") if line.count(".") >= MAX_NESTING)
    if any(re.match(_LONG_DOTTED_KEY, line) for line in lines):
        raise _too_deep(name)
    try:
        document = tomllib.loads(text, parse_float=parse_float)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}", "Correct that line.") from None
    return _within_nesting(document, name)


def parse_json(data: bytes, name: str, limit: int = MAX_BYTES) -> Any:
    text = decode(data, name, limit)
    if not text.strip():
        raise InputError(f"{name} is empty", "Check the step that wrote it.")
    # A model often saves its answer inside a Markdown fence. The lines keep their numbers.
    if text.lstrip().startswith("```") and text.rstrip().endswith("```"):
        text = re.sub(r"```\w*", "", text.rstrip().rstrip("`"), count=1)
    try:
        document = json.loads(text)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}", "Correct that line.") from None
    return _within_nesting(document, name)


def parse_yaml(data: bytes, name: str, *, version_1_2: bool = False) -> Any:
    """Parse YAML, as 1.1 for Python's tools or as 1.2 for OpenAPI."""
    import yaml

    text, loader = decode(data, name), _yaml_loader(version_1_2)
    try:
        # First, since deep nesting overflows the loader's stack, and merged aliases multiply.
        _measure_yaml(yaml.parse(text, loader), name)
        document = yaml.load(text, loader)
    # A value that does not fit its tag, as in `!!bool maybe`, raises whatever it runs into.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        problem = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"{name} is not valid YAML: {problem}", "Correct that line.") from None
    return _within_nesting(document, name)


def ignore_rules(data: bytes, name: str) -> "GitIgnoreSpec":
    """Return one rule for each line in .gitignore syntax, so that an index names a line."""
    from pathspec import GitIgnoreSpec

    def readable(line: str) -> str:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):  # Git, too, passes over such a pattern.
            return "#"
        return line or "#"

    return GitIgnoreSpec.from_lines(map(readable, decode(data, name).split("\n")))


def convert(document: object, shape: type[T], name: str) -> T:
    """Check a parsed document against a type. An unknown key's error suggests the nearest one."""
    try:
        return msgspec.convert(document, shape)
    except UnicodeEncodeError as error:
        message = f"{name}: {error.object[:40]!a} is not valid text"
        raise InputError(message, "Correct that value.") from None
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("`$[", "`[")
        unknown = re.match(r"Object contains unknown field `(.*?)`(?: - at (.*))?", problem)
        if not unknown:
            wants_list = problem.startswith("Expected `array") and "got `str`" in problem
            remedy = (
                'Write it as a list, such as ["a", "b"].' if wants_list else "Correct that value."
            )
            raise InputError(f"{name}: {problem}", remedy) from None
        where = f" in {unknown[2]}" if unknown[2] else ""
        remedy = suggest(unknown[1], _keys_of(shape)) or "Remove it."
        raise InputError(f"{name}: unknown key `{unknown[1]}`{where}", remedy) from None


def suggest(word: str, known: set[str]) -> str:
    nearest = difflib.get_close_matches(word, sorted(known - {word}), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else ""


def _keys_of(shape: object) -> set[str]:
    definitions = msgspec.json.schema(shape).get("$defs", {})
    return {key for schema in definitions.values() for key in schema.get("properties", ())}


@functools.cache
def _yaml_loader(version_1_2: bool) -> Any:
    import yaml

    safe = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    if not version_1_2:
        return safe
    resolvers = [
        (f"tag:yaml.org,2002:{tag}", re.compile(f"({spelling})$"))
        for tag, spelling in _YAML_1_2.items()
    ]
    # Those under None are tried on every plain value, whatever its first character.
    return type("Loader", (safe,), {"yaml_implicit_resolvers": {None: resolvers}})


def _measure_yaml(events: Iterable[Any], name: str) -> None:
    import yaml

    sizes: dict[str | None, int] = {}
    # The anchor of each collection that has not ended, and how many values came before it.
    enclosing: list[tuple[str | None, int]] = []
    aliased = 0
    for written, event in enumerate(events):
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, written + aliased))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = enclosing.pop()
            sizes[anchor] = written + aliased - before
        elif isinstance(event, yaml.AliasEvent):
            aliased += sizes.get(event.anchor, 0)
        if len(enclosing) > MAX_NESTING:
            raise _too_deep(name)
        if aliased > MAX_ALIASED:
            message = f"the aliases in {name} stand for more than {MAX_ALIASED:,} values"
            raise InputError(message, "Use fewer aliases within aliases.")


def _within_nesting(document: T, name: str) -> T:
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        # By identity, so that YAML aliases cannot multiply the work.
        containers = {id(node): node for node in level if isinstance(node, dict | list)}
        if not containers:
            return document
        level = [
            child
            for node in containers.values()
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    raise _too_deep(name)


def _too_large(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} is larger than {limit / 2**20:g} MiB", "Check that it is the right file."
    )


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} nests more than {MAX_NESTING} levels deep", "Flatten it.")
