"""Make one observation for each edit that a replay shows a difference for."""

import logging
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from twinrun.checks.behavior.claims import common_start
from twinrun.checks.behavior.difference import Effect
from twinrun.checks.behavior.intent import Judge, Judgement, Kind, signature_of
from twinrun.checks.behavior.replay.differences import ERROR, EventChange, FieldChange
from twinrun.checks.behavior.replay.player import Player, Players
from twinrun.checks.behavior.replay.run import Replay
from twinrun.checks.behavior.replay.script import expectation, write_test
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.behavior.targets import Spot, Target
from twinrun.model.check import ExecutedOn
from twinrun.model.finding import (
    Confidence,
    Intent,
    Observation,
    Reproduction,
    Severity,
    ValidationState,
)
from twinrun.runtime.host_lock import host_lock
from twinrun.runtime.script import ScriptResult, run_scripts
from twinrun.system.process.overlap import side_by_side
from twinrun.system.redact import redact

_log = logging.getLogger(__name__)

_MOST_SHOWN = 6
_MOST_PROOFS_FOR_ONE = 2
_SECONDS_TO_PROVE = 180
_ACCIDENTS = re.compile(r"(Attribute|Index|Key|Name|Type|UnboundLocal|ZeroDivision)Error")
# The sandbox may be the cause of these.
_FOR_WANT_OF_SOMETHING = re.compile(r"OSError|ModuleNotFoundError|OperationalError")


class Case(NamedTuple):
    change: EventChange
    spot: Spot
    judgement: Judgement = Judgement()


def cases_of(
    found: Sequence[tuple[EventChange, list[Spot]]], told: Container[str | None]
) -> list[Case]:
    """Return each change with its edit, the plainest first. The search has `told` some symbols."""
    cases: list[Case] = []
    for change, spots in sorted(found, key=lambda each: _rank(each[0])):
        # One that an earlier finding's edit may explain is taken for the same.
        blamed = {case.spot.target for case in cases}
        spot = next((each for each in spots if each.target in blamed), spots[0])
        is_plain_result = all(
            f.name.startswith(("result", "argument ", ERROR)) for f in change.fields
        )
        is_told = any(each.target.unit.symbol in told for each in spots)
        if not (is_told and is_plain_result and not change.base.is_request):
            cases.append(Case(change, spot))
    return cases


def with_intent(cases: Sequence[Case], replay: Replay, judge: Judge) -> Iterator[Case]:
    for unit in dict.fromkeys(case.spot.target.unit for case in cases):
        own = [case for case in cases if case.spot.target.unit is unit]
        removed = partial(replay.removed_by, [case.change for case in own])
        judgements = judge(unit, [_kind(case.change) for case in own], removed)
        for case, judgement in zip(own, judgements, strict=True):
            line = judgement.revert and judgement.revert.line
            spot = replay.aims.targets.spot_at(unit, line) if line else case.spot
            yield Case(case.change, spot, judgement)


def observations(
    cases: Iterable[Case],
    players: Players,
    is_accepted: Callable[[Observation], bool],
    *,
    expect_same: bool,
) -> Iterator[Observation]:
    """Yield the first proven case of each edit and intent. An accepted one hides no other."""
    groups: dict[tuple[bool, bool, Target], list[tuple[EventChange, Observation]]] = {}
    for case in cases:
        seen = _observation(case, expect_same=expect_same)
        key = is_accepted(seen), seen.intent is Intent.INTENDED, case.spot.target
        groups.setdefault(key, []).append((case.change, seen))
    for key in sorted(groups, key=lambda key: key[:2])[:_MOST_SHOWN]:
        for change, seen in groups[key][:_MOST_PROOFS_FOR_ONE]:
            proof = _reproduction(change, _message(change), players.base)
            if redact(proof) == proof and holds(proof.script, players):
                yield replace(seen, reproduction=proof)
                break
            _log.info("not confirmed in fresh processes: %s", proof.call)


def holds(script: str, players: Players) -> bool:
    """Tell whether a script passes on base, and fails its assertion on head."""

    def run(player: Player) -> ScriptResult:
        session = player.session
        with host_lock(player.suite.side, parallel=session.executed_on is ExecutedOn.SANDBOX):
            folder = session.directory / (player.suite.settings.cwd or "")
            return run_scripts(session, [script], seconds=_SECONDS_TO_PROVE, cwd=folder)[0]

    before, after = side_by_side(lambda: run(players.base), lambda: run(players.head))
    _log.debug("on base: %s; on head: %s", before, after)
    return before.passed and bool(after.error and "AssertionError" in after.error.types)


