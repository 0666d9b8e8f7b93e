"""Note under which callers each function ran and each file was read."""

from __future__ import annotations

from types import CodeType
from typing import Callable, Iterable, Mapping

from .calls import Pair, is_wrapper


class Callers:
    """Functions go by the numbers that `number_of` gives them."""

    def __init__(self, number_of: Callable[[CodeType], int]) -> None:
        self._number_of = number_of
        self._spans_seen: dict[tuple[int, int], int] = {}
        # The keys of the pairs of which another span can show nothing more.
        self.settled: set[tuple[int, int]] = set()
        self._may_keep: set[tuple[int, int]] = set()
        self._have_run: set[int] = set()
        self._as_attribute: set[int] = set()
        self._readers: dict[str, set[int]] = {}

    def add_calls(self, pairs: Mapping[tuple[int, int], Pair], called: set[int]) -> None:
        """Add the calls of one span."""
        seen = set()
        for key, (callee, caller) in pairs.items():
            pair = self._number_of(callee), self._number_of(caller)
            if pair not in seen:
                seen.add(pair)
                self._spans_seen[pair] = self._spans_seen.get(pair, 0) + 1
                if self._spans_seen[pair] > 1:
                    self.settled.add(key)
                # A cache is filled in its first use, and one wrapper serves many caches.
                if pair[1] not in self._have_run or is_wrapper(caller):
                    self._may_keep.add(pair)
                if caller.co_name == "__get__":
                    self._as_attribute.add(pair[0])
        self._have_run |= called

    def add_read(self, path: str, readers: Iterable[CodeType]) -> None:
        self._readers.setdefault(path, set()).update(map(self._number_of, readers))

    def fields(self, names: dict[str, set[str]]) -> dict[str, object]:
        """Return the fields of the `traced` event. `names` has the names of each path."""
        return {
            "callers": [
                (*pair, spans == 1 or pair in self._may_keep)
                for pair, spans in self._spans_seen.items()
            ],
            "attributes": list(self._as_attribute),
            "readers": {
                name: list(readers)
                for path, readers in self._readers.items()
                for name in names.get(path, ())
            },
        }
