"""The one run of head's tests that a review needs: selected, traced, retried and remembered."""

from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from twinrun.checks.tests.baseline import used_service
from twinrun.checks.tests.failures import ORDER_DEPENDENT, observe
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.retry import FLAKY, Retry, alone
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.selection.choose import Selection, plan_for, running_lines, select
from twinrun.checks.tests.selection.trace_store import load_index, save_index
from twinrun.checks.tests.selection.traces import TraceIndex, learn
from twinrun.checks.tests.suite import Suite
from twinrun.model.check import TestCounts
from twinrun.model.finding import Observation
from twinrun.source.git import Diff, Source
from twinrun.system.errors import UnavailableError

# Failures that took longer than this together are put to base before they are tried again.
_SLOW_SECONDS = 3


class Demand(Struct, frozen=True):
    """What the review asks of the run."""

    # Its shard, and the lines of the checks that share the run.
    plan: RunPlan = field(default_factory=RunPlan)
    diff: Diff = field(default_factory=Diff)
    # Why every test must run and be traced anew, if so.
    everything: str | None = None
    # Why every test must run, though what is known of them still serves.
    runs_all: str | None = None
    # Whether to read and keep the index.
    uses_index: bool = True
    # Gives those of some failures that base has too.
    on_base: Callable[[list[Observation]], Iterable[Observation]] | None = None


class HeadRun(Struct, frozen=True, dict=True):
    # None when no test needed to run.
    run: Run | None
    observations: tuple[Observation, ...]
    # As of this run. None where the run was cut short or was one shard.
    index: TraceIndex | None
    # Why every test ran, if it did.
    doubt: str | None
    # The tests that newly failed while others were left out, by selection or for another shard.
    provisional: tuple[str, ...] = ()

    @property
    def counts(self) -> TestCounts:
        collected = len(self.run.tests) if self.run else 0
        total = self.index.total if self.index else collected
        return TestCounts(len(self.run.chosen) if self.run else 0, total)

    @cached_property
    def repeatable(self) -> bool:
        is_flaky = any(each.rule == FLAKY for each in self.observations)
        return not is_flaky and not (self.run and used_service(self.run))


def run_head(suite: Suite, demand: Demand) -> HeadRun:
    source = suite.side.source
    before = load_index(suite) if demand.uses_index else None
    selection = _select(suite, demand, before)
    plan = whole = replace(
        demand.plan, trace=demand.uses_index or bool(demand.plan.lines), coverage=True
    )
    chosen = plan_for(selection, before, suite.named) if before and not selection.doubt else None
    if chosen and demand.runs_all:
        # What the other tests touch is known, and tracing can double their time.
        plan = replace(whole, untraced=chosen.skip)
    elif chosen:
        if chosen.files == () and not chosen.must_compile:
            return HeadRun(None, (), before, None)
        plan = replace(chosen, trace=True, lines=plan.lines)
    run = suite.run(plan)
    is_selected = bool(chosen) and not (demand.runs_all or run.widened)
    if is_selected and not run.loaded_all:
        # A test file may need another to have been collected first.
        run, is_selected = suite.run(whole), False
    before = before or TraceIndex()
    is_partial = is_selected or plan.shard is not None
    known = (
        before.failing if is_partial else before.failing | _slow_and_old(suite, run, before, demand)
    )
    seen = Retry(suite, run, is_partial, known).observations()
    disturbed = _disturbed_by_tracing(suite, run, plan, seen)
    observations = tuple(each for each in seen if each.symbol not in disturbed)
    failing = _failing(seen)
    provisional = [n for n, how in failing.items() if is_partial and how != before.failing.get(n)]
    failing |= dict.fromkeys(provisional, ())
    after = None
    if run.traces and run.loaded_all and not run.trouble and not plan.shard:
        collected = _collected(plan, before) if is_selected or plan.untraced else None
        after = learn(
            run, source, failing, before, collected=collected, outlined=selection.outlines
        )
        # A failure of the run as a whole would be forgotten by the next selection.
        if demand.uses_index and all(each.symbol for each in observations) and _is_unmoved(source):
            save_index(suite, after)
    doubt = None if is_selected else demand.everything or demand.runs_all or selection.doubt
    return HeadRun(run, observations, after, doubt, tuple(provisional))


def _select(suite: Suite, demand: Demand, index: TraceIndex | None) -> Selection:
    base = demand.diff.base
    if demand.everything or not index or not base:
        return Selection(doubt=demand.everything or "no earlier run is known")
    selection = select(index, suite.side.source)
    # The other checks look at the whole change, not just at what is new since the last run.
    return selection | running_lines(demand.plan.lines, index, selection.outlines)


def _collected(plan: RunPlan, index: TraceIndex) -> Iterable[str]:
    return {test.file for test in index.tests if test} if plan.files is None else plan.files


def _slow_and_old(
    suite: Suite, run: Run, index: TraceIndex, demand: Demand
) -> dict[str, tuple[str, ...]]:
    """Return the signatures of slow failures that base has too, so that they need no retry."""
    unknown = [name for name in run.failed if not index.failing.get(name)]
    if not demand.on_base or sum(run.seconds.get(name, 0) for name in unknown) < _SLOW_SECONDS:
        return {}
    failures = (each for each in run.failures if each.test in run.tests)
    try:
        return _failing(list(demand.on_base([observe(e, suite.side.source) for e in failures])))
    except UnavailableError:
        return {}


def _disturbed_by_tracing(
    suite: Suite, run: Run, plan: RunPlan, seen: list[Observation]
) -> set[str]:
    """Return the tests that fail only when traced, as one at the recursion limit may.

    Retries are not traced, so these look flaky. Each is remembered as failing, and always runs.
    """
    flaky = [run.tests[each.symbol] for each in seen if each.rule == FLAKY and each.symbol]
    if not flaky or not plan.trace:
        return set()
    traced = replace(alone(flaky), trace=True, lines=plan.lines)
    failed = set(suite.run(traced).failed)
    # Twice, since a test that is really flaky may well fail once more.
    return failed and failed.intersection(suite.run(traced).failed)


def _failing(observations: list[Observation]) -> dict[str, tuple[str, ...]]:
    failing: dict[str, tuple[str, ...]] = {each.symbol or "": () for each in observations}
    for each in observations:
        if each.symbol and each.signature and each.rule not in (FLAKY, ORDER_DEPENDENT):
            failing[each.symbol] += (each.signature,)
    return failing


def _is_unmoved(source: Source) -> bool:
    """Tell whether no file was edited during the run, and so tested in either form."""
    if not source.is_checkout:
        return True
    now = Source.of_working_tree(source.repository, source.history).tree
    return all(now.get(path) == entry for path, entry in source.tree.items())
