"""Find the calls, requests and commands on which base and head differ, by running both."""

from collections.abc import Iterator

from msgspec.structs import replace

from twinrun.checks.behavior.changes import UnitKind
from twinrun.checks.behavior.examination import (
    DEFAULT_TIMEOUT,
    EARLIER_CHECKS,
    Examination,
    examine,
)
from twinrun.checks.behavior.progress import NEW
from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.tests.suite import RUNNERS
from twinrun.model.check import ExecutedOn, Outcome, Status, Unchecked
from twinrun.model.finding import Observation, Severity
from twinrun.runtime.side import Side

_MOST_NAMED = 5


class Behavior(PairCheck):
    usual_seconds = 20
    default_timeout = DEFAULT_TIMEOUT
    generates_inputs = True
    starts_early = True

    def runs_after(self, other: str) -> bool:
        return other in EARLIER_CHECKS

    def inputs(self, side: Side, task: Task) -> object:
        return (
            side.source.identity,
            side.environment.identity(),
            [side.config.check(name) for name in (*RUNNERS, "behavior")],
            side.config.accept,
            sorted(task.focus.paths),
            task.seeds,
            "public-api" in task.earlier,
        )

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if base is None:
            return Outcome.not_applicable("no base", "there is no base to compare with")
        found = examine(base, head, task)
        if not found.can_differ:
            new = tuple(_unchecked(found))
            unused = (Unchecked(name, "seed with no old code to compare") for name in task.seeds)
            summary = "only new code" if new else "no code changed"
            outcome = Outcome.not_applicable(summary, "no existing code or dependency changed")
            return replace(outcome, unchecked=(*new, *unused))
        if found.obstacle and not found.search and (task.seeds or not found.tests):
            raise found.obstacle
        return _outcome(found, task.request.expect_same_behavior)


def _unchecked(found: Examination) -> Iterator[Unchecked]:
    compared = {spot.target.unit for spot in found.compared}
    for unit in found.units:
        if unit.kind is UnitKind.FUNCTION and unit.new and unit not in compared:
            if not found.search:
                yield Unchecked(unit.name, "no test reached the change" if unit.old else NEW)
            elif unit in found.search.unreached:
                yield found.search.unreached[unit]


def _outcome(found: Examination, expect_same: bool) -> Outcome:
    search, unchecked = found.search, tuple(_unchecked(found))
    is_cut_short = bool(search and search.was_cut_short)
    status, remedy = Status.COMPLETED, None
    if expect_same and unchecked:
        status, remedy = Status.FAILED, "Add a test or a doctest that runs the changed lines."
    elif expect_same and is_cut_short:
        status, remedy = Status.TIMED_OUT, "Raise `timeout` under [checks.behavior]."
    functions = sum(unit.kind is UnitKind.FUNCTION and bool(unit.new) for unit in found.units)
    counts = {
        "changed_functions": functions,
        "functions_reached": functions - len(unchecked),
        **(search.counts if search else {}),
        "tests_replayed": found.tests,
        "variations_tried": found.variations,
    }
    tries = counts.get("calls_tried", 0) + found.variations
    summary = [
        f"{counts['functions_reached']} of {functions} reached" if functions else "",
        f"{tries:,} calls" if tries else "",
        f"{found.tests} replayed" if found.tests else "",
        "cut short" if is_cut_short else "",
    ]
    is_on_host = found.replayed_on is ExecutedOn.HOST
    return Outcome(
        status=status,
        reason="; ".join(_notes(found, unchecked)) or None,
        remedy=remedy,
        summary=", ".join(filter(None, summary)),
        executed_on=found.replayed_on if is_on_host or not search else search.executed_on,
        explored=counts,
        unchecked=(*unchecked, *(search.unused_seeds if search else ())),
        unreached=found.unreached,
        observations=_one_for_each_cause(found),
        # On the host the tests can read anything, and a sandbox may be there the next time.
        repeatable=not (is_cut_short or is_on_host),
        makes_required=expect_same,
    )


def _one_for_each_cause(found: Examination) -> tuple[Observation, ...]:
    """Return the replay's observations, and the search's that tell more."""
    told = {(each.path, each.line, each.intent): each.severity for each in found.observations}
    others = (
        each
        for each in (found.search.observations if found.search else ())
        if told.get((each.path, each.line, each.intent)) not in (each.severity, Severity.P1)
    )
    return *found.observations, *others


def _notes(found: Examination, unchecked: tuple[Unchecked, ...]) -> Iterator[str]:
    if unchecked:
        names = ", ".join(each.name for each in unchecked[:_MOST_NAMED])
        more = f" and {len(unchecked) - _MOST_NAMED} more" if unchecked[_MOST_NAMED:] else ""
        yield f"no call compared the change in {names}{more}"
    if found.replayed_on is ExecutedOn.HOST:
        yield "the tests ran on the host, where nothing is varied for want of the sandbox"
    if found.obstacle and not found.search:
        yield f"no programs were generated: {found.obstacle.message}"
    if found.search and found.search.was_cut_short:
        yield "the clock cut the search short"
    if found.search and (hidden := found.search.counts["causes_not_shown"]):
        yield f"up to {hidden} more causes are not shown; name a PATH to see its own"


CHECK = Behavior()
