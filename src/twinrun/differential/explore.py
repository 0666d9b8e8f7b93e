"""One search, from the two sides to what it found and what it covered."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random
from typing import TYPE_CHECKING

from twinrun.differential.causes import Case, by_cause
from twinrun.differential.changes import Kind, Unit, changed_units
from twinrun.differential.compare import Effect, Judge
from twinrun.differential.corpus import Corpus
from twinrun.differential.findings import observation, prove
from twinrun.differential.layout import Layout, is_changelog
from twinrun.differential.mutate.lore import Lore
from twinrun.differential.program import Program
from twinrun.differential.search import Budget, Search
from twinrun.differential.seeds import recorded_seeds, written_seeds
from twinrun.differential.targets import Targets
from twinrun.differential.wire import Hello, Raised
from twinrun.differential.workers import Twins, Worker
from twinrun.errors import UnavailableError
from twinrun.git import Diff
from twinrun.model.check import ExecutedOn
from twinrun.model.finding import Observation
from twinrun.model.request import Depth, Request, Shard
from twinrun.runtime.session import Work

if TYPE_CHECKING:
    from twinrun.runtime.side import Side

_STANDARD = Budget(programs=20_000, work=9_000_000, patience=2_000)
_DEEP = Budget(programs=100_000, work=45_000_000, patience=10_000)
_MOST_SHOWN = 10
_MOST_SHOWN_ON_REQUEST = 25


@dataclass(frozen=True)
class Options:
    request: Request
    seconds: float
    pytest_args: Sequence[str]
    env: Mapping[str, str]
    # False when another check reports the public names that are gone.
    shows_removals: bool


@dataclass(frozen=True)
class Exploration:
    executed_on: ExecutedOn
    observations: tuple[Observation, ...]
    # The changed functions, and those of them of which no changed line ran.
    functions: tuple[str, ...]
    unreached: tuple[str, ...]
    counts: dict[str, int]
    was_cut_short: bool


def explore(base_side: Side, head_side: Side, diff: Diff, options: Options) -> Exploration | None:
    """None if nothing that could alter behavior has changed."""
    base, head = Layout(base_side), Layout(head_side)
    units = changed_units(base, head, diff)
    # What is only added has no earlier behavior to differ from.
    if not any(_owns(options.request.shard, each) for each in units) or not any(
        each.old or each.kind is Kind.OUTSIDE or _joins_old_code(each) for each in units
    ):
        return None
    targets = Targets(units, base, head)
    with ExitStack() as stack:
        workers = []
        for role, side, setup in (
            ("base", base_side, targets.for_base),
            ("head", head_side, targets.for_head),
        ):
            session = stack.enter_context(side.session(Work.GENERATED))
            workers.append(stack.enter_context(Worker(role, session, setup(), options.env)))
        return _explore(Twins(*workers), base, head, targets, diff, options, session.executed_on)


def _explore(
    twins: Twins,
    base: Layout,
    head: Layout,
    targets: Targets,
    diff: Diff,
    options: Options,
    executed_on: ExecutedOn,
) -> Exploration:
    request = options.request
    deadline = time.monotonic() + options.seconds * 0.7
    old, new = twins.base.hello(), twins.head.hello()
    _require_an_import(targets, old, new)
    with ThreadPoolExecutor(1) as pool:
        arguments = (twins.head, base, head, targets, options.pytest_args, options.seconds / 4)
        recording = pool.submit(recorded_seeds, *arguments)
        seeds = _ordered(
            [*written_seeds(base, head, targets, old.catalog), *recording.result()], targets
        )

    aims = [each for each in targets.all if _owns(request.shard, each.unit)]
    versions = (old.version, new.version) if old.version and new.version else None
    judge = Judge([*twins.base.places, *twins.head.places], versions)
    corpus = Corpus(targets, aims, Lore(old.catalog, seeds))
    budget = _DEEP if request.depth is Depth.DEEP else _STANDARD
    search = Search(twins, targets, corpus, judge, budget.for_edits(len(aims)), deadline)
    search.run(seeds)

    expect_same = request.expect_same_behavior
    causes = by_cause(search.evidence, twins.head, judge, _changelog(diff))
    causes = [cases for cases in causes if _owns(request.shard, cases[0].spot.target.unit)]
    if not options.shows_removals and not expect_same:
        causes = [cases for cases in causes if not _is_removal(cases[0])]
    worth = [c for c in causes if expect_same or c[0].difference.effect is not Effect.MENDED]
    most = _MOST_SHOWN_ON_REQUEST if expect_same or budget is _DEEP else _MOST_SHOWN
    proven = prove(worth, twins, judge, targets, most)

    spots = [(line, s) for line, some in targets.spots.items() for s in some if s.target in aims]
    reached = {spot.target.unit for line, spot in spots if line in search.compared}
    functions = {t.unit: None for t in aims if t.unit.kind is Kind.FUNCTION and t.unit.new}
    changed = {(s.target.unit, s.line) for n, s in spots if n > 0 and s.target.unit in functions}
    ran = changed & {(s.target.unit, s.line) for n, s in spots if n > 0 and n in search.compared}
    return Exploration(
        executed_on,
        tuple(observation(*each, expect_same=expect_same) for each in proven),
        tuple(unit.symbol for unit in functions),
        tuple(unit.symbol for unit in functions if unit not in reached),
        {
            "changed_functions": len(functions),
            "functions_reached": len(reached & functions.keys()),
            "changed_lines": len(changed),
            "lines_run": len(ran),
            "seeds": len(seeds),
            "calls_tried": search.tried,
            "used_to_crash": len(causes) - len(worth),
            "causes_not_shown": max(0, len(worth) - most) if len(proven) == most else 0,
        },
        search.was_cut_short,
    )


def _is_removal(case: Case) -> bool:
    """Of a public name, or of a public function's parameter."""
    after, unit = case.difference.after, case.spot.target.unit
    if not isinstance(after, Raised) or after.stack or re.search(r"(^|\.)_(?!_init__)", unit.name):
        return False
    return case.difference.effect is Effect.GONE or not unit.keeps_signature


