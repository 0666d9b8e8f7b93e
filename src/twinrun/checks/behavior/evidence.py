"""The differences found so far, a few of each sort, and the changed lines that go with them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from twinrun.checks.behavior.compare import Difference, Effect, Judge
from twinrun.checks.behavior.rank import TESTED, gravity, merit
from twinrun.checks.behavior.targets import Spot, Target, Targets
from twinrun.checks.behavior.wire import Raised
from twinrun.checks.behavior.workers import Twins

_KEPT_OF_A_SORT = 2
# After this many that did not repeat, differences of that sort in that call are taken for noise.
_MOST_FLUKES = 2


@dataclass
class Sort:
    best: list[Difference] = field(default_factory=list)
    # A test or example that the change edits shows it as it stands.
    is_tested: bool = False

    def score(self, difference: Difference) -> float:
        is_meant = self.is_tested and difference.effect is not Effect.GONE
        return merit(difference) + (TESTED if is_meant else 0)


class Evidence:
    def __init__(self, targets: Targets, judge: Judge, twins: Twins) -> None:
        self.sorts: dict[object, Sort] = defaultdict(Sort)
        self.ran: Counter[int] = Counter()
        self.targets, self._judge, self._twins = targets, judge, twins
        self._showed: dict[object, Counter[int]] = defaultdict(Counter)
        self._flukes: Counter[object] = Counter()

    def note_run(self, lines: Iterable[int], differences: list[Difference]) -> None:
        spots = self.targets.spots.keys()
        self.ran.update(spots & lines)
        for symptom, each in {each.symptom: each for each in differences}.items():
            self._showed[symptom].update(spots & each.lines)

    def weigh(self, differences: Iterable[Difference]) -> int:
        """Keep those that improve on their sort and repeat. Return the number of new sorts."""
        hopeful = self._improvements(differences)
        runs = self._twins.run([each.program for each in hopeful.values()], seed=1)
        new = 0
        for (key, each), pair in zip(hopeful.items(), runs, strict=True):
            sort = self.sorts[key]
            if any(map(each.same_as, self._judge.differences(each.program, *pair))):
                new += 0 if sort.best else 1
                sort.best = [each, *sort.best][:_KEPT_OF_A_SORT]
            else:
                self._flukes[_fluke_key(each)] += 1
        return new

    def _improvements(self, differences: Iterable[Difference]) -> dict[object, Difference]:
        """The best of each sort, where it beats those that are kept."""
        hopeful: dict[object, Difference] = {}
        for each in differences:
            spots = self.suspects(each)
            if not spots or self._flukes[_fluke_key(each)] >= _MOST_FLUKES:
                continue
            is_direct = each.calls(spots[0].target.unit.own_name)
            key = (each.symptom, each.attribute or spots[0], gravity(each), is_direct)
            sort = self.sorts[key]
            sort.is_tested |= each.program.is_edited and each.program.distance == 0
            rivals = [*sort.best, hopeful[key]] if key in hopeful else sort.best
            if all(merit(each) > merit(rival) for rival in rivals):
                hopeful[key] = each
        return hopeful

    def suspects(self, difference: Difference) -> list[Spot]:
        """The edits that may be the cause, likeliest first, each at its likeliest line."""
        targets, showed = self.targets, self._showed[difference.symptom]
        frames = difference.after.stack if isinstance(difference.after, Raised) else ()
        stack = [targets.number(*frame) for frame in frames]
        innermost = next((line for line in reversed(stack) if _is_in_code(targets, line)), None)
        most = max(showed.values(), default=1)

        def suspicion(line: int) -> tuple[float, int]:
            share = (showed[line] + 0.5) / (self.ran[line] + 3)
            if difference.attribute:
                # One attribute seldom has two causes, so the line must run whenever it differs.
                share = share**0.5 * showed[line] / most
            share *= 1 if line in difference.own_lines else 0.6
            share *= 1 if _is_in_code(targets, line) else 0.7
            clues = (
                (1, line in stack[-1:]),
                (0.4, line == innermost),
                (0.1, line in stack),
                # A line of head is better to show than one that only base has.
                (-0.02, line < 0),
            )
            return share + sum(weight for weight, holds in clues if holds), -abs(line)

        found: dict[Target, Spot] = {}
        lines = targets.spots.keys() & {*difference.lines, *stack}
        for line in sorted(lines, key=suspicion, reverse=True):
            for spot in targets.spots[line]:
                found.setdefault(spot.target, spot)
        unplaced = [Spot(each, each.line) for each in self._unplaced(difference, bool(found))]
        if difference.effect is Effect.GONE and unplaced:
            return unplaced
        return [*found.values(), *(spot for spot in unplaced if spot.target not in found)]

    def _unplaced(self, difference: Difference, is_explained: bool) -> list[Target]:
        """Changes that ran no line, those that the program or its error names first."""
        after, all_ = difference.after, self.targets.unplaced
        if isinstance(after, Raised):
            if named := [t for t in all_ if f"'{t.unit.own_name}'" in after.message]:
                return sorted(named, key=lambda each: f"'{each.unit.module}'" not in after.message)
            places = set(after.stack)
            if raising := [
                t for t in all_ if any((t.unit.path, n) in places for n in t.edit.new_lines)
            ]:
                return raising
        text = " ".join([*difference.program.lines, difference.probe])
        all_ = [each for each in all_ if not each.unit.is_spoken_for]
        named = [t for t in all_ if all(word in text for word in t.unit.name.split(".")[:1])]
        named.sort(key=lambda each: each.unit.own_name not in text)
        return named[:3] if named or is_explained else all_[:3]


def _is_in_code(targets: Targets, line: int) -> bool:
    """In a changed function that head still has, as against one that only reads a changed name."""
    units = (spot.target.unit for spot in targets.spots.get(line, ()))
    return any(unit.new and unit.new.is_function for unit in units)


def _fluke_key(difference: Difference) -> object:
    lines = difference.program.lines
    subject = difference.variable or lines[min(difference.index, len(lines) - 1)].partition("(")[0]
    return difference.symptom, subject
