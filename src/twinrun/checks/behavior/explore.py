"""One search, from the two sides to what it found and what it covered."""

import logging
import re
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from twinrun.checks.behavior.causes import Case, by_cause, cases_of, with_intent
from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.corpus import Corpus
from twinrun.checks.behavior.difference import Effect
from twinrun.checks.behavior.findings import observation, prove
from twinrun.checks.behavior.intent import Judge
from twinrun.checks.behavior.memory import Memory, Searched
from twinrun.checks.behavior.mutate.call_index import CallIndex
from twinrun.checks.behavior.progress import Progress
from twinrun.checks.behavior.search import Budget, Search
from twinrun.checks.behavior.seeds import SeedCollector
from twinrun.checks.behavior.seeds.recorded import SeedRecorder
from twinrun.checks.behavior.seeds.sample import find_callers
from twinrun.checks.behavior.seeds.supplied import supplied_programs
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.symptoms import SymptomLog
from twinrun.checks.behavior.targets import Target, Targets
from twinrun.checks.behavior.wire import Raised, Startup
from twinrun.checks.behavior.workers import Worker, WorkerPair
from twinrun.checks.tests.callers import KnownCallers
from twinrun.model.check import ExecutedOn, Unchecked
from twinrun.model.finding import Observation
from twinrun.model.request import Depth, Request, Shard
from twinrun.runtime.session import Work
from twinrun.system.errors import UnavailableError

_log = logging.getLogger(__name__)

_STANDARD = Budget(programs=20_000, work=9_000_000, patience=2_000, quiet_work=300_000)
_FOR_A_REFACTOR = replace(_STANDARD, quiet_work=None)
_BRIEF = replace(_STANDARD, work=4_000_000)
_DEEP = Budget(programs=100_000, work=45_000_000, patience=10_000)
# More workers would only wait for the one process that makes up their programs.
_MOST_PAIRS = 3
_MOST_SHOWN = 10
_MOST_SHOWN_ON_REQUEST = 25


@dataclass(frozen=True)
class SearchOptions:
    request: Request
    seconds: float
    pytest_args: Sequence[str]
    env: Mapping[str, str]
    # False when another check reports the public names that are gone.
    shows_removals: bool
    use_cache: bool
    edits_tests: bool
    is_brief: bool
    judge: Judge
    is_accepted: Callable[[Observation], bool]
    # Gives the tests that call the functions in some files, if an earlier run has shown them.
    callers: Callable[[Iterable[str]], KnownCallers | None]
    supplied: Mapping[str, str]
    memory: Memory
    cores: int


@dataclass(frozen=True)
class Exploration:
    executed_on: ExecutedOn
    observations: tuple[Observation, ...]
    # The changed functions of which no changed line was compared.
    unreached: Mapping[Unit, Unchecked]
    counts: dict[str, int]
    was_cut_short: bool
    # The traced lines that ran in a statement that was compared.
    lines: Set[int]
    unused_seeds: Sequence[Unchecked]


