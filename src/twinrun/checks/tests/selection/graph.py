"""The functions that the tests ran, linked by the names that they use."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from twinrun.checks.tests.selection.outline import Binding, Function, Outline
from twinrun.checks.tests.selection.state import CACHING, CONSTRUCTORS, KeptState
from twinrun.checks.tests.selection.traces import ALL_TESTS, ON_IMPORT, Place, TraceIndex


class Graph:
    def __init__(self, index: TraceIndex, now: Mapping[str, Outline]) -> None:
        """`now` has the new outlines of the edited files."""
        self.index = index
        self._now = now
        self._runners: dict[Place, int] = {}
        # Each by a name: the functions that use it, the statements outside functions that use it,
        # and the state that functions of that name leave.
        self._users: dict[str, list[Place]] = defaultdict(list)
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        self._kept: dict[str, list[tuple[Place, KeptState]]] = defaultdict(list)
        for path, outline in index.outlines.items():
            for binding in outline.bindings:
                for word in binding.uses:
                    self._bindings[word].append(binding)
            for name in index.calls.get(path, {}).keys() & outline.functions.keys():
                self._add((path, name), outline.functions[name])

    def runners(self, place: Place) -> int:
        if place not in self._runners:
            self._runners[place] = self.index.runners(place)
        return self._runners[place]

    def mentioning(self, name: str | None) -> Sequence[Place]:
        return self._users.get(name or "", ())

    def is_used_on_import(self, name: str) -> bool:
        return name in self._bindings

    def names_of(self, place: Place) -> set[str]:
        """Its own, and those of the aliases and tables that hold it."""
        name = called_as(place)
        return {name, *(alias for each in self._bindings.get(name, ()) for alias in each.names)}

    def cached_as(self, place: Place) -> Iterator[str]:
        """The names under which a cache has been put around a function."""
        name = called_as(place)
        if any(self._caches.intersection(each.decorators) for each in self._versions(place)):
            yield name
        for binding in self._bindings.get(name, ()):
            if any(call in self._caches or CACHING.search(call) for call in binding.calls):
                yield from binding.names

    def states(self, place: Place) -> set[KeptState]:
        """A closure that is made within a test ends with it."""
        found = (state for each in self._versions(place) for state in each.states)
        return {state for state in found if state.name or self.index.heirs(place)}

    def keepers_called_by(self, place: Place) -> Iterator[tuple[Place, KeptState]]:
        """The state that a function's values may go into, as arguments."""
        for function in self._versions(place):
            for word in self._kept.keys() & function.mentions.split():
                yield from (each for each in self._kept[word] if each[1].keeps_argument)

    def sharing_an_instance(self, method: Place, bits: int) -> int:
        """The tests that may call a method on the same object as one of these tests does."""
        path, owner = method[0], method[1].rpartition(".")[0]
        if owner.rpartition(".")[2] in self._stored_names:
            return ALL_TESTS
        makers = heirs = 0
        for constructor in ((path, f"{owner}.{name}") for name in CONSTRUCTORS):
            makers |= self.runners(constructor)
            heirs |= self.index.heirs(constructor)
        if heirs & ON_IMPORT:
            return ALL_TESTS
        # A test that made no such object has it from another, by some way that is not known.
        return ~makers | (heirs if heirs & bits else 0)

    @cached_property
    def _caches(self) -> set[str]:
        """The project's own caching decorators, and what is built on them."""
        pending = {n for n, kept in self._kept.items() if any(m.keeps_result for _, m in kept)}
        found: set[str] = set()
        while pending:
            found.add(name := pending.pop())
            pending |= {called_as(p) for p in self.mentioning(name) if self.index.heirs(p)}
            pending |= {alias for each in self._bindings.get(name, ()) for alias in each.names}
            pending -= found
        return found

    @cached_property
    def _stored_names(self) -> set[str]:
        """All that may go into state which outlasts any object, such as a singleton's class."""
        names: set[str] = set()
        for place, state in (each for kept in self._kept.values() for each in kept):
            if state.sources is not None:
                names |= state.sources
            elif not state.is_of_instance:
                names |= {*self._versions(place)[0].mentions.split(), *place[1].split(".")}
        return names

    def _add(self, place: Place, function: Function) -> None:
        for word in function.mentions.split():
            self._users[word].append(place)
        if function.states:
            self._kept[called_as(place)] += ((place, each) for each in self.states(place))

    def _versions(self, place: Place) -> list[Function]:
        """As it was traced, and as it is now."""
        path, name = place
        outlines = (self.index.outlines.get(path), self._now.get(path))
        return [each.functions[name] for each in outlines if each and name in each.functions]


def called_as(place: Place) -> str:
    """Code that uses a special method names the class, if anything."""
    *classes, own = place[1].split(".")
    return classes[-1] if classes and own.startswith("__") and own.endswith("__") else own
