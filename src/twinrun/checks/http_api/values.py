"""How two schemas differ, and which of the differences break a client."""

import json
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from twinrun.checks.http_api.schema import ANY, LOWER_LIMITS, UPPER_LIMITS, Form, Node, forms_of

ABSENT = "absent"
_DEEPEST = 40
# Formats that servers enforce. The others, such as "int64" or "password", are hints.
_ENFORCED_FORMATS = ("date", "date-time", "time", "duration", "email", "uri", "uuid")


class Direction(Enum):
    PARAMETER = auto()
    REQUEST = auto()
    RESPONSE = auto()


class Mismatch(NamedTuple):
    rule: str
    subject: str
    old: str
    new: str
    breaks: bool


def need(required: bool) -> str:
    return "required" if required else "optional"


class SchemaComparison:
    """A comparison of schemas. A subject is the path to a field, such as ".items[].price"."""

    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._sent = direction is not Direction.RESPONSE
        self._seen: set[tuple[int, int]] = set()

    def compare(self, old: Node, new: Node, at: str = "") -> Iterator[Mismatch]:
        before, after = self._forms(old), self._forms(new)
        old_types, new_types = {f.type for f in before}, {f.type for f in after}
        if ANY in new_types or (ANY in old_types and not self._sent):
            return
        lost, gained = self._unmet(old_types, new_types), self._unmet(new_types, old_types)
        breaks = bool(lost if self._sent else gained)
        if breaks or (lost | gained) - {"null", ANY}:
            rule = "narrowed-type" if self._sent else "changed-type"
            yield Mismatch(rule, at, _either(old_types), _either(new_types), breaks)
        for kind in sorted(old_types & new_types):
            olds, news = ([f for f in forms if f.type == kind] for forms in (before, after))
            yield from self._choices(olds, news, at)
            # Each form that a value can come in, against the most alike of those that must take it.
            if self._sent:
                pairs = [(form, _most_alike(form, news)) for form in olds]
            else:
                pairs = [(_most_alike(form, olds), form) for form in news]
            for first, second in pairs:
                yield from self._limits(first, second, at)
                yield from self._inside(first, second, at)

    def _forms(self, schema: Node) -> list[Form]:
        forms = forms_of(schema)
        if self._direction is Direction.PARAMETER:  # A URL cannot say null.
            return [form for form in forms if form.type != "null"] or [Form()]
        return forms

    def _unmet(self, types: set[str], by: set[str]) -> set[str]:
        met = by | ({"integer"} if "number" in by else set())
        if self._direction is Direction.PARAMETER:  # All is text, and one value is a list of one.
            met |= {"integer", "number", "boolean", ANY} if "string" in by else set()
            met |= {"integer", "number", "boolean", "string"} if "array" in by else set()
        return set() if ANY in by else types - met

    def _choices(self, olds: list[Form], news: list[Form], at: str) -> Iterator[Mismatch]:
        old, new = _all_choices(olds), _all_choices(news)
        narrowed = new is not None and (old is None or not old <= new)
        if (self._sent and narrowed) or (old and new and old != new):
            # Clients are expected to meet new values in a response.
            yield Mismatch("narrowed-type", at, _listed(old), _listed(new), self._sent and narrowed)

    def _limits(self, old: Form, new: Form, at: str) -> Iterator[Mismatch]:
        if not self._sent:
            return
        for name in (*LOWER_LIMITS, *UPPER_LIMITS):
            if _tightness(new, name) > _tightness(old, name):
                yield Mismatch("narrowed-type", at, _limit(old, name), _limit(new, name), True)
        if new.pattern and new.pattern != old.pattern:
            before = f"matched to {old.pattern}" if old.pattern else "any text"
            yield Mismatch("narrowed-type", at, before, f"matched to {new.pattern}", True)
        if new.format in _ENFORCED_FORMATS and new.format != old.format:
            yield Mismatch("narrowed-type", at, str(old.format or "any text"), new.format, True)

    def _inside(self, old: Form, new: Form, at: str) -> Iterator[Mismatch]:
        # A model that recurs is compared where it is first met.
        pair = (_identity(old), _identity(new))
        if pair in self._seen or at.count(".") + at.count("[") > _DEEPEST:
            return
        self._seen.add(pair)
        if old.content and new.content:
            yield from self.compare(old.content, new.content, f"{at}[]")
        # A removed field is told by its name below.
        if self._sent and new.closed and not old.closed and old.fields.keys() <= new.fields.keys():
            yield Mismatch("narrowed-type", at, "open to unknown fields", "closed to them", True)
        if not new.fields or not (old.fields or self._sent):
            return
        before, after = self._fields(old), self._fields(new)
        for name in before | after:
            subject = f"{at}.{name}"
            was, now = name in old.required, name in new.required
            if name not in after:
                breaks = not self._sent or new.closed
                yield Mismatch("removed-field", subject, "present", ABSENT, breaks)
            elif name not in before:
                state = need(now) if self._sent else "present"
                yield Mismatch("required-field", subject, ABSENT, state, self._sent and now)
            else:
                # In a response, "optional" only says that a model gives the field a default.
                if self._sent and was != now:
                    yield Mismatch("required-field", subject, need(was), need(now), now)
                yield from self.compare(before[name], after[name], subject)

    def _fields(self, form: Form) -> dict[str, Node]:
        hidden = "readOnly" if self._sent else "writeOnly"
        return {
            name: schema
            for name, schema in form.fields.items()
            if not (schema.get(hidden) or schema.resolved().get(hidden))
        }


def _identity(form: Form) -> int:
    content = form.content and id(form.content.value)
    return hash((content, *(id(schema.value) for schema in form.fields.values())))


def _most_alike(form: Form, others: list[Form]) -> Form:
    def likeness(other: Form) -> tuple[int, int, int]:
        shared = form.fields.keys() & other.fields.keys()
        # Equal fields settle it where a constant tells the forms apart.
        equal = sum(form.fields[name].value == other.fields[name].value for name in shared)
        same = form.limits == other.limits and form.pattern == other.pattern
        same = same and form.format == other.format
        return -len(form.fields.keys() ^ other.fields.keys()), equal, same

    return max(others, key=likeness)


def _all_choices(forms: list[Form]) -> frozenset[str] | None:
    if any(form.choices is None for form in forms):
        return None
    return frozenset(choice for form in forms for choice in form.choices or ())


def _listed(choices: frozenset[str] | None) -> str:
    if choices is None:
        return "any value"
    shown = [json.dumps(json.loads(choice), ensure_ascii=False) for choice in sorted(choices)]
    return f"one of {', '.join(shown[:12])}{', …' if len(shown) > 12 else ''}"


def _either(types: set[str]) -> str:
    return " or ".join(sorted(types, key=lambda name: (name == "null", name)))


def _tightness(form: Form, name: str) -> tuple[float, bool]:
    if name not in form.limits:
        return (0 if name in ("minLength", "minItems") else float("-inf")), False
    bound, excluded = form.limits[name]
    bound = bound if name in LOWER_LIMITS else -bound
    return (bound + 1, False) if excluded and form.type == "integer" else (bound, excluded)


def _limit(form: Form, name: str) -> str:
    if name not in form.limits:
        return "unlimited"
    bound, excluded = form.limits[name]
    if name in LOWER_LIMITS:
        words = "above" if excluded else "at least"
    else:
        words = "below" if excluded else "at most"
    unit = {"Length": " characters", "Items": " items"}.get(name[3:], "")
    return f"{words} {bound:.15g}{unit}"
