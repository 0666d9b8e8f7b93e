"""Plant a fault in each changed line, in the sandbox, and show those that no test notices."""

import time
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.protocol import Task
from twinrun.checks.tests.events import Test
from twinrun.checks.tests.mutants import Mutant, mutants_of
from twinrun.checks.tests.retry import alone
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.traces import ALL_TESTS, ON_IMPORT, TraceIndex
from twinrun.checks.tests.shared_run import (
    LineWatcher,
    changed_code,
    watched_run,
    why_not_watched,
)
from twinrun.checks.tests.statements import lines_run, statements_of
from twinrun.checks.tests.suite import Suite
from twinrun.checks.tests.suites import suite_of
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import FileChange
from twinrun.system.errors import UnavailableError

_MOST_TRIED_PER_LINE = 3
_MOST_SHOWN_PER_FILE = 7


class Mutation(LineWatcher):
    generates_inputs = True
    default_timeout = 600

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if summary := why_not_watched(base, head, task):
            return Outcome(status=Status.NOT_APPLICABLE, summary=summary)
        with suite_of(head, task).session(Work.GENERATED) as session:
            result, index = watched_run(head, task)
            deadline = time.monotonic() + self.timeout(task)
            trials = _Trials(suite_of(head, task), session, index, deadline)
            survivors = tuple(
                observation
                for change in changed_code(head, task)
                if change.path in index.outlines
                for observation in trials.survivors(change, lines_run(result, change.path))
            )
        outcome = Outcome(
            summary=f"{trials.tried - len(survivors)} of {trials.tried} mutants caught",
            executed_on=session.executed_on,
            explored={"mutants": trials.tried},
            observations=survivors,
            repeatable=result.repeatable,
        )
        if trials.ran_out_of_time:
            reason = f"stopped after {self.timeout(task):g} s"
            remedy = f"Raise `timeout` under [checks.{task.id}]."
            return replace(outcome, status=Status.TIMED_OUT, reason=reason, remedy=remedy)
        if not trials.tried:
            return Outcome(status=Status.NOT_APPLICABLE, summary="nothing to mutate")
        return outcome


class _Trials(Struct):
    suite: Suite
    session: Session
    index: TraceIndex
    deadline: float
    tried: int = 0
    ran_out_of_time: bool = False
    # By set of covering tests: those that pass in the sandbox with no fault, and the time it takes.
    _controls: dict[int, tuple[list[Test], float]] = {}

    def survivors(self, change: FileChange, seen: set[int] | None) -> Iterator[Observation]:
        """Yield the mutants that no test notices, in the changed lines that tests run."""
        original, per_line, shown = change.new, Counter[int](), set[int]()
        mutants = (
            mutant
            for statement in statements_of(syntax.parse(original))
            if not change.added_lines.isdisjoint(statement.lines)
            and (seen is None or statement.ran(seen))
            for mutant in mutants_of(original, statement, change.added_lines)
        )
        for mutant in mutants:
            if mutant.line in shown or per_line[mutant.line] == _MOST_TRIED_PER_LINE:
                continue
            self.ran_out_of_time = time.monotonic() > self.deadline
            if self.ran_out_of_time or len(shown) == _MOST_SHOWN_PER_FILE:
                return
            per_line[mutant.line] += 1
            tests, seconds = self._control(change.path, mutant.line)
            if tests and self._survives(change.path, original, mutant, tests, seconds):
                shown.add(mutant.line)
                yield self._observe(change.path, mutant, len(tests))

    def _control(self, path: str, line: int) -> tuple[list[Test], float]:
        index = self.index
        function = index.outlines[path].function_at(line)
        bits = tests_reaching([(path, function)], index) if function else ON_IMPORT
        if bits not in self._controls:
            covering = index.among(ALL_TESTS if bits & ON_IMPORT else bits)
            self._controls[bits] = self._passing(covering) if covering else ([], 0)
        return self._controls[bits]

    def _passing(self, tests: list[Test]) -> tuple[list[Test], float]:
        run = self.suite.run_in(self.session, alone(tests))
        passed = run.passed
        if not passed and (run.trouble or run.failures):
            raise UnavailableError(
                f"the tests that cover the change do not pass in the sandbox, first {tests[0].id}",
                "It has no network, service or ignored file. Disable `mutation` if they need one.",
            )
        return [test for test in tests if test.id in passed], run.completed.seconds

    def _survives(
        self, path: str, original: bytes, mutant: Mutant, tests: list[Test], seconds: float
    ) -> bool:
        self.tried += 1
        self.session.write({path: mutant.source})
        try:
            plan = replace(alone(tests), stop_at_failure=True)
            run = self.suite.run_in(self.session, plan, timeout=5 + 3 * seconds)
        finally:
            self.session.write({path: original})
        return not (run.failures or run.trouble)

    def _observe(self, path: str, mutant: Mutant, tests: int) -> Observation:
        module = syntax.module_name(path, self.suite.side.import_roots)
        function = self.index.outlines[path].function_at(mutant.line)
        covering = "its one test still passes" if tests == 1 else f"its {tests} tests still pass"
        return Observation(
            message=f"with `{mutant.after[:80]}` in place of `{mutant.before[:80]}`, {covering}",
            severity=Severity.P2,
            rule="survived",
            path=path,
            line=mutant.line,
            symbol=".".join(filter(None, (module, function))) or None,
            confidence=Confidence.CONFIRMED,
            signature=f"{mutant.before} -> {mutant.after}",
        )


CHECK = Mutation()