def explore(
    base: SideFiles, head: SideFiles, targets: Targets, options: SearchOptions
) -> Exploration:
    """Search for differences with generated programs, in the sandbox."""
    with ExitStack() as stack:
        sides = [
            (role, stack.enter_context(side.session(Work.GENERATED)), setup)
            for role, side, setup in (
                ("base", base.side, targets.for_base()),
                ("head", head.side, targets.for_head()),
            )
        ]
        pairs = min(max(options.cores // 2, 1), _MOST_PAIRS)
        workers = [stack.enter_context(Worker(*each, options.env)) for each in sides * pairs]
        return _explore(WorkerPair(*workers), base, head, targets, options)


def _explore(
    workers: WorkerPair,
    base: SideFiles,
    head: SideFiles,
    targets: Targets,
    options: SearchOptions,
) -> Exploration:
    request = options.request
    deadline = time.monotonic() + options.seconds * 0.7
    expect_same = request.expect_same_behavior
    is_thorough = expect_same or request.depth is Depth.DEEP
    near = (
        path for unit in targets.units for ring in targets.places_around(unit) for path, _ in ring
    )
    known = None if is_thorough or not options.use_cache else options.callers(set(near))
    callers = find_callers(known, base, head, targets) if known else None
    _log.info(
        "recording %s",
        f"{len(callers.sample.tests)} tests that call the change"
        if callers
        else "the likeliest tests",
    )
    recorder = SeedRecorder(
        workers.head, base, head, targets, options.pytest_args, options.seconds / 4, options.memory
    )
    with ThreadPoolExecutor(1) as pool:
        collector = SeedCollector(recorder, targets, callers, pool)
        old, new = workers.startup()
        _require_an_import(targets, old, new)
        seeds = collector.seeds(base, head, old.catalog, use_cache=options.use_cache)
    supplied, unused_seeds = supplied_programs(options.supplied, head, old.catalog)
    seeds = replace(seeds, likely=[*supplied, *seeds.likely])

    own_targets = [each for each in targets.all if owns(request.shard, each.unit)]
    versions = (old.version, new.version) if old.version and new.version else None
    comparer = Comparer([*workers.base.places, *workers.head.places], versions)
    corpus = Corpus(targets, own_targets, CallIndex(old.catalog, [*seeds.likely, *seeds.unlikely]))
    progress = Progress(targets, own_targets)
    budget = _budget(options).for_edits(len(own_targets))
    symptoms = SymptomLog(targets, comparer, workers, keeps_variety=options.edits_tests)
    search = Search(workers, targets, corpus, progress, comparer, symptoms, budget, deadline)
    _log.info("%d likely seeds, %d in reserve; %s", len(seeds.likely), len(seeds.unlikely), budget)
    search.try_seeds(seeds)
    if waiting := _try_what_is_known(search, corpus, own_targets, options.memory):
        search.generate(waiting, _budget(options).for_edits(len(waiting)))
    found = cases_of(symptoms, workers, comparer)

    ours = [each for each in found if _is_ours(each, options)]
    fixed = {each.spot.target for each in ours if _is_fix(each) and not expect_same}
    cases = [each for each in ours if expect_same or not _is_fix(each)]
    observe = partial(observation, usage=comparer.usage, expect_same=expect_same)
    worth = by_cause(
        with_intent(cases, options.judge, symptoms, workers.head, comparer),
        targets,
        lambda case: options.is_accepted(observe(case, None)),
    )
    most = _MOST_SHOWN_ON_REQUEST if is_thorough else _MOST_SHOWN
    proven = prove(worth, workers, comparer, targets, most)
    _log.info("%d causes, %d confirmed", len(worth), len(proven))
    # The shrunk forms too, so that they need no shrinking the next time.
    found[:0] = [case for case, _ in proven]
    for unit in {each.unit for each in own_targets}:
        options.memory.keep(unit, _learned(unit, found, corpus, search))

    reach = progress.reach(old.errors | new.errors)
    return Exploration(
        executed_on=workers.head.executed_on,
        observations=tuple(observe(*each) for each in proven),
        unreached=reach.unreached,
        counts={
            "changed_lines": reach.lines,
            "lines_run": reach.lines_run,
            "seeds": len(seeds.likely) + len(seeds.unlikely),
            "calls_tried": search.tried,
            "used_to_crash": len(fixed - {group[0].spot.target for group in worth}),
            "causes_not_shown": max(0, len(worth) - most) if len(proven) == most else 0,
        },
        was_cut_short=search.was_cut_short,
        lines=progress.compared,
        unused_seeds=unused_seeds,
    )


def _try_what_is_known(
    search: Search, corpus: Corpus, targets: Sequence[Target], memory: Memory
) -> list[Target]:
    """Run an earlier search's programs, and return the targets that still need a search."""
    known = {unit: memory.recall(unit) for unit in dict.fromkeys(each.unit for each in targets)}
    differences = [pair for each in known.values() for pair in each.differences]
    search.symptoms.blamed.update((program.lines, line) for program, line in differences)
    search.try_all(program for program, _ in differences)
    search.try_all(program for each in known.values() for program in each.programs)
    done = {unit for unit, each in known.items() if each.ground == corpus.ground(unit)[1]}
    for unit in done:
        _log.info("%s was searched before, and nothing since has led further", unit.symbol)
    return [each for each in targets if each.unit not in done]


def _learned(unit: Unit, cases: Iterable[Case], corpus: Corpus, search: Search) -> Searched:
    own = (each for each in cases if each.spot.target.unit is unit)
    differences = [(each.difference.program, each.spot.in_head[1]) for each in own]
    programs, ground = corpus.ground(unit)
    return Searched(differences, programs, None if search.was_cut_short else ground)


def _budget(options: SearchOptions) -> Budget:
    request = options.request
    if request.depth is Depth.DEEP:
        return _DEEP
    if request.expect_same_behavior:
        return _FOR_A_REFACTOR
    return _BRIEF if options.is_brief else _STANDARD


def _is_ours(case: Case, options: SearchOptions) -> bool:
    """Return whether this shard, and this check, should report a difference."""
    shows_removals = options.shows_removals or options.request.expect_same_behavior
    is_owned = owns(options.request.shard, case.spot.target.unit)
    return is_owned and (shows_removals or not _is_removal(case))


def _is_fix(case: Case) -> bool:
    return case.difference.effect is Effect.FIXED


def _is_removal(case: Case) -> bool:
    """Return whether a public name, or a public function's parameter, is gone."""
    after, unit = case.difference.after, case.spot.target.unit
    if not isinstance(after, Raised) or after.stack or re.search(r"(^|\.)_(?!_init__)", unit.name):
        return False
    return case.difference.effect is Effect.GONE or not unit.keeps_signature


def owns(shard: Shard | None, unit: Unit) -> bool:
    """Return whether a unit is this shard's, by a hash that is the same on every machine."""
    return not shard or zlib.crc32(unit.symbol.encode()) % shard.count == shard.index - 1


def _require_an_import(targets: Targets, old: Startup, new: Startup) -> None:
    changed = {unit.module for unit in targets.units if unit.module}
    if changed and changed <= old.errors.keys() & new.errors.keys():
        name = min(changed)
        raise UnavailableError(
            f"{name} cannot be imported in the sandbox: {new.errors[name]}",
            "Give it the settings that it needs as `env` under [checks.behavior].",
        )
