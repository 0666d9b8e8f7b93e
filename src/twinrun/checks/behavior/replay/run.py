"""One replay of a change: the tests as they are, then varied, then whatever differed once more."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from msgspec.structs import replace

from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.outline import parameter_names
from twinrun.checks.behavior.replay.aims import Aims
from twinrun.checks.behavior.replay.differences import EventChange, changed_fields
from twinrun.checks.behavior.replay.player import Played, Players
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.behavior.replay.variations import Hints, values_sent, variations
from twinrun.checks.behavior.reverts import Revert
from twinrun.checks.behavior.targets import Spot
from twinrun.model.check import ExecutedOn
from twinrun.system.turns import in_turn

_log = logging.getLogger(__name__)

# A scenario, and one of its events on base and on head.
Pair = tuple[Scenario, Event, Event]

_SECONDS_TO_REPLAY = 30
# The most variations and seconds of each round. A later one runs only for a line not yet reached.
_ROUNDS = ((200, 16), (100, 8), (100, 8))
_MOST_PARENTS = 8
_MOST_CONFIRMED = 60


@dataclass
class Replay:
    players: Players
    aims: Aims
    # How many times the usual budget it may spend.
    effort: int = 1
    # Every event that both sides got to, in a test that passes on both.
    pairs: list[Pair] = field(default_factory=list)
    tests: int = 0
    variations: int = 0

    def play_tests(self, tests: Sequence[str]) -> None:
        """Play some tests as they are or, with none given, as many of all as there is time for."""
        scenarios = [Scenario(test) for test in tests]
        base, head = self.players.play(scenarios, _SECONDS_TO_REPLAY * self.effort)
        # A test that fails is the business of the tests' own check, or of `old-tests`.
        passing = {s: t for s, t in base.items() if t.passed and s in head and head[s].passed}
        self.tests = len(passing)
        for scenario in base:
            _log.debug("replayed the test %s", scenario.test)
        self.pairs = list(_pairs(passing, head))
        _log.info("replayed %d tests, of which %d pass on both sides", len(base), self.tests)

    @property
    def is_all_handlers(self) -> bool:
        """Whether all of the change is in code that answers requests, and tests send it some."""
        events = (each[1:] for each in self.pairs if each[1].is_request)
        return self.aims.is_all_handlers and any(self._nearness(*each) for each in events)

    def vary(self, searched: Container[Unit]) -> None:
        """Vary the events near the change, and then the variations that took a new path.

        The search has varied the arguments of plain calls.
        """
        hints, fresh = self._hints(), list(self.pairs)
        routes: set[object] = set()
        for most, seconds in _ROUNDS:
            parents = []
            for scenario, base, head in sorted(fresh, key=lambda each: -self._nearness(*each[1:])):
                route = base.key.rpartition(" #")[0], base.status, base.marks
                if route not in routes and self._nearness(base, head):
                    routes.add(route)
                    spots = self._spots(base, head)
                    is_searched = spots and spots[0].target.unit in searched
                    has_inputs = _needs_its_test(base) or not is_searched
                    parents.append((scenario, base if has_inputs else replace(base, inputs={})))
            proposals = (
                variations(*each, hints) for each in parents[: _MOST_PARENTS * self.effort]
            )
            if not (chosen := list(islice(in_turn(proposals), most * self.effort))):
                break
            old, new = self.players.play(chosen, seconds * self.effort)
            self.variations += len(old.keys() & new.keys())
            fresh = list(_pairs(old, new))
            was_covered = self._is_covered
            self.pairs += fresh
            _log.info("tried %d of %d variations", len(old.keys() & new.keys()), len(chosen))
            if was_covered or (self._is_covered and any(self._differs(*each) for each in fresh)):
                break

    def vary_as_before(self, scenarios: Sequence[Scenario]) -> None:
        if scenarios:
            old, new = self.players.play(scenarios, _SECONDS_TO_REPLAY * self.effort)
            self.variations += len(old.keys() & new.keys())
            self.pairs += _pairs(old, new)

    def telling_variations(self) -> list[Scenario]:
        """Return the variations that differed, or were the first to compare some lines."""
        firsts = {(base.marks, head.marks, base.crashed): s for s, base, head in self.pairs[::-1]}
        differing = (each[0] for each in self.pairs if self._differs(*each))
        return [each for each in dict.fromkeys([*differing, *firsts.values()]) if each.is_varied]

    def differences(self) -> list[tuple[EventChange, list[Spot]]]:
        """Return what differs in two rounds alike, each with the edits that may be its cause."""
        suspects = [each for each in self.pairs if self._differs(*each)]
        by_event = defaultdict(list)
        for pair in suspects:
            by_event[pair[1].key, pair[1].status, pair[2].status].append(pair[0])
        scenarios = list(dict.fromkeys(in_turn(by_event.values())))[:_MOST_CONFIRMED]
        if not scenarios:
            return []
        again = _pairs(*self.players.play(scenarios, _SECONDS_TO_REPLAY, seed=1))
        second = {(scenario, base.key): (base, head) for scenario, base, head in again}
        found = []
        for scenario, base, head in suspects:
            if (other := second.get((scenario, base.key))) and (
                fields := changed_fields([base, other[0]], [head, other[1]])
            ):
                found.append((EventChange(scenario, base, head, fields), self._spots(base, head)))
        _log.info("%d events differ, and %d do apart from noise", len(suspects), len(found))
        return found

    def removed_by(self, changes: Sequence[EventChange], revert: Revert) -> Iterator[int]:
        """Yield the positions of the changes that go when something is taken back."""
        head = self.players.head
        if head.session.executed_on is not ExecutedOn.SANDBOX:
            return
        head.session.write({revert.path: revert.text.encode()})
        played = head.play(list({each.scenario: 0 for each in changes}), _SECONDS_TO_REPLAY)
        head.session.write({revert.path: head.suite.side.source.read(revert.path) or b""})
        for position, each in enumerate(changes):
            if each.scenario in played and (now := played[each.scenario].event(each.base.key)):
                left = {field.name for field in changed_fields([each.base], [now])}
                if not now.crashed > each.base.crashed and each.fields[0].name not in left:
                    yield position

    def compared(self) -> set[Spot]:
        """Return the changed lines that ran, in an event that did not crash on both sides."""
        return {
            spot
            for _, base, head in self.pairs
            if not (base.crashed and head.crashed)
            for spot in chain(
                self.aims.lines_run(base.marks, -1), self.aims.lines_run(head.marks, 1)
            )
        }

    @property
    def _is_covered(self) -> bool:
        edits = (each for each in self.aims.targets.all if each.unit.kind is UnitKind.FUNCTION)
        return {spot.target for spot in self.compared()} >= {
            each for each in edits if each.unit.old and each.unit.new
        }

    def _differs(self, scenario: Scenario, base: Event, head: Event) -> bool:
        is_junk = scenario.is_varied and base.crashed
        return not is_junk and bool(self._spots(base, head) and changed_fields([base], [head]))

    def _nearness(self, base: Event, head: Event) -> float:
        """Rate an event by how near it comes to a changed line. One that is not near gets 0."""
        if (distance := self.aims.distance(head)) is not None:
            return 1 + 1 / (1 + distance)
        # A request may be refused before it gets to its handler.
        is_refused = 400 <= (base.status or 0) < 500 and self.aims.may_be_routed(base)
        return 1.5 if is_refused else 1 if self._spots(base, head) else 0

    def _spots(self, base: Event, head: Event) -> list[Spot]:
        return self.aims.spots(base, head) or self.aims.unplaced()

    def _hints(self) -> Hints:
        targets = self.aims.targets.all
        edited = [each for target in targets for each in target.edit.literals]
        around = [each for target in targets for each in target.literals]
        parts = filter(None, (target.unit.new for target in targets))
        # What a request that succeeded sent is likeliest to let another one through.
        events = sorted(
            (each[1] for each in self.pairs), key=lambda each: (each.status or 0) >= 400
        )
        return Hints(
            [*edited, *around],
            [name for part in parts for name in parameter_names(part)],
            values_sent(events),
        )


def _pairs(base: Played, head: Played) -> Iterator[Pair]:
    for scenario, transcript in base.items():
        for event in transcript.events if scenario in head else ():
            if other := head[scenario].event(event.key):
                yield scenario, event, other


def _needs_its_test(event: Event) -> bool:
    """Tell whether an event has inputs or effects that a standalone program could not have."""
    has_effects = any(not name.startswith(("result", "argument ")) for name in event.fields)
    return (
        has_effects or bool(event.queries) or any(k != "literal" for k, _ in event.inputs.values())
    )
