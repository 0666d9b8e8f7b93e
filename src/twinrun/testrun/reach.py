"""Which tests an edit to some functions can reach: by a call, or through state that is kept."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from twinrun.testrun.knowledge import ON_IMPORT, Knowledge
from twinrun.testrun.memory import ANY_CALLEE
from twinrun.testrun.outline import Function, Outline

# A file, and a function's name within it.
Place = tuple[str, str]


def tests_reaching(
    edited: Iterable[Place], knowledge: Knowledge, now: Mapping[str, Outline]
) -> int:
    """Traces say which tests ran a function, and names say which functions may have called it.

    So an edit's effect is followed up from callee to caller within the tests that ran both. At a
    function that keeps state, it spreads to every test that may be handed that state.
    """
    pending = [(place, _runners(knowledge, place)) for place in edited]
    if not any(bits for _, bits in pending):
        return 0
    graph = _Graph(knowledge, now)
    seen: dict[Place, int] = defaultdict(int)
    reached = 0
    while pending and not reached & ON_IMPORT:
        place, bits = pending.pop()
        if not (bits := bits & ~seen[place]):
            continue
        if not seen[place] and (memories := graph.memories(place)):
            pending += [
                (each, graph.runners(each)) for each in (place, *graph.mentioning(memories))
            ]
            reached |= ON_IMPORT * graph.is_handed_around(place, memories)
        seen[place] |= bits
        reached |= bits
        callers = graph.mentioning([_called_as(place[1]), ANY_CALLEE])
        # That a caller also runs on import means nothing, since the callee then did not.
        pending += [(each, bits & graph.runners(each)) for each in callers]
    return reached


class _Graph:
    def __init__(self, knowledge: Knowledge, now: Mapping[str, Outline]) -> None:
        self._knowledge = knowledge
        self._now = now
        self._runners: dict[Place, int] = {}
        self._mentions: dict[str, list[Place]] = defaultdict(list)
        for path, calls in knowledge.calls.items():
            for name, function in knowledge.outlines[path].functions.items():
                words = function.mentions.split() if name in calls else []
                for word in words + [ANY_CALLEE] * (ANY_CALLEE in function.memories):
                    self._mentions[word].append((path, name))

    def runners(self, place: Place) -> int:
        if place not in self._runners:
            self._runners[place] = _runners(self._knowledge, place)
        return self._runners[place]

    def mentioning(self, words: Iterable[str]) -> list[Place]:
        return [place for word in words for place in self._mentions.get(word, ())]

    def memories(self, place: Place) -> set[str]:
        path, name = place
        versions = (self._knowledge.outlines.get(path), self._now.get(path))
        functions: list[Function | None] = [each.functions.get(name) for each in versions if each]
        return {memory for each in functions if each for memory in each.memories}

    def is_handed_around(self, place: Place, memories: set[str]) -> bool:
        """A cached function under another name, or in a table, has callers that never name it."""
        name = place[1].rpartition(".")[2]
        outlines = self._knowledge.outlines.values()
        return name in memories and any(f" {name} " in each.mentions for each in outlines)


def _runners(knowledge: Knowledge, place: Place) -> int:
    return int(knowledge.calls.get(place[0], {}).get(place[1], "0"), 16)


def _called_as(name: str) -> str:
    """Code that uses a special method names the class, if anything."""
    *classes, own = name.split(".")
    return classes[-1] if classes and own.startswith("__") and own.endswith("__") else own
