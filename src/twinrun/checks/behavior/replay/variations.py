"""Propose changes to the input of an event, from its form and from the changed code."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any
from urllib.parse import parse_qsl, urlencode

from twinrun.checks.behavior.replay.transcripts import Event, Scenario

# A change, and its description.
_Change = tuple[dict[str, Any], str]

_IDENTITY = re.compile(r"cookie|authorization|x-(?!forwarded|requested|csrf).*")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_MOST_NAMES = 8


@dataclass(frozen=True)
class Hints:
    """What the changed code and the other tests suggest."""

    # The numbers and texts in the changed lines, and then those around them.
    literals: Sequence[Any]
    # The parameters of the changed functions, which a framework may fill from a request.
    parameters: Sequence[str]
    # By header, the values that the tests send.
    headers: Mapping[str, set[str]]

    @property
    def numbers(self) -> list[int]:
        own = [int(each) for each in self.literals if type(each) in (int, float)][:3]
        return list(dict.fromkeys(each + step for each in own for step in (0, 1, -1)))

    @property
    def texts(self) -> list[str]:
        return [each for each in dict.fromkeys(self.literals) if isinstance(each, str) and each]


def variations(test: str, event: Event, hints: Hints) -> Iterator[Scenario]:
    """Yield the variations of one event, each kind in turn, so that a small budget meets all."""
    kinds: list[Iterator[_Change]] = [_of_variables(hints)]
    for name, (kind, content) in event.inputs.items():
        if kind == "request":
            path, query, headers, body = content
            kinds += [_of_identity(headers, hints), _of_path(path, hints), _of_query(query, hints)]
            kinds.append(_of_body(body, headers.get("content-type", ""), hints))
        elif kind == "words":
            kinds.append(_of_words(content, hints))
        elif "<words>" not in event.inputs:
            kinds.append(
                _of_frame(name, content) if kind == "frame" else _of_literal(name, content, hints)
            )
    for change, said in filter(None, chain.from_iterable(zip_longest(*kinds))):
        yield Scenario(test, json.dumps({"event": event.key, **change}), said)


def _of_variables(hints: Hints) -> Iterator[_Change]:
    for name in [
        text for text in hints.texts if re.fullmatch(r"[A-Z][A-Z\d]*_[A-Z\d_]+|DEBUG", text)
    ][:3]:
        for value in (None, "", "0", "1", "false", "true"):
            yield (
                {"variable": [name, value]},
                f"with {name}={value!r}" if value is not None else f"without {name}",
            )


def _of_identity(headers: Mapping[str, str], hints: Hints) -> Iterator[_Change]:
    identity = {
        name: value for name, value in headers.items() if _IDENTITY.fullmatch(name) and value
    }
    if identity:
        yield {"headers": dict.fromkeys(identity)}, f"without {', '.join(identity)}"
    for name, value in identity.items():
        others = sorted(hints.headers.get(name, set()) - {value})[:2] if name != "cookie" else []
        for other in others:
            yield {"headers": {name: other}}, f"with the {name} of another test"
        yield {"headers": {name: f"{value[:-1]}x"}}, f"with an unknown {name}"


def _of_path(path: str, hints: Hints) -> Iterator[_Change]:
    segments = path.split("/")
    for position, segment in enumerate(segments):
        if segment.isascii() and segment.isdigit():
            others = [str(n) for n in (999999, int(segment) + 1, 0, *hints.numbers) if n >= 0]
        elif _UUID.fullmatch(segment):
            others = [re.sub(r"\w", "0", segment)]
        else:
            is_last = segment and position > 1 and not any(segments[position + 1 :])
            others = ["unknown"] if is_last else []
        for other in dict.fromkeys(others):
            yield {"segments": [[position, other]]}, ""


def _of_query(query: str, hints: Hints) -> Iterator[_Change]:
    sent = dict(parse_qsl(query, keep_blank_values=True))
    for name in sent:
        yield {"query": urlencode({k: v for k, v in sent.items() if k != name})}, ""
        yield {"query": urlencode([*sent.items(), (name, "a")])}, ""
    read = (text for text in (*hints.texts, *hints.parameters) if re.fullmatch(r"[a-z]\w*", text))
    names = list(dict.fromkeys([*sent, *read]))[:_MOST_NAMES]
    words = [text for text in hints.texts if text.isidentifier()][:3]
    for value in dict.fromkeys([2, 0, 1, "", -1, "a", *hints.numbers, *words]):
        for name in names:
            yield {"query": urlencode(sent | {name: value})}, ""


def _of_body(body: str, kind: str, hints: Hints) -> Iterator[_Change]:
    fields: Any = dict(parse_qsl(body, keep_blank_values=True)) if "urlencoded" in kind else None
    as_form = fields is not None
    with contextlib.suppress(ValueError, RecursionError):
        fields = json.loads(body) if "json" in kind else fields
    if boundary := re.search(r"multipart/form-data; *boundary=(\S+)", kind):
        parts = re.findall(r'; name="([^"]*)"\r\n\r\n(.*?)\r\n--', body, re.DOTALL)
        fields, as_form = dict(parts) if "filename=" not in body and boundary else None, True
    if not isinstance(fields, dict):
        return
    headers = {"content-type": "application/x-www-form-urlencoded"} if as_form else {}

    def sending(changed: dict[str, Any]) -> dict[str, Any]:
        return {"body": urlencode(changed) if as_form else json.dumps(changed), "headers": headers}

    names = list(fields)[:_MOST_NAMES]
    for name in names:
        yield sending({k: v for k, v in fields.items() if k != name}), f"without `{name}`"
    odd = {name: [*_others(fields[name], hints), *([] if as_form else [None])] for name in names}
    for values in zip_longest(*odd.values(), fillvalue=...):
        for name, value in zip(names, values, strict=True):
            if value is not ...:
                yield sending(fields | {name: value}), f"with `{name}` as {value!r:.60}"


def _of_words(words: Sequence[tuple[str, bool]], hints: Hints) -> Iterator[_Change]:
    for position, (word, is_file) in enumerate(words):
        if is_file:
            yield {"words": ["word for a missing file", position]}, f"where {word} is missing"
            yield {"words": ["word for an empty file", position]}, f"where {word} is empty"
        if word.startswith("-"):
            yield {"words": ["word dropped", position]}, ""
    for option in (text for text in hints.texts if re.fullmatch(r"--[\w-]+", text)):
        for word in (option, f"{option}=0", f"{option}=2"):
            yield {"words": ["word added", word]}, ""


def _of_frame(name: str, columns: Sequence[str]) -> Iterator[_Change]:
    for position, column in enumerate(columns):
        yield (
            {"argument": name, "to": ["cell missing", position]},
            f"with a missing value in `{column}`",
        )
    yield {"argument": name, "to": ["no rows"]}, "with no rows"
    yield {"argument": name, "to": ["row repeated"]}, "with a row repeated"


def _of_literal(name: str, text: str, hints: Hints) -> Iterator[_Change]:
    with contextlib.suppress(ValueError, SyntaxError):
        for other in _others(ast.literal_eval(text), hints):
            yield {"argument": name, "to": ["literal", repr(other)]}, ""


def _others(value: Any, hints: Hints) -> list[Any]:
    """Return values of the same type as one that a test passes."""
    others: list[Any] = []
    if isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int | float):
        numbers = [0, *hints.numbers, value + 1, value - 1, -value, value * 1000]
        others = [type(value)(n) for n in numbers] + (
            [value + 0.01] if type(value) is float else []
        )
    elif isinstance(value, str):
        sized = ("a" * size for size in hints.numbers if 1 < size < 2000)
        digits = map(str, (0, -1, *hints.numbers)) if value.isdigit() else ()
        others = [
            "",
            f" {value} ",
            value.swapcase(),
            *digits,
            *hints.texts[:3],
            *sized,
            f"{value}<é>&'",
        ]
    elif isinstance(value, list | tuple) and value:
        firsts = ([other, *value[1:]] for other in _others(value[0], hints)[:5])
        others = list(map(type(value), ([], value[:1], [*value, value[0]], value[::-1], *firsts)))
    elif isinstance(value, dict):
        others = [{k: v for k, v in value.items() if k != key} for key in list(value)[:4]]
        others += [
            value | {k: other} for k in list(value)[:4] for other in _others(value[k], hints)[:3]
        ]
    return [each for n, each in enumerate(others) if each != value and each not in others[:n]]
