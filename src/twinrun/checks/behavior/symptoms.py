"""The differences found so far, a few for each symptom, and the changed lines that ran in them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.difference import Difference, Effect
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.rank import difference_score, example_score
from twinrun.checks.behavior.targets import Spot, Target, Targets
from twinrun.checks.behavior.wire import Raised
from twinrun.checks.behavior.workers import WorkerPair

_KEPT_PER_SYMPTOM = 2
_MOST_OTHERS = 12
# After this many that did not repeat, differences of that sort in that call are taken for noise.
_MOST_UNREPEATED = 2


@dataclass
class SymptomGroup:
    best: list[Difference] = field(default_factory=list)
    # That of the first of them.
    score: float = -math.inf
    # By the changed lines that ran, and by what changed in the value. These have run only once.
    others: dict[object, Difference] = field(default_factory=dict)

    @property
    def examples(self) -> list[Difference]:
        """The best, and where tests ask for the change, some that may be an accident beside it."""
        others = (each for each in self.others.values() if all(each is not b for b in self.best))
        return [*self.best, *others] if self.best else []


class SymptomLog:
    def __init__(
        self,
        targets: Targets,
        comparer: Comparer,
        workers: WorkerPair,
        *,
        keeps_variety: bool = False,
    ) -> None:
        self._keeps_variety = keeps_variety
        self.groups: dict[object, SymptomGroup] = defaultdict(SymptomGroup)
        # The symptoms that a test or example which the change edits shows as it stands.
        self.tested: set[object] = set()
        self.ran: Counter[int] = Counter()
        # The changed lines under a guard of base that no input of the right types has run.
        self.special_lines = targets.guarded_lines
        # By program, the text of the line that an earlier search, with more to go by, blamed.
        self.blamed: dict[tuple[str, ...], str] = {}
        self.targets, self._comparer, self._workers = targets, comparer, workers
        self._showed: dict[object, Counter[int]] = defaultdict(Counter)
        # Each edit, with the effects that it is known to have.
        self._sorts: set[object] = set()
        self._unrepeated: Counter[object] = Counter()

    def note_run(self, lines: Set[int], differences: list[Difference], fit: Fit) -> None:
        spots = self.targets.spots.keys()
        if fit is Fit.RIGHT:
            self.special_lines -= lines
        self.ran.update(spots & lines)
        for symptom, each in {each.symptom: each for each in differences}.items():
            self._showed[symptom].update(spots & each.lines)

    def keep_repeatable(self, differences: Iterable[Difference]) -> int:
        """Keep the best differences that show again in a second run, and count the new sorts."""
        candidates = self._improvements(differences)
        runs = self._workers.run([each.program for each in candidates.values()], again=True)
        known = len(self._sorts)
        for (key, each), pair in zip(candidates.items(), runs, strict=True):
            group = self.groups[key]
            if any(map(each.same_as, self._comparer.differences(each.program, *pair))):
                self._sorts.add(
                    (next(self.suspects(each)).target, each.effect, each.fit is Fit.RIGHT)
                )
                group.score = example_score(each)
                group.best = [each, *group.best][:_KEPT_PER_SYMPTOM]
            else:
                self._unrepeated[_noise_key(each)] += 1
        return len(self._sorts) - known

    def _improvements(self, differences: Iterable[Difference]) -> dict[object, Difference]:
        """Return the best difference of each group, where it beats those that are kept."""
        candidates: dict[object, Difference] = {}
        scores: dict[object, float] = {}
        for each in differences:
            spot = next(self.suspects(each), None)
            if not spot or self._unrepeated[_noise_key(each)] >= _MOST_UNREPEATED:
                continue
            is_direct = each.calls(spot.target.unit.own_name)
            key = (each.symptom, each.attribute or spot, difference_score(each), is_direct)
            group = self.groups[key]
            if each.program.is_edited and each.program.distance == 0:
                self.tested.add(each.symptom)
            if self._keeps_variety and len(group.others) < _MOST_OTHERS:
                path = frozenset(self.targets.spots.keys() & each.lines)
                group.others.setdefault((path, changed_words(each)), each)
            if (score := example_score(each)) > scores.get(key, group.score):
                candidates[key], scores[key] = each, score
        return candidates

    def suspects(self, difference: Difference) -> Iterator[Spot]:
        """Yield the edits that may be the cause, likeliest first, each at its likeliest line."""
        if refusing := self._refusing_arguments(difference):
            yield Spot(refusing, refusing.line)
        found: dict[Target, Spot] = {}
        likelihoods = self._likelihoods(difference)
        for line in sorted(likelihoods, key=lambda each: (-likelihoods[each], abs(each))):
            for spot in self.targets.spots[line]:
                found.setdefault(spot.target, spot)
        if difference.effect is Effect.GONE and (gone := self._unplaced(difference, bool(found))):
            yield from (Spot(each, each.line) for each in gone)
            return
        yield from found.values()
        unplaced = self._unplaced(difference, bool(found))
        yield from (Spot(each, each.line) for each in unplaced if each not in found)

    def _refusing_arguments(self, difference: Difference) -> Target | None:
        """Return the function whose new parameters do not take a call, so that none of it ran."""
        after = difference.after
        if not isinstance(after, Raised) or after.stack or after.name != "TypeError":
            return None
        # Python names the function by its class too from 3.10 on.
        name = after.message.partition("()")[0]
        named = (each for each in self.targets.all if name in (each.unit.name, each.unit.own_name))
        return next((each for each in named if not each.unit.keeps_signature), None)

    def _likelihoods(self, difference: Difference) -> dict[int, float]:
        """Rate each changed line that ran as the cause of a difference."""
        targets, showed = self.targets, self._showed[difference.symptom]
        frames = difference.after.stack if isinstance(difference.after, Raised) else ()
        stack = [targets.number(*frame) for frame in frames]
        most = max(showed.values(), default=1) if difference.attribute else 0
        rates = {}
        for line in targets.spots.keys() & {*difference.lines, *stack}:
            share = (showed[line] + 0.5) / (self.ran[line] + 3)
            if most:
                # One attribute seldom has two causes, so the line must run whenever it differs.
                share = share**0.5 * showed[line] / most
            share *= 1 if line in difference.own_lines else 0.6
            share *= 1 if line in targets.lines_in_code else 0.7
            # A line of head is better to show than one that only base has.
            rates[line] = share - 0.02 * (line < 0)
        innermost = [line for line in stack if line in targets.lines_in_code][-1:]
        blamed = self.blamed.get(difference.program.lines)
        earlier = [
            n for n in rates if blamed and blamed in (s.in_head[1] for s in targets.spots[n])
        ]
        for weight, lines in ((2, earlier), (1, stack[-1:]), (0.4, innermost), (0.1, stack)):
            for line in rates.keys() & lines:
                rates[line] += weight
        return rates

    def _unplaced(self, difference: Difference, is_explained: bool) -> list[Target]:
        """Return the changes that run no line, first those that the program or its error names."""
        after, all_ = difference.after, self.targets.unplaced
        if isinstance(after, Raised):
            if lost := [t for t in all_ if after.message == f"No module named '{t.unit.module}'"]:
                return lost
            if named := [t for t in all_ if f"'{t.unit.own_name}'" in after.message]:
                return sorted(named, key=lambda each: f"'{each.unit.module}'" not in after.message)
            places = set(after.stack)
            if raising := [
                t for t in all_ if any((t.unit.path, n) in places for n in t.edit.new_lines)
            ]:
                return raising
        text = " ".join([*difference.program.lines, difference.probe])
        all_ = [each for each in all_ if not each.unit.is_added_or_removed_name]
        named = [t for t in all_ if all(word in text for word in t.unit.name.split(".")[:1])]
        named.sort(key=lambda each: each.unit.own_name not in text)
        return named[:3] if named or is_explained else all_[:3]


def changed_words(difference: Difference) -> frozenset[str]:
    """Return the words that only one side's value has."""
    before, after = (re.findall(r"\w+", str(e)) for e in (difference.before, difference.after))
    return frozenset(before) ^ frozenset(after)


def _noise_key(difference: Difference) -> object:
    lines = difference.program.lines
    subject = difference.variable or lines[min(difference.index, len(lines) - 1)].partition("(")[0]
    return difference.symptom, subject
