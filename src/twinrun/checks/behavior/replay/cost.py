"""Measure the work of replayed events: their queries, and their time as an input grows."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.replay.differences import changed_fields
from twinrun.checks.behavior.replay.findings import call_of, holds
from twinrun.checks.behavior.replay.player import Played, Player, Players
from twinrun.checks.behavior.replay.run import Replay
from twinrun.checks.behavior.replay.script import write_test
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.behavior.targets import Spot
from twinrun.model.finding import Confidence, Observation, Reproduction, Severity, ValidationState
from twinrun.system.redact import redact

_SIZES = (400, 1600, 6400)
_MOST_GROWN = 4
_SECONDS = 15
# One statement that runs this much more often is run for each row.
_REPEATS = 3
_SLOWDOWN = 3
# Below this, the clock and the caches decide.
_SHORTEST_SECONDS = 0.02
_ROUNDS = 3


class Costs(NamedTuple):
    observations: tuple[Observation, ...]
    # The events whose queries were counted, and the calls that were timed.
    counted: int
    timed: int


class _Growing(NamedTuple):
    """An argument of a call, with a scenario for each of its sizes."""

    event: Event
    argument: str
    spot: Spot
    scenarios: Sequence[Scenario]


class _Finding(NamedTuple):
    rule: str
    message: str
    spot: Spot
    proof: Reproduction
    detail: str


def measure_costs(replay: Replay, units: Collection[Unit], *, may_grow: bool) -> Costs:
    ran = [
        (scenario, base, head, spots[0])
        for scenario, base, head in replay.pairs
        if (spots := replay.aims.spots(base, head)) and spots[0].target.unit in units
        if not (base.crashed or head.crashed) and (base.marks or head.marks)
    ]
    queried = [each for each in ran if each[1].queries or each[2].queries]
    growing = list(_growing(ran).values())[:_MOST_GROWN] if may_grow else []
    found: dict[Unit, Observation] = {}
    for each in (*_more_queries(queried, replay.players.base), *_slower(growing, replay.players)):
        unit, proof = each.spot.target.unit, each.proof
        if unit not in found and redact(proof) == proof and holds(proof.script, replay.players):
            found[unit] = _observation(each)
    return Costs(tuple(found.values()), len(queried), len(growing))


def _more_queries(
    ran: Sequence[tuple[Scenario, Event, Event, Spot]], player: Player
) -> Iterator[_Finding]:
    told = set()
    for scenario, base, head, spot in ran:
        before, after = sum(base.queries.values()), sum(head.queries.values())
        repeated = max(head.queries, key=head.queries.__getitem__, default="")
        more = head.queries.get(repeated, 0) - max(base.queries.values(), default=0)
        is_per_row = (
            more >= _REPEATS - 1
            and after - before >= _REPEATS - 1
            and head.queries[repeated] >= _REPEATS
        )
        if is_per_row and spot.target.unit not in told:
            told.add(spot.target.unit)
            message = f"{base.label} now makes {after} queries where it made {before}"
            assertion = f'self.assertLessEqual(sum(seen["<event>"]["queries"].values()), {before})'
            script = write_test(message, player.suite, scenario, base, "queries row 0", assertion)
            proof = Reproduction(
                script, call_of(scenario, base), f"{before} queries", f"{after} queries", False
            )
            shown = (
                repeated
                if len(repeated) < 140
                else f"SELECT … {repeated[repeated.find('FROM') :][:130]}"
            )
            detail = f"This one runs {head.queries[repeated]} times, as for each row:\n{shown}"
            yield _Finding("more-queries", message, spot, proof, detail)


def _growing(
    ran: Sequence[tuple[Scenario, Event, Event, Spot]],
) -> Mapping[tuple[bool, str, str], _Growing]:
    """Return the arguments that can grow, one for each parameter, collections before texts."""
    found: dict[tuple[bool, str, str], _Growing] = {}
    for scenario, event, _, spot in ran:
        for name, (kind, content) in () if scenario.is_varied else event.inputs.items():
            if kind == "frame" or (
                kind == "literal" and content[0] in "[({'\"" and len(content) > 2
            ):
                changes = ({"event": event.key, "arguments": {name: ["grown", n]}} for n in _SIZES)
                scenarios = [Scenario(scenario.test, json.dumps(each)) for each in changes]
                key = kind == "literal" and content[0] in "'\"", event.key.rpartition(" #")[0], name
                found.setdefault(key, _Growing(event, name, spot, scenarios))
    return dict(sorted(found.items(), key=lambda item: item[0][0]))


def _slower(growing: Sequence[_Growing], players: Players) -> Iterator[_Finding]:
    """Time the calls with no marks in them. A suspect must be slower in every further round."""
    if not growing:
        return
    unmarked = Players(players.base.without_marks(), players.head.without_marks())
    rounds = [unmarked.play([s for each in growing for s in each.scenarios], _SECONDS)]
    suspects = [each for each in growing if _is_slower(each, rounds)]
    while suspects and len(rounds) < _ROUNDS:
        rounds.append(unmarked.play([s for each in suspects for s in each.scenarios], _SECONDS))
        suspects = [each for each in suspects if _is_slower(each, rounds)]
    for each in suspects:
        before, after = (
            [min(_times(s, [r[side] for r in rounds])) for s in each.scenarios] for side in (0, 1)
        )
        # How the time grows from the middle size to the largest, as a power of the size.
        was, now = (math.log(max(t[2], 1e-6) / max(t[1], 1e-6), 4) for t in (before, after))
        is_worse_order = now - was > 0.5 and now > 1.4
        subject = f"{each.event.label.partition('(')[0]}()"
        factor = after[2] / max(before[2], 1e-6)
        message = f"{subject} is {factor:,.0f} times slower on {_SIZES[2]:,} items"
        if is_worse_order:
            message = f"{subject} now takes time like n^{now:.0f} in the size of `{each.argument}`"
        limit = round(math.sqrt(max(before[2], 1e-4) * after[2]), 4)
        assertion = f'self.assertLess(seen["<event>"]["seconds"], {limit})  # Processor time.'
        script = write_test(
            message, players.base.suite, each.scenarios[2], each.event, "", assertion
        )
        call = f"{subject} with {_SIZES[2]:,} items in `{each.argument}`"
        proof = Reproduction(script, call, _shown(before[2]), _shown(after[2]), False)
        rows = zip(_SIZES, before, after, strict=True)
        detail = "; ".join(f"{n:,} items: {_shown(old)} → {_shown(new)}" for n, old, new in rows)
        yield _Finding(
            "worse-growth" if is_worse_order else "slower", message, each.spot, proof, detail
        )


def _is_slower(growing: _Growing, rounds: Sequence[tuple[Played, Played]]) -> bool:
    """Tell whether head's best time on the largest input is far above base's worst."""
    events = [[_event(s, played) for s in growing.scenarios] for each in rounds for played in each]
    if not all(event and not event.error for row in events for event in row):
        return False
    base, head = ([e for row in events[side::2] if (e := row[-1])] for side in (0, 1))
    fastest, slowest = min(each.seconds for each in head), max(each.seconds for each in base)
    return fastest >= max(_SLOWDOWN * slowest, _SHORTEST_SECONDS) and not changed_fields(base, head)


def _event(scenario: Scenario, played: Played) -> Event | None:
    return next(iter(played[scenario].events), None) if scenario in played else None


def _times(scenario: Scenario, runs: Sequence[Played]) -> Iterator[float]:
    return (event.seconds for played in runs if (event := _event(scenario, played)))


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


def _observation(found: _Finding) -> Observation:
    (line, signature), unit = found.spot.in_head, found.spot.target.unit
    return Observation(
        message=found.message,
        severity=Severity.P2,
        rule=found.rule,
        path=unit.path,
        line=line,
        symbol=unit.symbol,
        signature=signature,
        detail=found.detail,
        confidence=Confidence.CONFIRMED,
        validation=ValidationState.RUNTIME_CONFIRMED,
        reproduction=found.proof,
    )
