"""Compare the sides once, with programs and with the project's tests, for the checks that ask."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from twinrun.checks.behavior.changes import Unit, UnitKind, changed_units
from twinrun.checks.behavior.explore import Exploration, SearchOptions, explore, owns
from twinrun.checks.behavior.intent import Intents, Judge
from twinrun.checks.behavior.memory import Memory
from twinrun.checks.behavior.replay import findings
from twinrun.checks.behavior.replay.aims import Aims
from twinrun.checks.behavior.replay.cost import Costs, measure_costs
from twinrun.checks.behavior.replay.run import Replay
from twinrun.checks.behavior.replay.setting import replayed
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Spot, Targets
from twinrun.checks.behavior.unreached import unreached_lines
from twinrun.checks.matching import finding_ids
from twinrun.checks.protocol import Task
from twinrun.checks.tests.callers import known_callers
from twinrun.checks.tests.suite import RUNNERS
from twinrun.model.check import ExecutedOn
from twinrun.model.finding import Intent, Observation
from twinrun.runtime.side import Side
from twinrun.system.errors import DamagedCacheError, UnavailableError
from twinrun.system.once import once
from twinrun.system.process.overlap import usable_cores

_log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 900
# The tests show which of them reach the change, and `public-api` reports removed names.
EARLIER_CHECKS = (*RUNNERS, "public-api")


@dataclass
class Examination:
    # This shard's part of the change.
    units: list[Unit]
    # False where all of it is new, and so has no earlier behavior to differ from.
    can_differ: bool
    search: Exploration | None = None
    # Why the search or the replay could not run.
    obstacle: UnavailableError | None = None
    # Where the tests were replayed, if any was.
    replayed_on: ExecutedOn | None = None
    tests: int = 0
    variations: int = 0
    compared: set[Spot] = field(default_factory=set)
    unreached: dict[str, tuple[int, ...]] = field(default_factory=dict)
    observations: tuple[Observation, ...] = ()
    costs: Costs | None = None


def examine(base: Side, head: Side, task: Task) -> Examination:
    earlier = {name: record for name, record in task.earlier.items() if name in EARLIER_CHECKS}
    settings = head.config.check("behavior")
    return _examine(head, base, replace(task, id="behavior", settings=settings, earlier=earlier))


@once
def _examine(head_side: Side, base_side: Side, task: Task) -> Examination:
    base, head = SideFiles(base_side), SideFiles(head_side)
    units = changed_units(base, head, task.focus)
    own = [unit for unit in units if owns(task.request.shard, unit)]
    result = Examination(own, bool(own) and any(map(_can_differ, units)))
    if not result.can_differ:
        return result
    _log.info("changed: %s", ", ".join(unit.symbol for unit in units))
    targets, held = Targets(units, base, head), ExitStack()
    judge = Intents(base_side, head_side, targets, task, held).judge

    memory = Memory(base_side, head_side, task)

    with held:
        replay = None
        with _unless_unavailable(result):
            # Now, while the tests that the replay may have to wait for are still running.
            base_side.environment.prepared()
        with _unless_unavailable(result):
            replay = held.enter_context(
                replayed(base_side, head_side, Aims(targets, base, head), task)
            )
        if _is_wanted("behavior", head_side, task):
            # A standalone program seldom reaches what only a request does.
            is_brief = bool(replay and replay.is_all_handlers and not task.seeds)
            with _unless_unavailable(result):
                options = _options(head, judge, memory, task, is_brief=is_brief)
                result.search = explore(base, head, targets, options)
                _show_early(result.search.observations, head_side, task)
        if replay and replay.tests:
            with _unless_unavailable(result):
                _add_replay(result, replay, head_side, judge, memory, task)
    memory.evict()
    searched = result.search.lines if result.search else ()
    result.unreached = unreached_lines(targets, own, searched, result.compared)
    return result


@contextmanager
def _unless_unavailable(result: Examination) -> Iterator[None]:
    """Note why a step cannot run, and go on with the next."""
    try:
        yield
    except DamagedCacheError:
        raise
    except UnavailableError as error:
        _log.info("left out: %s", error.message)
        result.obstacle = error


def _add_replay(
    result: Examination, replay: Replay, head: Side, judge: Judge, memory: Memory, task: Task
) -> None:
    result.replayed_on, result.tests = replay.players.head.session.executed_on, replay.tests
    search, may_vary = result.search, result.replayed_on is ExecutedOn.SANDBOX
    if _is_wanted("behavior", head, task):
        if may_vary and (known := memory.recall_variations()) is not None:
            replay.vary_as_before(known)
        elif may_vary:
            replay.vary(searched=set(result.units) - search.unreached.keys() if search else ())
            memory.keep_variations(replay.telling_variations())
        own = [each for each in replay.differences() if each[1][0].target.unit in result.units]
        told = {each.symbol for each in search.observations} if search else ()
        expect_same = task.request.expect_same_behavior
        cases = findings.with_intent(findings.cases_of(own, told), replay, judge)
        result.observations = tuple(
            findings.observations(
                cases, replay.players, partial(_is_accepted, head), expect_same=expect_same
            )
        )
        _show_early(result.observations, head, task)
        result.variations, result.compared = replay.variations, replay.compared()
    if _is_wanted("cost", head, task):
        result.costs = measure_costs(replay, result.units, may_grow=may_vary)


def _show_early(observations: Iterable[Observation], head: Side, task: Task) -> None:
    new = [o for o in observations if o.intent is not Intent.INTENDED and not _is_accepted(head, o)]
    if new and task.show_early:
        task.show_early("behavior", new)


def _is_wanted(check: str, head: Side, task: Task) -> bool:
    request = task.request
    if check == "behavior" and (request.expect_same_behavior or task.seeds):
        return True
    return (
        check in request.checks if request.checks else head.config.check(check).enabled is not False
    )


def _can_differ(unit: Unit) -> bool:
    """Tell whether a unit is old code, or new code that can act on old, as an override can."""
    is_plain_function = unit.new and unit.new.is_function and "." not in unit.name
    is_decorated = bool(unit.new and getattr(unit.new.node, "decorator_list", None))
    joins_old_code = unit.file and unit.file.old_path and (is_decorated or not is_plain_function)
    return bool(unit.old or unit.kind is UnitKind.OUTSIDE or joins_old_code)


def _is_accepted(head: Side, observation: Observation) -> bool:
    [own] = finding_ids("behavior", head.project, [observation])
    return any(entry.id == own for entry in head.config.accept)


def _options(
    files: SideFiles, judge: Judge, memory: Memory, task: Task, *, is_brief: bool
) -> SearchOptions:
    head = files.side
    tests, declared = head.config.check("pytest"), head.discovery.declaration("pytest")
    return SearchOptions(
        task.request,
        task.settings.timeout or DEFAULT_TIMEOUT,
        declared.args if tests.args is None else tests.args,
        {**declared.env, **(tests.env or {}), **(task.settings.env or {})},
        shows_removals="public-api" not in task.earlier,
        use_cache=task.use_cache,
        edits_tests=not task.diff.paths.isdisjoint(files.tests),
        is_brief=is_brief,
        judge=judge,
        is_accepted=partial(_is_accepted, head),
        callers=partial(known_callers, head, task),
        supplied=task.seeds,
        memory=memory,
        cores=task.jobs or usable_cores(),
    )
