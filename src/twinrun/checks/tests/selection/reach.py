"""Which tests an edit to some functions can reach: by a call, or through state that is kept.

Traces say which tests ran a function, and names say which functions may have called it. So an
edit's effect is followed up from callee to caller, within the tests that ran both. Where it can
flow into state that outlives a call, it spreads to every test that may be handed that state.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from twinrun.checks.tests.selection.graph import Graph, called_as
from twinrun.checks.tests.selection.outline import Outline
from twinrun.checks.tests.selection.state import KeptState
from twinrun.checks.tests.selection.traces import ALL_TESTS, ON_IMPORT, Place, TraceIndex


def tests_reaching(edited: Iterable[Place], index: TraceIndex, now: Mapping[str, Outline]) -> int:
    """`now` has the new outlines of the edited files."""
    runners = {place: index.runners(place) for place in edited}
    if not any(runners.values()):
        return 0
    if any(bits & ON_IMPORT for bits in runners.values()):
        return ON_IMPORT
    effect = _Effect(Graph(index, now))
    for place, bits in runners.items():
        effect.enter(place, bits, through=None)
    return effect.follow()


class _Effect:
    """An edit's effect, as far as it has been followed."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._reached = 0
        self._seen: dict[Place, int] = defaultdict(int)
        self._shared: dict[tuple[Place, str | None], int] = defaultdict(int)
        self._pending: list[tuple[Place, int, str | None]] = []

    def enter(self, place: Place, bits: int, through: str | None) -> None:
        """In these tests, a function may act otherwise: by itself, or through a name it uses."""
        if bits:
            self._pending.append((place, bits, through))

    def follow(self) -> int:
        while self._pending and not self._reached & ON_IMPORT:
            place, bits, through = self._pending.pop()
            for state in self._graph.states(place):
                if through is None or state.sources is None or through in state.sources:
                    self._share(place, state, bits)
            if bits := bits & ~self._seen[place]:
                self._seen[place] |= bits
                self._reached |= bits
                self._pass_on(place, bits)
        return self._reached

    def _pass_on(self, place: Place, bits: int) -> None:
        graph = self._graph
        for name in graph.names_of(place):
            for caller in graph.mentioning(name):
                self.enter(caller, bits & graph.runners(caller), through=name)
        for name in graph.cached_as(place):
            self._share(place, KeptState(name), bits)
        for keeper, state in graph.keepers_called_by(place):
            if common := bits & graph.runners(keeper):
                self._share(keeper, state, common)

    def _share(self, keeper: Place, state: KeptState, bits: int) -> None:
        """These tests may leave other state, for those that come to it by its keeper or name."""
        graph, name = self._graph, state.name
        handed = graph.sharing_an_instance(keeper, bits) if state.is_of_instance else ALL_TESTS
        if not (handed := handed & ~self._shared[keeper, name]):
            return
        self._shared[keeper, name] |= handed
        # A cached function in a table has callers that never name it.
        if name == called_as(keeper) and graph.is_used_on_import(name) and not state.is_of_instance:
            self._reached |= ON_IMPORT
        is_left_by_tests = not bits & graph.index.heirs(keeper)
        for place in (keeper, *graph.mentioning(name)):
            readers = graph.runners(place) & handed
            # What ran before the first test cannot have seen state that a test left.
            if is_left_by_tests and place not in graph.index.on_late_import:
                readers &= ~ON_IMPORT
            self.enter(place, readers, through=name)
