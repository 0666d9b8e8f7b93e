"""One replay of a change: the tests as they are, then varied, then whatever differed once more."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.outline import parameter_names
from twinrun.checks.behavior.replay.aims import Aims
from twinrun.checks.behavior.replay.differences import EventChange, changed_fields
from twinrun.checks.behavior.replay.player import Played, Players
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.behavior.replay.variations import Hints, variations
from twinrun.checks.behavior.targets import Spot

_log = logging.getLogger(__name__)

# A scenario, and one of its events on base and on head.
Pair = tuple[Scenario, Event, Event]

_SECONDS_TO_REPLAY = 30
_SECONDS_TO_VARY = 20
_MOST_VARIATIONS = 240
_MOST_FOR_AN_EVENT = 60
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
        for test in tests:
            _log.debug("replaying %s", test)
        base, head = self.players.play(scenarios, _SECONDS_TO_REPLAY * self.effort)
        # A test that fails is the business of the tests' own check, or of `old-tests`.
        passing = {s: t for s, t in base.items() if t.passed and s in head and head[s].passed}
        self.tests = len(passing)
        self.pairs = list(_pairs(passing, head))
        _log.info("replayed %d tests, of which %d pass on both sides", len(base), self.tests)

    def vary(self, searched: Container[Unit]) -> None:
        """Vary the events that ran the change. The search has varied plain calls' arguments."""
        hints = self._hints()
        by_name: dict[str, tuple[str, Event]] = {}
        for scenario, base, head in self.pairs:
            if spots := self._spots(base, head):
                is_searched = spots[0].target.unit in searched and not _needs_its_test(base)
                name = f"{base.key.rpartition(' #')[0]} {base.status} {sorted(base.marks)}"
                event = replace(base, inputs={}) if is_searched else base
                by_name.setdefault(name, (scenario.test, event))
        proposals = (
            islice(variations(*each, hints), _MOST_FOR_AN_EVENT * self.effort)
            for each in by_name.values()
        )
        in_turn = filter(None, chain.from_iterable(zip_longest(*proposals)))
        chosen = list(islice(in_turn, _MOST_VARIATIONS * self.effort))
        if chosen:
            old, new = self.players.play(chosen, _SECONDS_TO_VARY * self.effort)
            self.variations = len(old.keys() & new.keys())
            self.pairs += _pairs(old, new)
            _log.info("tried %d of %d variations", self.variations, len(chosen))

    def differences(self) -> list[tuple[EventChange, list[Spot]]]:
        """Return what differs in two rounds alike, each with the edits that may be its cause."""
        suspects = [
            (scenario, base, head)
            for scenario, base, head in self.pairs
            if not (scenario.is_varied and base.crashed)
            and self._spots(base, head)
            and changed_fields([base], [head])
        ]
        by_event = defaultdict(list)
        for pair in suspects:
            by_event[pair[1].key, pair[1].status, pair[2].status].append(pair[0])
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_event.values())))
        scenarios = list(dict.fromkeys(in_turn))[:_MOST_CONFIRMED]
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

    def compared(self) -> set[Unit]:
        """Return the units of which a changed line ran, in an event that did not crash on base."""
        return {
            spot.target.unit
            for _, base, head in self.pairs
            if not (base.crashed and head.crashed)
            for spot in chain(
                self.aims.lines_run(base.marks, -1), self.aims.lines_run(head.marks, 1)
            )
        }

    def _spots(self, base: Event, head: Event) -> list[Spot]:
        return self.aims.spots(base, head) or self.aims.unplaced()

    def _hints(self) -> Hints:
        targets, headers = self.aims.targets.all, defaultdict(set)
        for _, event, _ in self.pairs:
            for name, value in event.inputs["<request>"][1][2].items() if event.is_request else ():
                headers[name].add(value)
        edited = [each for target in targets for each in target.edit.literals]
        around = [each for target in targets for each in target.literals]
        parts = filter(None, (target.unit.new for target in targets))
        return Hints(
            [*edited, *around], [n for part in parts for n in parameter_names(part)], headers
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
