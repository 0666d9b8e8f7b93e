"""The programs worth mutating, and the choice of what to try next."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from random import Random

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.mutate import mutate
from twinrun.checks.behavior.mutate.call_index import CallIndex
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sequences import from_signature
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seen import kind_of
from twinrun.checks.behavior.sweep import sweep
from twinrun.checks.behavior.sweep.objects import of_each_class
from twinrun.checks.behavior.targets import Target, Targets
from twinrun.checks.behavior.wire import PublicCallable, Raised, Run, Seen
from twinrun.guest.behavior.observe import VALUE
from twinrun.guest.behavior.tracing import line_of
from twinrun.system.turns import in_turn

_SHARE_FOR_SWEEPS = 0.5
_PARENTS_AT_ONCE = 3
_MOST_STEPS = 250


@dataclass(eq=False)
class CorpusEntry:
    program: Program
    # The watched lines that each statement ran.
    lines: list[frozenset[int]]
    classes: dict[str, Sequence[str]]
    operands: Sequence[tuple[str, str]]
    # Slow, long, ill-typed and failing programs make poor parents.
    penalty: float
    # Whether it was the first to take some path.
    is_first: bool
    picks: int = 0

    @cached_property
    def route(self) -> frozenset[int]:
        return frozenset[int]().union(*self.lines)


@dataclass
class _Sweeps:
    """The state of the sweeps for one changed unit."""

    steps: Iterator[Program] = field(default_factory=lambda: iter(()))
    parents: set[CorpusEntry] = field(default_factory=set)
    routes: Counter[frozenset[int]] = field(default_factory=Counter)
    rounds: int = 0


class Corpus:
    def __init__(self, targets: Targets, own_targets: Sequence[Target], calls: CallIndex) -> None:
        self._targets, self._own_targets, self._calls = targets, own_targets, calls
        self._random = Random(0)
        self._features: set[int] = set()
        self._all: list[CorpusEntry] = []
        self._by_line: dict[int, list[CorpusEntry]] = defaultdict(list)
        self._lines: dict[Target, list[int]] = defaultdict(list)
        for line, spots in targets.spots.items():
            for spot in spots:
                self._lines[spot.target].append(line)
        edits = Counter(target.unit for target in own_targets)
        # New code matters only where old code leads to it, and that has changed too.
        self._weights = {
            t: (1 if t.unit.old else 0.5) / math.sqrt(edits[t.unit]) for t in own_targets
        }
        self._sweeps = {unit: _Sweeps() for unit in edits}
        self._approaches: dict[Target, list[list[int]]] = {}
        self._signatures: dict[Target, list[tuple[PublicCallable, PublicCallable | None]]] = {}
        # The work spent on each target since it last showed something new.
        self.spent: Counter[Target] = Counter()

    def add(self, program: Program, base: Run, head: Run, fit: Fit) -> bool:
        """Keep a program that a person wrote or that takes a new path. Return whether it is new."""
        results = [step.values.get(VALUE, "") for step in base.steps]
        features = {*head.features, *(~each for each in base.features)}
        is_usable = bool(results) and not isinstance(results[-1], Raised)
        # A path counts as new again when it is first taken by a sound call.
        features |= {each ^ 1 for each in features} if is_usable and fit is Fit.RIGHT else set()
        is_new = not features <= self._features
        is_head_only = any(isinstance(e, Raised) and e.is_missing_name for e in results[-1:])
        if head.stopped or base.stopped or is_head_only or not (is_new or program.distance == 0):
            return False
        self._features |= features
        steps = zip(base.steps, head.steps, strict=False)
        lines = [frozenset([*new.lines, *(-line for line in old.lines)]) for old, new in steps]
        classes = {
            name: _classes(step.values.get(VALUE, "")) for name, step in base.variables.items()
        }
        penalty = (1 + head.work / 700) * (1 + min(program.size, 1500) / 400)
        penalty *= (1 if is_usable else 2.5) * (1 if fit is Fit.RIGHT else 4)
        classes[""] = _classes(results[-1]) if results else ()
        parent = CorpusEntry(
            program, lines, classes, head.operands + base.operands, penalty, is_new
        )
        self._all.append(parent)
        for line in head.lines.union(*lines):
            self._by_line[line].append(parent)
        return is_new

    def ground(self, unit: Unit) -> tuple[list[Program], int]:
        """Return the programs that first took each path through a unit, and count their steps."""
        lines = self._targets.lines_of(unit)
        entries = (each for line in sorted(lines) for each in self._by_line.get(line, ()))
        steps = (line_of(each) if each > 0 else -line_of(~each) for each in self._features)
        programs = [each.program for each in dict.fromkeys(entries) if each.is_first]
        return programs, sum(line in lines for line in steps)

    def keep_to(self, targets: Sequence[Target]) -> None:
        """Propose nothing more for the other targets."""
        self._own_targets = targets
        self._sweeps = {each.unit: self._sweeps[each.unit] for each in targets}

    def first_calls(self) -> list[Program]:
        """Return a few calls of each changed function, made from its signature."""
        firsts = {target.unit: target for target in self._own_targets}.values()
        calls = (self._from_signature(each) for each in firsts for _ in range(4))
        return [each for each in calls if each]

    def propose(self) -> tuple[Target, Program | None]:
        random = self._random
        rivals = (random.choice(self._own_targets) for _ in range(3))
        target = min(rivals, key=lambda each: self.spent[each] / self._weights[each])
        if random.random() < _SHARE_FOR_SWEEPS and (step := self._next_step(target)):
            return target, step
        line, parents = self._parents(target)
        is_reached = any(each in self._by_line for each in self._lines[target])
        if not parents or random.random() < (0.06 if is_reached else 0.4):
            fresh = self._from_signature(target)
            if fresh or not parents:
                return target, fresh
        drawn = (random.choice(parents) for _ in range(3))
        parent = min(drawn, key=lambda each: (each.picks + 4) * each.penalty)
        parent.picks += 1
        values = ValueMaker(random, self._calls, target)
        return target, mutate(
            Draft(self._focus(parent, line), values, parent.classes, parent.operands)
        )

    @property
    def has_swept(self) -> bool:
        """Tell whether each changed unit has had its first sweeps."""
        return all(each.rounds > 1 for each in self._sweeps.values())

    def _next_step(self, target: Target) -> Program | None:
        """Return the next program of a unit's sweeps, which take the plainest parents first."""
        sweeps = self._sweeps[target.unit]
        if step := next(sweeps.steps, None):
            return step
        values, drafts = ValueMaker(self._random, self._calls, target), []
        for _ in range(_PARENTS_AT_ONCE):
            line, parents = self._parents(target)
            # One that takes a path that no swept one did comes first.
            if parent := min(
                (each for each in parents if each not in sweeps.parents),
                key=lambda each: (
                    each.penalty * (1 + each.program.distance) * 8 ** sweeps.routes[each.route]
                ),
                default=None,
            ):
                sweeps.parents.add(parent)
                sweeps.routes[parent.route] += 1
                drafts.append(Draft(self._focus(parent, line), values, parent.classes, ()))
        sources = [*map(sweep, drafts), *([] if sweeps.rounds else [of_each_class(values)])]
        sweeps.steps = in_turn(islice(each, _MOST_STEPS) for each in sources)
        sweeps.rounds += 1
        return next(sweeps.steps, None)

    def _parents(self, target: Target) -> tuple[int, list[CorpusEntry]]:
        """Return a line of the target, or the nearest that ran, and the programs that run it."""
        random, by_line = self._random, self._by_line
        ran = [line for line in self._lines[target] if line in by_line]
        if not ran or random.random() < 0.3:
            if target not in self._approaches:
                self._approaches[target] = list(self._targets.approaches(target))
            rings = [[n for n in ring if n in by_line] for ring in self._approaches[target]]
            rings = [ring for ring in rings if ring] or [ran]
            # A caller that did not change with the function is where a regression often shows.
            ran = random.choice(rings[:2]) if ran else rings[0]
        if ran:
            # A line that few programs run leads to less explored ground.
            line = min(random.choices(ran, k=2), key=lambda each: len(by_line[each]))
            return line, by_line[line]
        word = target.unit.name.partition(".")[0]
        tries = random.choices(self._all, k=30) if self._all else []
        return 0, [p for p in tries if any(word in line for line in p.program.lines)] or tries

    def _focus(self, parent: CorpusEntry, line: int) -> Program:
        """Return the program to mutate: often one statement of a long one, with what it needs."""
        program, random = parent.program, self._random
        places = [index for index, lines in enumerate(parent.lines) if line in lines]
        if len(program.lines) < 4 or not places or random.random() < 0.15:
            return program
        statements = program.statements
        index = random.choice(places)
        if not statements[index].is_expression:
            # What it makes may show its behavior only once it is used.
            names = set(statements[index].binds)
            users = [index]
            for later in range(index + 1, len(statements)):
                if statements[later].reads & names:
                    names |= statements[later].binds
                    users.append(later)
            index = random.choice(users[-4:])
        return program.slice(index, keep_calls=random.random() < 0.5)

    def _from_signature(self, target: Target) -> Program | None:
        if target not in self._signatures:
            self._signatures[target] = next(
                filter(None, map(self._public_ways, self._targets.callers(target))), []
            )
        if not self._signatures[target]:
            return None
        entry, method = self._random.choice(self._signatures[target])
        return from_signature(ValueMaker(self._random, self._calls, target), entry, method)

    def _public_ways(self, names: set[str]) -> list[tuple[PublicCallable, PublicCallable | None]]:
        catalog = [*(e for e in self._calls.catalog if not e.bases), *self._calls.concrete_classes]
        own: list[tuple[PublicCallable, PublicCallable | None]] = [
            (entry, None) for entry in catalog if {entry.defined_as, entry.name} & names
        ]
        return own + [(e, m) for e in catalog for m in e.methods if m.defined_as in names]


def _classes(seen: Seen) -> Sequence[str]:
    is_object = isinstance(seen, str) and seen.startswith("<")
    return str(seen)[1:-1].split() if is_object else [kind_of(seen)]
