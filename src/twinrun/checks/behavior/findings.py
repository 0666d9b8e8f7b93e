"""One confirmed observation for each cause."""

import ast
import logging

from twinrun.checks.behavior import blame
from twinrun.checks.behavior.causes import Case
from twinrun.checks.behavior.changes import Unit, UnitKind
from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.difference import STREAMS, Difference, Effect
from twinrun.checks.behavior.fit import ArgumentTypes
from twinrun.checks.behavior.intent import signature_of
from twinrun.checks.behavior.reproduction import confirmed, write
from twinrun.checks.behavior.seen import is_reordered, kind_of
from twinrun.checks.behavior.shrink import shrink
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.wire import Raised
from twinrun.checks.behavior.workers import WorkerPair
from twinrun.model.finding import Confidence, Observation, Reproduction, Severity, ValidationState
from twinrun.system.redact import redact

_log = logging.getLogger(__name__)


def prove(
    causes: list[list[Case]], workers: WorkerPair, comparer: Comparer, targets: Targets, most: int
) -> list[tuple[Case, Reproduction]]:
    """Return the first `most` causes that have a confirmed reproduction, in their order."""
    proven: dict[int, tuple[Case, Reproduction]] = {}
    waiting = {number: list(cases[:3]) for number, cases in enumerate(causes)}
    for _ in range(3):
        numbers = [n for n in waiting if waiting[n] and n not in proven][: most - len(proven)]
        found = [waiting[number].pop(0) for number in numbers]
        # Programs in one process can lean on each other, so what was shrunk may not stand alone.
        for cases in (shrink(found, workers, comparer, targets), found):
            open_ = {n: case for n, case in zip(numbers, cases, strict=True) if n not in proven}
            written = {number: write(case.difference) for number, case in open_.items()}
            scripts = [each.script for each in written.values()]
            sound = confirmed(workers, [case.difference for case in open_.values()], scripts)
            for number, each in written.items():
                if each.script in sound and redact(each) == each:
                    proven[number] = (open_[number], each)
                else:
                    _log.info("not confirmed in fresh processes: %s", each.call)
    # A difference is told once, whichever edits led to it.
    distinct: dict[object, tuple[Case, Reproduction]] = {}
    for _, (case, proof) in sorted(proven.items()):
        distinct.setdefault((proof.call or proof.script, proof.before, proof.after), (case, proof))
    return list(distinct.values())


def observation(
    case: Case, reproduction: Reproduction | None, usage: ArgumentTypes, *, expect_same: bool
) -> Observation:
    difference = case.difference
    unit, doubt = case.spot.target.unit, next(blame.doubts(case, usage), None)
    is_crash = blame.is_crash(case) and not doubt
    change = f"{_subject(unit)} {_predicate(difference)}"
    if difference.effect is Effect.GONE:
        change = f"{unit.name} can no longer be used as it was"
    line, text = case.spot.in_head
    return Observation(
        message=change if is_crash else f"behavior changed: {change}",
        severity=Severity.P1 if is_crash or expect_same else Severity.P2,
        rule="new-crash" if is_crash else None,
        path=unit.path,
        line=line,
        symbol=unit.symbol,
        signature=signature_of(text, _kind(difference), case.judgement.intent),
        former_signature=text,
        intent=case.judgement.intent,
        reason=case.judgement.reason,
        subjects=unit.spoken_names,
        is_failure=difference.effect in (Effect.CRASHES, Effect.HANGS, Effect.REJECTS),
        detail=doubt,
        confidence=Confidence.CONFIRMED,
        validation=ValidationState.RUNTIME_CONFIRMED,
        reproduction=reproduction,
    )


def _kind(difference: Difference) -> str:
    """Return what tells a difference from the others on its line, whatever input shows it."""
    stream = difference.probe if difference.probe in STREAMS else ""
    return f"{difference.effect.name} {difference.error or stream}"


def _subject(unit: Unit) -> str:
    if unit.kind is UnitKind.FUNCTION and unit.new:
        return f"{unit.name}()"
    part = unit.new or unit.old
    # Such a statement defines nothing, and goes by the first name that it uses.
    is_bare = part and isinstance(part.node, ast.Expr)
    name = f"a statement that uses {unit.name}" if is_bare else unit.name
    if unit.old and not unit.new:
        return f"without {name}, a call"
    return f"after the change to {name}, a call"


def _predicate(difference: Difference) -> str:
    before, after = difference.before, difference.after
    if difference.effect is Effect.HANGS:
        return "no longer ends"
    if isinstance(after, Raised):
        was = f"raised {before.name}" if isinstance(before, Raised) else "returned"
        return f"now raises {after.name} where it {was}"
    if isinstance(before, Raised):
        return f"now returns where it raised {before.name}"
    if difference.effect is Effect.WARNS:
        return "no longer warns" if after == "''" else "gives another warning"
    if is_reordered(before, after):
        return "gives its keys in another order"
    if difference.probe in STREAMS:
        return "prints something else"
    if difference.variable and not difference.program.lines[-1].startswith(difference.variable):
        return f"leaves another value in `{difference.variable}`"
    old, new = kind_of(before), kind_of(after)
    return (
        f"now gives {new} where it gave {old}"
        if old != new and old and new
        else "gives another result"
    )
