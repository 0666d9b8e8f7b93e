"""Calls on which base and head differ, found by running both side by side."""

from functools import partial

from msgspec.structs import replace

from twinrun.checks.behavior.explore import Exploration, SearchOptions, explore
from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.tests.callers import known_callers
from twinrun.checks.tests.suite import RUNNERS
from twinrun.model.check import Outcome, Status
from twinrun.runtime.side import Side

_MOST_NAMED = 5


class Behavior(PairCheck):
    usual_seconds = 20
    default_timeout = 900
    generates_inputs = True

    def runs_after(self, other: str) -> bool:
        # The tests show which of them reach the change, and `public-api` reports removed names.
        return other in (*RUNNERS, "public-api")

    def inputs(self, side: Side, task: Task) -> object:
        return (
            side.source.identity,
            side.environment.identity(),
            side.config.check("pytest"),
            sorted(task.focus.paths),
            "public-api" in task.earlier,
        )

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if base is None:
            return Outcome.not_applicable("no base", "there is no base to compare with")
        tests, declared = head.config.check("pytest"), head.discovery.declaration("pytest")
        options = SearchOptions(
            task.request,
            self.timeout(task),
            declared.args if tests.args is None else tests.args,
            {**declared.env, **(tests.env or {}), **(task.settings.env or {})},
            shows_removals="public-api" not in task.earlier,
            use_cache=task.use_cache,
            callers=partial(known_callers, head, task),
        )
        found = explore(base, head, task.focus, options)
        if not isinstance(found, Exploration):
            summary = "only new code" if found else "no code changed"
            outcome = Outcome.not_applicable(summary, "no existing code or dependency changed")
            return replace(outcome, unchecked=found)
        return _outcome(found, task.request.expect_same_behavior)


def _outcome(found: Exploration, expect_same: bool) -> Outcome:
    status, remedy, notes = Status.COMPLETED, None, []
    if found.unreached:
        names = ", ".join(each.name for each in found.unreached[:_MOST_NAMED])
        if len(found.unreached) > _MOST_NAMED:
            names += f" and {len(found.unreached) - _MOST_NAMED} more"
        notes.append(f"no call compared the change in {names}")
        if expect_same:
            status, remedy = Status.FAILED, "Add a test or a doctest that runs the changed lines."
    if found.was_cut_short:
        notes.append("the clock cut the search short")
        if expect_same and status is Status.COMPLETED:
            status, remedy = Status.TIMED_OUT, "Raise `timeout` under [checks.behavior]."
    counts = found.counts
    summary = f"{counts['calls_tried']:,} calls"
    if counts["changed_functions"]:
        summary = (
            f"{counts['functions_reached']} of {counts['changed_functions']} reached, {summary}"
        )
    if hidden := counts["causes_not_shown"]:
        notes.append(f"up to {hidden} more causes are not shown; name a PATH to see its own")
    return Outcome(
        status=status,
        reason="; ".join(notes) or None,
        remedy=remedy,
        summary=f"{summary}, cut short" if found.was_cut_short else summary,
        executed_on=found.executed_on,
        explored=counts,
        unchecked=found.unreached,
        observations=found.observations,
        repeatable=not found.was_cut_short,
        makes_required=expect_same,
    )


CHECK = Behavior()
