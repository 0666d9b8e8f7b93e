"""Run the seeds on both sides, then mutate toward the changed lines until nothing new turns up."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.corpus import Corpus
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.progress import Progress
from twinrun.checks.behavior.seeds import Seeds
from twinrun.checks.behavior.symptoms import SymptomLog
from twinrun.checks.behavior.targets import Target, Targets
from twinrun.checks.behavior.wire import SECONDS_PER_STEP, Run
from twinrun.checks.behavior.workers import WorkerPair

_log = logging.getLogger(__name__)

# Work is counted in traced steps. Running a program at all, and stopping one, cost about this.
_PER_PROGRAM = 250
_PER_STATEMENT = 40
_PER_STOP = 100_000
_WORK_FOR_A_BATCH = 600_000
_SMALLEST_BATCH = 20
_SHARE_FOR_SEEDS = 0.4
_MOST_UNITS_TO_FILTER = 4
_MOST_SHARES = 2


@dataclass(frozen=True)
class Budget:
    """The limits of a search. They are counts, so a busy machine finds what an idle one does."""

    programs: int
    work: int
    # The search ends after this many programs in a row have shown nothing new.
    patience: int
    # It also ends once the change is covered, and this much work on it has shown nothing new.
    # None is for a caller who wants the whole search.
    quiet_work: int | None = None
    batch: int = 250

    def for_edits(self, count: int) -> Budget:
        """Return the budget for this many edits. A small change gets less, in smaller batches.

        A large one gets more, but not in proportion, since one program often runs several edits.
        """
        share = min((3 + count) / 12, (count / 9) ** 0.25, _MOST_SHARES)
        return Budget(
            programs=int(self.programs * share),
            work=int(self.work * max(share, 0.6)),
            patience=int(self.patience * max(share, 1)),
            quiet_work=self.quiet_work and self.quiet_work * count,
            batch=min(self.batch, 100 * count),
        )


class Search:
    def __init__(
        self,
        workers: WorkerPair,
        targets: Targets,
        corpus: Corpus,
        progress: Progress,
        comparer: Comparer,
        symptoms: SymptomLog,
        budget: Budget,
        deadline: float,
    ) -> None:
        self.symptoms = symptoms
        self.tried = 0
        self.was_cut_short = False
        self._workers, self._targets, self._corpus, self._comparer = (
            workers,
            targets,
            corpus,
            comparer,
        )
        self._progress, self._budget, self._deadline = progress, budget, deadline
        self._seen: set[int] = set()
        self._work = self._since_news = 0
        self._seconds = 0.0

    def try_seeds(self, seeds: Seeds) -> None:
        self._try_seeds(seeds.likely)
        reserves = seeds.reserves()
        while self._needs_more_seeds() and (more := next(reserves, None)) is not None:
            _log.info("a changed line has not run yet: trying %d more seeds", len(more))
            self._try_seeds(more)

    def try_all(self, programs: Iterable[Program]) -> None:
        waiting = filter(self._is_new, programs)
        while batch := list(islice(waiting, self._budget.batch)):
            self._try([(None, each) for each in batch])

    def generate(self, targets: Sequence[Target], budget: Budget) -> None:
        """Make up programs for some targets. Each batch is made while the one before it runs."""
        self._budget = budget
        self._corpus.keep_to(targets)
        self._progress.keep_to(targets)
        self.try_all(self._corpus.first_calls())
        self._since_news = self._progress.quiet_work = 0
        batch = self._proposals()
        while self._has_room(1) and self._since_news < budget.patience:
            self._workers.send([program for _, program in batch])
            running, batch = batch, self._proposals()
            self._note(running, self._workers.receive())
        _log.info(
            "stopped after %d programs and %d steps, the last %d with nothing new; change %s",
            self.tried,
            self._work,
            self._since_news,
            "covered" if self._progress.is_covered else "not covered",
        )

    def _needs_more_seeds(self) -> bool:
        return not self._progress.is_covered and self._has_room(_SHARE_FOR_SEEDS)

    def _has_room(self, share: float) -> bool:
        budget, progress = self._budget, self._progress
        is_quiet = budget.quiet_work and progress.quiet_work >= share * budget.quiet_work
        if is_quiet and progress.is_covered and (share < 1 or self._corpus.has_swept):
            return False
        work = max(self._work, self._seconds / SECONDS_PER_STEP)
        if self.tried >= share * budget.programs or work >= share * budget.work:
            return False
        self.was_cut_short = time.monotonic() > self._deadline
        return not self.was_cut_short

    @property
    def _batch_size(self) -> int:
        """Fewer programs where they are slow, since the budget is checked between batches."""
        affordable = _WORK_FOR_A_BATCH * self.tried // max(self._work, 1)
        return max(_SMALLEST_BATCH, min(affordable, self._budget.batch))

    def _is_new(self, program: Program) -> bool:
        known = len(self._seen)
        self._seen.add(hash(program.lines))
        return len(self._seen) > known

    def _proposals(self) -> list[tuple[Target | None, Program]]:
        batch: list[tuple[Target | None, Program]] = []
        size = self._batch_size
        for _ in range(4 * size):
            target, program = self._corpus.propose()
            self._corpus.spent[target] += _PER_PROGRAM
            if program and self._is_new(program):
                batch.append((target, program))
                if len(batch) == size:
                    break
        self._since_news += size
        return batch

    def _try_seeds(self, seeds: Sequence[Program]) -> None:
        """Run the seeds on both sides. If few reach the change, filter them on head first."""
        targets, waiting = self._targets, filter(self._is_new, seeds)
        may_filter = len(targets.units) <= _MOST_UNITS_TO_FILTER and all(
            each.unit.is_added_or_removed_name and each.unit.new for each in targets.unplaced
        )
        filters = False
        while self._has_room(_SHARE_FOR_SEEDS):
            batch = list(islice(waiting, self._batch_size))
            if not batch:
                break
            runs = (
                self._filter_on_head(batch)
                if filters
                else self._try([(None, each) for each in batch])
            )
            filters = may_filter and sum(bool(run.features) for run in runs) < len(runs) / 2

    def _filter_on_head(self, batch: list[Program]) -> list[Run]:
        runs = self._workers.head.run(batch)
        pairs = list(zip(batch, runs, strict=True))
        self._work += sum(_cost(each, run) for each, run in pairs if not run.features) // 2
        # A few of the others stay, in case no name shows the way to the change.
        near = [each for place, (each, run) in enumerate(pairs) if run.features or place < 10]
        self._try([(None, each) for each in near])
        return runs

    def _try(self, batch: Sequence[tuple[Target | None, Program]]) -> list[Run]:
        """Run programs on both sides, note what they show, and return head's runs."""
        runs = self._workers.run([program for _, program in batch])
        self._note(batch, runs)
        return [head for _, head in runs]

    def _note(
        self, batch: Sequence[tuple[Target | None, Program]], runs: Sequence[tuple[Run, Run]]
    ) -> None:
        for (_, program), (base, _) in zip(batch, runs, strict=True):
            self._comparer.usage.learn(program, base)
        found = []
        for (target, program), (base, head) in zip(batch, runs, strict=True):
            cost = max(_cost(program, base), _cost(program, head))
            self._work += cost
            self._seconds += head.seconds
            differences = self._comparer.differences(program, base, head)
            lines = head.lines | {-line for line in base.lines}
            self._progress.note(base, head, lines, cost)
            fit = self._comparer.usage.fit(base.steps)
            self.symptoms.note_run(lines, differences, fit)
            if not base.stopped and (differences or not head.stopped):
                self._progress.note_compared(base, head, self._comparer.usage)
            found += differences
            is_new = self._corpus.add(program, base, head, fit)
            if target:
                self._corpus.spent[target] += cost
            if is_new:
                self._since_news = 0
        self.tried += len(batch)
        if self.symptoms.keep_repeatable(found):
            self._since_news = self._progress.quiet_work = 0


def _cost(program: Program, run: Run) -> int:
    steps = _PER_STOP if run.stopped else run.work
    return _PER_PROGRAM + _PER_STATEMENT * len(program.lines) + steps