def call_of(scenario: Scenario, event: Event) -> str:
    return f"{event.label} {scenario.said}".strip()


def _rank(change: EventChange) -> tuple[object, ...]:
    # An input that a test sends is surely one that users do.
    order = change.is_newly_served, _blocks(change), not change.scenario.is_varied
    return *(not each for each in order), change.is_new_crash, len(change.scenario.change)


def _blocks(change: EventChange) -> bool:
    is_doubtful = _FOR_WANT_OF_SOMETHING.search(change.head.error or "")
    is_made_up = '"variable"' in change.scenario.change
    return change.base.is_request and change.is_new_crash and not is_doubtful and not is_made_up


def _kind(change: EventChange) -> Kind:
    error = _first_class(change.head.error)
    if change.is_new_crash:
        is_refusal = not change.base.is_request and not _ACCIDENTS.fullmatch(error)
        return Kind(Effect.REJECTS if is_refusal else Effect.CRASHES, error)
    return Kind(Effect.RESULT, error)


def _message(change: EventChange) -> str:
    base, head, first = change.base, change.head, change.fields[0]
    subject = re.sub(r"\(.*", "()", base.label) if not base.is_request else base.label
    if base.status != head.status:
        verb = "is now served, with" if change.is_newly_served else "now gets"
        return f"{subject} {verb} {head.status} where it got {base.status}"
    if first.name == ERROR:
        now = f"raises {_first_class(first.after)}" if first.after else "returns"
        return f"{subject} now {now} where it " + (
            f"raised {_first_class(first.before)}" if first.before else "returned"
        )
    return f"{subject} differs in {_field_name(first)}"


def _reproduction(change: EventChange, message: str, base: Player) -> Reproduction:
    first = change.fields[0]
    script = write_test(
        message, base.suite, change.scenario, change.base, first.name, expectation(first)
    )
    before, after = _values(first)
    return Reproduction(
        script, call_of(change.scenario, change.base), before, after, standalone=False
    )


def _observation(case: Case, *, expect_same: bool) -> Observation:
    (change, spot, judgement), message = case, _message(case.change)
    (line, text), unit = spot.in_head, spot.target.unit
    may_be_meant = judgement.intent is Intent.INTENDED or judgement.is_error_named
    blocks = _blocks(change) and not may_be_meant
    field = re.sub(r"\d+", "#", change.fields[0].name)
    kind = (
        f"{change.base.key.rpartition(' #')[0]} {change.head.status} {field} {_kind(change).error}"
    )
    route = (change.base.label.split()[1].partition("?")[0],) if change.base.is_request else ()
    others = [f"{_field_name(each)}: {' → '.join(_values(each))}" for each in change.fields[1:3]]
    others += [f"and {len(change.fields) - 3} more fields"] if change.fields[3:] else []
    return Observation(
        message=message if blocks else f"behavior changed: {message}",
        severity=Severity.P1 if blocks or expect_same else Severity.P2,
        rule="new-crash" if blocks else "now-served" if change.is_newly_served else None,
        path=unit.path,
        line=line,
        symbol=unit.symbol,
        signature=signature_of(text, kind, judgement.intent),
        former_signature=text,
        intent=judgement.intent,
        reason=judgement.reason,
        subjects=(*unit.spoken_names, *(each for each in route if each != "/")),
        is_failure=change.is_new_crash,
        detail="\n".join([*others, f"seen in {change.scenario.test}"]),
        confidence=Confidence.CONFIRMED,
        validation=ValidationState.RUNTIME_CONFIRMED,
    )


def _field_name(change: FieldChange) -> str:
    return f"`{change.name.replace('->', '.')}`"


def _values(change: FieldChange) -> tuple[str, str]:
    if change.name == ERROR:
        return _first_class(change.before) or "no error", _first_class(change.after) or "no error"
    absent = (
        "unchanged"
        if re.search(r" row \d+\.", change.name) and " new row" not in change.name
        else "nothing"
    )
    before, after = (absent if text is None else text.strip("\r") for text in change.first_lines)
    start = max(common_start(before, after) - 40, 0)
    return (
        "…" * bool(start) + before[start : start + 160],
        "…" * bool(start) + after[start : start + 160],
    )


def _first_class(classes: str | None) -> str:
    return (classes or "").partition(",")[0]
