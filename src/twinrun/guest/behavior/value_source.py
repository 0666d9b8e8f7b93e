"""Source for the values that tests pass in. An object is rebuilt by the calls that made it."""

from __future__ import annotations

import ast
import builtins
import collections
import datetime
import enum
import io
import keyword
import math
import re
from typing import Any

from .observe import literal
from .project import ProjectModules

_LONGEST_VALUE = 4000
_MOST_HISTORY = 8
_BUILT_FROM_TEXT = {"decimal", "fractions", "uuid", "ipaddress", "pathlib"}


class NoSourceError(Exception):
    """No public call is known that makes this value."""


class RecordedCall:
    """One recorded statement, with the calls that must come before it."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.text = ""
        self.variable = f"value{number}"
        self.needs: list[RecordedCall] = []
        self.imports: set[str] = set()
        # The calls on the object that this one made.
        self.history: list[RecordedCall] = []

    def remember(self, later: RecordedCall) -> None:
        if len(self.history) < _MOST_HISTORY:
            self.history.append(later)

    def program(self) -> list[str] | None:
        calls, waiting = {self.number: self}, list(self.needs)
        while waiting and len(calls) <= 24:
            call = waiting.pop()
            if calls.setdefault(call.number, call) is call:
                waiting += [need for need in call.needs if need.number not in calls]
        if waiting:
            return None
        ordered = [calls[number] for number in sorted(calls)]
        text = "\n".join(call.text for call in ordered)
        used = set(re.findall(r"\bvalue\d+\b", text))
        names = {call.variable: call.name() for call in ordered if call.variable in used}
        taken = {*dir(builtins), *keyword.kwlist}
        taken.update(module.partition(".")[0] for call in ordered for module in call.imports)
        for variable, name in names.items():
            options = (name + (f"_{number}" if number > 1 else "") for number in range(1, 99))
            names[variable] = next(option for option in options if option not in taken)
            taken.add(names[variable])
        lines = [f"{c.variable} = {c.text}" if c.variable in used else c.text for c in ordered]
        return [
            *sorted({f"import {module}" for call in ordered for module in call.imports}),
            *(re.sub(r"\bvalue\d+\b", lambda m: names.get(m[0], m[0]), line) for line in lines),
        ]

    def name(self) -> str:
        words: list[str] = re.findall(r"[A-Za-z_]+", self.text.partition("(")[0])
        return words[-1].lower() if words else "value"


class SourceWriter:
    def __init__(self, project: ProjectModules) -> None:
        self._project = project
        # Each object is kept alive, so that its id stays its own.
        self._made: dict[int, tuple[Any, RecordedCall]] = {}
        # The classes whose `repr` once failed, or took so long that its test was given up.
        self._without_repr: set[type] = set()

    def note(self, value: Any, call: RecordedCall) -> None:
        if len(self._made) > 20_000:
            self._made.clear()
        if self._project.owns(type(value)) or callable(value):
            self._made.setdefault(id(value), (value, call))

    def maker(self, value: Any) -> RecordedCall | None:
        return self._made.get(id(value), (None, None))[1]

    def source_of(self, value: Any, call: RecordedCall, depth: int = 0) -> str:
        """Return source for a value, and add what it needs to `call`, or raise NoSourceError."""
        text = literal(value)
        if type(value) is float and not math.isfinite(value):
            return f"float('{value}')"
        if text is None and depth < 4:
            text = self._reference(value, call) or self._construct(value, call, depth + 1)
        if text is None or len(text) > _LONGEST_VALUE:
            raise NoSourceError
        return text

    def named(self, thing: Any, call: RecordedCall) -> str:
        found = self._project.name_of(thing)
        if found is None or (re.search(r"test|mock", found[0]) and not self._project.owns(thing)):
            raise NoSourceError
        if found[0] == "builtins":
            return found[1]
        call.imports.add(found[0])
        return ".".join(found)

    def _reference(self, value: Any, call: RecordedCall) -> str | None:
        if isinstance(value, enum.Enum):
            return f"{self.named(type(value), call)}.{value.name}"
        if self._project.name_of(value):
            return self.named(value, call)
        maker = self.maker(value)
        if maker:
            call.needs += [maker, *maker.history]
        return maker.variable if maker else None

    def _construct(self, value: Any, call: RecordedCall, depth: int) -> str | None:
        def listed(items: Any) -> str:
            if len(items) > 60:
                raise NoSourceError
            return ", ".join(self.source_of(item, call, depth) for item in items)

        kind = type(value)
        if kind is dict:
            entries = (f"{listed([key])}: {listed([item])}" for key, item in value.items())
            return "{" + ", ".join(entries) + "}"
        if kind in (list, tuple):
            return f"[{listed(value)}]" if kind is list else f"({listed(value)},)"
        if kind.__name__ in ("list_iterator", "tuple_iterator", "range_iterator"):
            return f"iter({listed(value.__reduce__()[1])})"
        if kind is datetime.datetime:
            zone = f", tzinfo={listed([value.tzinfo])})" if value.tzinfo else ")"
            call.imports.add("datetime")
            return repr(value.replace(tzinfo=None))[:-1] + zone
        if kind.__module__ == "datetime":
            call.imports.add("datetime")
            return repr(value)
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            call.imports.add("numpy")
            return f"numpy.array({listed([value.tolist(), str(value.dtype)])})"
        arguments = _arguments(value)
        if arguments is not None:
            return f"{self.named(kind, call)}({listed(arguments)})"
        return self._from_repr(value, call)

    def _from_repr(self, value: Any, call: RecordedCall) -> str | None:
        """Return a value's `repr`, if that is a call of its class with literals."""
        owner = self.named(type(value), call)
        if type(value) in self._without_repr:
            return None
        try:
            name, bracket, rest = repr(value).partition("(")
        except Exception:
            self._without_repr.add(type(value))
            raise
        if name.rpartition(".")[2] != type(value).__name__ or len(rest) > _LONGEST_VALUE:
            return None
        node: Any = ast.parse(f"f({rest}", mode="eval").body
        for argument in [*node.args, *(named.value for named in node.keywords)]:
            ast.literal_eval(argument)
        return owner + bracket + rest


def _arguments(value: Any) -> list[Any] | None:
    kind = type(value)
    if kind in (set, frozenset, collections.deque):
        return [list(value)]
    if kind in (collections.OrderedDict, collections.Counter):
        return [dict(value)]
    if kind in (io.StringIO, io.BytesIO):
        return [value.getvalue()]
    if kind.__module__.partition(".")[0] in _BUILT_FROM_TEXT:
        return [str(value)]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(value)
    return None