def _owns(shard: Shard | None, unit: Unit) -> bool:
    return not shard or zlib.crc32(unit.symbol.encode()) % shard.count == shard.index - 1


def _joins_old_code(unit: Unit) -> bool:
    """A new method may override an inherited one, and a new statement may fill an old table."""
    is_plain_function = unit.new and unit.new.is_function and "." not in unit.name
    is_decorated = bool(unit.new and getattr(unit.new.node, "decorator_list", None))
    return bool(unit.file and unit.file.old_path) and (is_decorated or not is_plain_function)


def _require_an_import(targets: Targets, old: Hello, new: Hello) -> None:
    changed = {unit.module for unit in targets.units if unit.module}
    if changed and changed <= old.errors.keys() & new.errors.keys():
        name = min(changed)
        raise UnavailableError(
            f"{name} cannot be imported in the sandbox: {new.errors[name]}",
            "Give it the settings that it needs as `env` under [checks.behavior].",
        )


def _ordered(seeds: list[Program], targets: Targets) -> list[Program]:
    """Those that name changed code first, since a large suite outlasts the budget."""
    Random(0).shuffle(seeds)
    changed = {word for unit in targets.units for word in unit.name.split(".")}
    groups: dict[str, list[Program]] = {}
    rest = []
    for seed in seeds:
        words = set(re.findall(r"\w+", " ".join(seed.lines)))
        if named := (words & changed or words & targets.names):
            groups.setdefault(min(named, key=lambda w: (len(groups.get(w, ())), w)), []).append(
                seed
            )
        else:
            rest.append(seed)
    edited = [seed for seed in seeds if seed.is_edited][:600]
    in_turn = chain.from_iterable(zip_longest(*groups.values(), rest))
    return list(dict.fromkeys([*edited, *filter(None, in_turn)]))


def _changelog(diff: Diff) -> str:
    logs = (change for change in diff if is_changelog(change.path))
    lines = (
        line
        for change in logs
        for number, line in enumerate(change.new.splitlines(), 1)
        if number in change.added_lines
    )
    return b"\n".join(lines).decode(errors="replace")
