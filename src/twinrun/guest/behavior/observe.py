"""What a caller can see of a value: a table from expressions to the literals that they equal.

In an expression, VALUE stands for the value. Where there is no literal, `<Class Base ...>` names
the public classes of the object. So every difference between two tables is one assertion.
"""

from __future__ import annotations

import collections.abc
import enum
import functools
import io
import itertools
import types
from typing import Any, Callable

VALUE = "\0"
MOST_ITEMS = 30
MOST_PROBES = 80
_MOST_DEPTH = 3
_LONGEST_TEXT = 20_000
_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_SHOWN_BY_REPR = {"datetime", "decimal", "fractions", "uuid", "ipaddress", "pathlib", "re"}
_PLAIN_FORMS: list[tuple[Any, Any]] = [
    (str, str),
    ((bytes, bytearray), bytes),
    (int, int),
    (float, float),
    (collections.abc.Mapping, dict),
    (collections.abc.Set, set),
]
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, functools.partial)
_OPAQUE = (type, types.ModuleType, *_FUNCTIONS)


def literal(value: Any, depth: int = 0) -> str | None:
    """Return the source of a value that is made of built-in types only."""
    kind = type(value)
    if kind in _SCALARS:
        if kind is int and value.bit_length() > 4000:
            return None
        return repr(value) if kind not in (str, bytes) or len(value) <= _LONGEST_TEXT else None
    if kind not in (list, tuple, set, dict) or depth > 6 or len(value) > 200:
        return None
    if kind in (list, tuple) and _SCALARS.issuperset(map(type, value)):
        text = repr(value)
        return text if len(text) < _LONGEST_TEXT else None
    texts = []
    for item in itertools.chain.from_iterable(value.items()) if kind is dict else value:
        inner = literal(item, depth + 1)
        if inner is None:
            return None
        texts.append(inner)
    if kind is dict:
        return "{" + ", ".join(map("{}: {}".format, texts[::2], texts[1::2])) + "}"
    if kind is set:
        return "{" + ", ".join(sorted(texts)) + "}" if texts else "set()"
    joined = ", ".join(texts)
    return f"[{joined}]" if kind is list else f"({joined},)" if len(texts) == 1 else f"({joined})"


class Observer:
    def __init__(self, is_own: Callable[[type], bool], describe: Callable[[Exception], Any]):
        self._is_own = is_own
        self._describe = describe
        self._properties: dict[type, list[str]] = {}

    def __call__(self, value: Any) -> dict[str, Any]:
        table: dict[str, Any] = {}
        seen = {}
        # Breadth first, so that the plainest expression for a difference comes first.
        queue: collections.deque[Any] = collections.deque([(VALUE, lambda: value, 0)])
        while queue and len(table) < MOST_PROBES:
            probe, get, depth = queue.popleft()
            try:
                found = get()
                # Each call of a Python function costs a call of the tracer too.
                is_tiny = found is None or type(found) is bool
                table[probe] = text = repr(found) if is_tiny else literal(found)
                if text is None:
                    table[probe] = _classes(found)
                    if depth < _MOST_DEPTH and id(found) not in seen:
                        seen[id(found)] = found
                        for step, read, cost in self._steps(found, depth):
                            queue.append((step.replace(VALUE, probe), read, depth + cost))
            except Exception as error:
                table[probe] = self._describe(error)
        return table

    def _steps(self, value: Any, depth: int) -> list[tuple[str, Callable[[], Any], float]]:
        kind = type(value)
        if isinstance(value, (*_OPAQUE, BaseException)):
            return []
        if isinstance(value, enum.Enum):
            return [(f"{VALUE}.name", lambda: value.name, 1)]
        if kind.__module__.partition(".")[0] in _SHOWN_BY_REPR:
            return [(f"str({VALUE})", lambda: str(value), 1)]
        if isinstance(value, (io.StringIO, io.BytesIO)):
            return [(f"{VALUE}.getvalue()", value.getvalue, 1)]
        if isinstance(value, io.IOBase):
            return []
        if kind in (types.CoroutineType, types.AsyncGeneratorType):
            return [_awaited(value)]
        steps = _contents(value)
        if depth < 2 and self._is_own(kind):
            for name in self._attributes(value):
                steps.append((f"{VALUE}.{name}", functools.partial(getattr, value, name), 2))
            for show in (str, repr):
                method = getattr(kind, f"__{show.__name__}__")
                if depth < 1 and isinstance(method, types.FunctionType):
                    steps.append((f"{show.__name__}({VALUE})", functools.partial(show, value), 1))
        return steps

    def _attributes(self, value: Any) -> list[str]:
        kind = type(value)
        if kind not in self._properties:
            members: dict[str, Any] = {}
            for base in reversed(kind.__mro__):
                members.update(vars(base))
            self._properties[kind] = [
                name
                for name, member in members.items()
                if not (callable(member) or isinstance(member, (classmethod, staticmethod)))
                and name[0] != "_"
            ]
        names = {*self._properties[kind], *getattr(value, "__dict__", ())}
        return sorted([name for name in names if name.isidentifier() and name[0] != "_"])


def _classes(value: Any) -> str:
    """Return a value's public classes. All iterators look alike, and so do all functions."""
    if hasattr(type(value), "__next__"):
        return "<Iterator>"
    if isinstance(value, _OPAQUE):
        return "<>"
    names = [base.__name__ for base in type(value).__mro__[:-1]]
    return f"<{' '.join([name for name in names if name.isidentifier() and name[0] != '_'])}>"


def _contents(value: Any) -> list[tuple[str, Callable[[], Any], float]]:
    kind = type(value)
    if kind in (list, tuple):
        places: Any = range(min(len(value), 8))
    elif kind is dict:
        places = [key for key in itertools.islice(value, 12) if literal(key)]
    else:
        return _converted(value)
    items = [
        (f"{VALUE}[{place!r}]", functools.partial(value.__getitem__, place), 0.5)
        for place in places
    ]
    return [(f"len({VALUE})", value.__len__, 1), *items]


def _converted(value: Any) -> list[tuple[str, Callable[[], Any], float]]:
    if hasattr(type(value), "__array__") and hasattr(value, "shape"):
        return [
            (f"tuple({VALUE}.shape)", lambda: tuple(value.shape), 1),
            (f"str({VALUE}.__array__().dtype)", lambda: str(value.__array__().dtype), 1),
            (f"{VALUE}.__array__().tolist()", lambda: value.__array__().tolist(), 0),
        ]
    for kinds, plain in _PLAIN_FORMS:
        if isinstance(value, kinds) and type(value) is not plain:
            return [(f"{plain.__name__}({VALUE})", functools.partial(plain, value), 0.5)]
    if isinstance(value, (set, str, bytes)):
        return [(f"len({VALUE})", value.__len__, 1)]
    if isinstance(value, collections.abc.Iterable):
        probe = f"list(itertools.islice({VALUE}, {MOST_ITEMS}))"
        return [(probe, lambda: list(itertools.islice(value, MOST_ITEMS)), 0.25)]
    return []


async def collect(items: Any) -> list[Any]:
    return [item async for item in items]


def _awaited(value: Any) -> tuple[str, Callable[[], Any], float]:
    import asyncio

    if isinstance(value, types.CoroutineType):
        return f"asyncio.run({VALUE})", lambda: asyncio.run(value), 0
    return f"asyncio.run(collect({VALUE}))", lambda: asyncio.run(collect(value)), 0
