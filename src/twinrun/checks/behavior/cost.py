"""Find the requests and calls that give the same answer for much more work."""

from twinrun.checks.behavior.check import Behavior
from twinrun.checks.behavior.examination import examine
from twinrun.checks.protocol import Task
from twinrun.model.check import ExecutedOn, Outcome
from twinrun.runtime.side import Side


class Cost(Behavior):
    """It shares its replay of the tests with `behavior`."""

    starts_early = False

    def runs_after(self, other: str) -> bool:
        return other == "behavior" or super().runs_after(other)

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if base is None:
            return Outcome.not_applicable("no base", "there is no base to compare with")
        found = examine(base, head, task)
        if not found.can_differ:
            return Outcome.not_applicable("no old code changed", "no existing code changed")
        if not found.costs or not (found.costs.counted or found.costs.timed):
            reason = "no test makes the change query a database, or gives it an input that can grow"
            return Outcome.not_applicable("nothing to measure", reason)
        counts = {"events_counted": found.costs.counted, "calls_timed": found.costs.timed}
        return Outcome(
            summary=", ".join(f"{n} {name.partition('_')[2]}" for name, n in counts.items() if n),
            executed_on=found.replayed_on,
            explored=counts,
            observations=found.costs.observations,
            repeatable=found.replayed_on is ExecutedOn.SANDBOX,
        )


CHECK = Cost()
