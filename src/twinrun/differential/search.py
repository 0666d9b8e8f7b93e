"""Run the seeds on both sides, then mutate toward the changed lines until nothing new turns up."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from twinrun.differential.compare import Judge
from twinrun.differential.corpus import Corpus
from twinrun.differential.evidence import Evidence
from twinrun.differential.program import Program
from twinrun.differential.targets import Target, Targets
from twinrun.differential.wire import SECONDS_PER_STEP, Run
from twinrun.differential.workers import Twins

_BATCH = 250
# Work is counted in traced steps. Running a program at all, and stopping one, cost about this.
_PER_PROGRAM = 250
_PER_STATEMENT = 40
_PER_STOP = 100_000


@dataclass(frozen=True)
class Budget:
    """In counts, so that a busy machine finds what an idle one does."""

    programs: int
    work: int
    # The search ends after this many programs in a row have shown nothing new.
    patience: int

    def for_edits(self, count: int) -> Budget:
        """A change of a line or two needs only a part."""
        share = min(1, (3 + count) / 12)
        return Budget(int(self.programs * share), int(self.work * max(share, 0.6)), self.patience)


class Search:
    def __init__(
        self,
        twins: Twins,
        targets: Targets,
        corpus: Corpus,
        judge: Judge,
        budget: Budget,
        deadline: float,
    ) -> None:
        self.evidence = Evidence(targets, judge, twins)
        self.tried = 0
        self.was_cut_short = False
        # The changed lines that ran in a program that ended on both sides.
        self.compared: set[int] = set()
        self._twins, self._targets, self._corpus, self._judge = twins, targets, corpus, judge
        self._budget, self._deadline = budget, deadline
        self._seen: set[int] = set()
        self._work = self._fruitless = 0
        self._seconds = 0.0

    def run(self, seeds: Sequence[Program]) -> None:
        waiting = iter(seeds)
        while self._has_room(0.4) and (batch := list(islice(waiting, _BATCH))):
            self._try_seeds(batch)
        self._try([(None, each) for each in self._corpus.first_calls() if self._is_new(each)])
        self._fruitless = 0
        while self._has_room(1) and self._fruitless < self._budget.patience:
            self._try(self._proposals())

    def _has_room(self, share: float) -> bool:
        budget = self._budget
        work = max(self._work, self._seconds / SECONDS_PER_STEP)
        if self.tried >= share * budget.programs or work >= share * budget.work:
            return False
        self.was_cut_short = time.monotonic() > self._deadline
        return not self.was_cut_short

    def _is_new(self, program: Program) -> bool:
        known = len(self._seen)
        self._seen.add(hash(program.lines))
        return len(self._seen) > known

    def _proposals(self) -> list[tuple[Target | None, Program]]:
        batch: list[tuple[Target | None, Program]] = []
        for _ in range(4 * _BATCH):
            target, program = self._corpus.propose()
            self._corpus.spent[target] += _PER_PROGRAM
            if program and self._is_new(program):
                batch.append((target, program))
                if len(batch) == _BATCH:
                    break
        self._fruitless += _BATCH
        return batch

    def _try_seeds(self, batch: list[Program]) -> None:
        batch = [each for each in batch if self._is_new(each)]
        if (
            all(t.unit.is_spoken_for and t.unit.new for t in self._targets.unplaced)
            and len(self._targets.units) < 5
        ):
            # Most seeds come nowhere near a small change, and one side can tell.
            self._twins.head.send(batch)
            runs = list(zip(batch, self._twins.head.receive(), strict=True))
            self._work += sum(_cost(each, run) for each, run in runs if not run.features) // 2
            # A few of the others stay, in case no name shows the way to the change.
            batch = [each for place, (each, run) in enumerate(runs) if run.features or place < 10]
        self._try([(None, each) for each in batch])

    def _try(self, batch: Sequence[tuple[Target | None, Program]]) -> None:
        runs = self._twins.run([program for _, program in batch])
        for (_, program), (base, _) in zip(batch, runs, strict=True):
            self._judge.usage.learn(program, base)
        found = []
        for (target, program), (base, head) in zip(batch, runs, strict=True):
            cost = max(_cost(program, base), _cost(program, head))
            self._work += cost
            self._seconds += head.seconds
            differences = self._judge.differences(program, base, head)
            lines = head.lines | {-line for line in base.lines}
            self.evidence.note_run(lines, differences)
            if not base.stopped and (differences or not head.stopped):
                self.compared |= lines
            found += differences
            is_new = self._corpus.add(program, base, head, self._judge.usage.fit(base.steps))
            if target:
                self._corpus.spent[target] += cost
            if is_new:
                self._fruitless = 0
        self.tried += len(batch)
        if self.evidence.weigh(found):
            self._fruitless = 0


def _cost(program: Program, run: Run) -> int:
    steps = _PER_STOP if run.stopped else run.work
    return _PER_PROGRAM + _PER_STATEMENT * len(program.lines) + steps
