"""Propose changes to the input of an event, from its form and from the changed code."""

import ast
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlencode

from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.system.turns import in_turn

# A change, and its description.
_Change = tuple[dict[str, Any], str]

_IDENTITY = re.compile(r"cookie|authorization|x-(?!forwarded|requested|csrf).*")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_ID = re.compile(rf"[0-9]{{1,18}}|{_UUID.pattern}")
_MERGED = ("headers", "segments", "arguments")
_MOST_NAMES = 8
_MOST_BORROWED = 5


@dataclass(frozen=True)
class Hints:
    """What the changed code and the other tests suggest."""

    # The numbers and texts in the changed lines, and then those around them.
    literals: Sequence[Any]
    # The parameters of the changed functions, which a framework may fill from a request.
    parameters: Sequence[str]
    # What the tests send: by the name of a header or a field, or by the segment before an id.
    sent: Mapping[str, Sequence[Any]]

    def others_sent(self, name: str, own: object) -> list[Any]:
        return [each for each in self.sent.get(name, ()) if each != own][:_MOST_BORROWED]

    @property
    def numbers(self) -> list[int]:
        own = [int(each) for each in self.literals if type(each) in (int, float)][:3]
        return list(dict.fromkeys(each + step for each in own for step in (0, 1, -1)))

    @property
    def texts(self) -> list[str]:
        return [each for each in dict.fromkeys(self.literals) if isinstance(each, str) and each]


def values_sent(events: Iterable[Event]) -> dict[str, list[Any]]:
    sent: dict[str, list[Any]] = defaultdict(list)
    for event in filter(lambda each: each.is_request, events):
        path, _, headers, body = event.inputs["<request>"][1]
        fields = _fields(body, headers.get("content-type", ""))
        ids = ((f"{a}/", b) for a, b in pairwise(path.split("/")) if _ID.fullmatch(b))
        for name, value in (*headers.items(), *fields.items(), *ids):
            sent[name] += [] if value in sent[name] else [value]
    return sent


def variations(parent: Scenario, event: Event, hints: Hints) -> Iterator[Scenario]:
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
    for change, said in in_turn(kinds):
        earlier = json.loads(parent.change) or {"event": event.key}
        # Each of these has entries for some names or positions, and leaves the others alone.
        both = {k: earlier[k] | change[k] for k in _MERGED if k in earlier and k in change}
        yield Scenario(
            parent.test, json.dumps(earlier | change | both), f"{parent.said} {said}".strip()
        )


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
    for name in ("authorization", *(each for each in identity if each.startswith("x-"))):
        for other in hints.others_sent(name, identity.get(name)):
            yield {"headers": {name: other}}, f"with the {name} of another test"
    for name, value in identity.items():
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
        # A handler may take a segment apart at a mark that it names.
        marks = (text for text in hints.texts[:4] if re.fullmatch(r"[^\w\s/?#]", text) and others)
        others += [f"{segment}{mark}{segment}" for mark in marks]
        borrowed = hints.others_sent(f"{segments[position - 1]}/", segment) if others else []
        for other in dict.fromkeys(in_turn([others, borrowed])):
            yield {"segments": {str(position): other}}, ""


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


def _fields(body: str, kind: str) -> dict[str, Any]:
    """Return the fields of a form or a JSON object."""
    if "urlencoded" in kind:
        return dict(parse_qsl(body, keep_blank_values=True))
    if "multipart/form-data" in kind and "filename=" not in body:
        return dict(re.findall(r'; name="([^"]*)"\r\n\r\n(.*?)\r\n--', body, re.DOTALL))
    with contextlib.suppress(ValueError, RecursionError):
        if "json" in kind and isinstance(found := json.loads(body), dict):
            return found
    return {}


def _of_body(body: str, kind: str, hints: Hints) -> Iterator[_Change]:
    fields, as_form = _fields(body, kind), "json" not in kind
    headers = {"content-type": "application/x-www-form-urlencoded"} if as_form else {}

    def sending(changed: dict[str, Any]) -> dict[str, Any]:
        return {"body": urlencode(changed) if as_form else json.dumps(changed), "headers": headers}

    def of_field(name: str) -> Iterator[_Change]:
        own = fields[name]
        odd = [*_others(own, hints), *([] if as_form else [None])]
        yield sending({k: v for k, v in fields.items() if k != name}), f"without `{name}`"
        for value in in_turn([hints.others_sent(name, own), odd]):
            yield sending(fields | {name: value}), f"with `{name}` as {value!r:.60}"

    return in_turn(map(of_field, list(fields)[:_MOST_NAMES]))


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
            {"arguments": {name: ["cell missing", position]}},
            f"with a missing value in `{column}`",
        )
    yield {"arguments": {name: ["no rows"]}}, "with no rows"
    yield {"arguments": {name: ["row repeated"]}}, "with a row repeated"


def _of_literal(name: str, text: str, hints: Hints) -> Iterator[_Change]:
    with contextlib.suppress(ValueError, SyntaxError):
        for other in _others(ast.literal_eval(text), hints):
            yield {"arguments": {name: ["literal", repr(other)]}}, ""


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
            f"x{value}",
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
