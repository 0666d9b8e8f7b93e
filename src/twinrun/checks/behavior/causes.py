"""Group the differences by the edit that causes them.

Where several edits ran, head is imported again with one function as it was on base. If the
difference goes away, that function is the cause.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.compare import Comparer, is_restored
from twinrun.checks.behavior.difference import MISSING, Difference, Effect
from twinrun.checks.behavior.intent import Judge, Judgement, Kind
from twinrun.checks.behavior.luck import by_luck, from_surroundings
from twinrun.checks.behavior.rank import cause_score, example_score
from twinrun.checks.behavior.reverts import Revert, whole
from twinrun.checks.behavior.seen import kind_of
from twinrun.checks.behavior.symptoms import SymptomLog, changed_words
from twinrun.checks.behavior.targets import Spot, Targets
from twinrun.checks.behavior.wire import Raised
from twinrun.checks.behavior.workers import Worker, WorkerPair
from twinrun.model.finding import Intent
from twinrun.system.scrub import mask_locations

_log = logging.getLogger(__name__)

_MOST_EXAMINED = 400
_MOST_SUSPECTS = 4
_MOST_REVERTS = 40
# Further causes in one function, or with one error, are often the same mistake. Others go first.
_REPEAT = 12


@dataclass(frozen=True)
class Case:
    difference: Difference
    spot: Spot
    score: float
    judgement: Judgement = field(default_factory=Judgement)

    def runs(self, spot: Spot, targets: Targets) -> bool:
        return any(spot in targets.spots.get(line, ()) for line in self.difference.lines)


def cases_of(symptoms: SymptomLog, workers: WorkerPair, comparer: Comparer) -> list[Case]:
    """Return each kept difference with the edit that caused it, the likeliest accident first."""
    units, special = symptoms.targets.units, symptoms.special_lines
    kept = [each for group in symptoms.groups.values() for each in group.examples]
    idle = by_luck(kept, workers, comparer, special) | from_surroundings(kept, workers, units)
    _log.info("%d differences, of which %d say nothing of the change", len(kept), len(idle))
    differences = [each for position, each in enumerate(kept) if position not in idle]
    differences.sort(key=example_score, reverse=True)
    suspects = [list(symptoms.suspects(each)) for each in differences]
    blamed = _by_reverting(differences, suspects, workers.head, comparer)
    spots = (blamed.get(number) or each[0] for number, each in enumerate(suspects))
    return [
        Case(each, spot, example_score(each) + cause_score(each, spot.target.unit, special))
        for each, spot in zip(differences, spots, strict=True)
    ]


def with_intent(
    cases: list[Case], judge: Judge, symptoms: SymptomLog, head: Worker, comparer: Comparer
) -> Iterator[Case]:
    by_unit = defaultdict(list)
    for case in cases:
        by_unit[case.spot.target.unit].append(case)
    for unit, own in by_unit.items():
        differences = [case.difference for case in own]
        kinds = [
            Kind(e.effect, e.error, e.symptom in symptoms.tested, e.is_plain) for e in differences
        ]
        removed = partial(removed_by, differences, head, comparer)
        for case, judgement in zip(own, judge(unit, kinds, removed), strict=True):
            line = judgement.revert and judgement.revert.line
            spot = symptoms.targets.spot_at(unit, line) if line else case.spot
            yield replace(case, spot=spot, judgement=judgement)


def removed_by(
    differences: Sequence[Difference], head: Worker, comparer: Comparer, revert: Revert
) -> list[int]:
    """Return the positions of the differences that go when something is taken back."""
    runs = head.run([each.program for each in differences], {revert.path: revert.text})
    return [n for n, run in enumerate(runs) if is_restored(differences[n], run, comparer)]


def by_cause(
    cases: Iterable[Case], targets: Targets, is_accepted: Callable[[Case], bool]
) -> list[list[Case]]:
    """Group the cases of one cause and intent. An accepted one hides no other."""
    groups: dict[tuple[bool, bool], list[list[Case]]] = defaultdict(list)
    for case in sorted(cases, key=lambda each: -each.score):
        rivals = groups[is_accepted(case), case.judgement.intent is Intent.INTENDED]
        if group := next((g for g in rivals if _is_same_fault(g[0], case, targets)), None):
            group.append(case)
        else:
            rivals.append([case])
    # A crash that is an accident for one input is not the meant change for another.
    accidents = [group[0] for group in groups[False, False]]
    groups[False, True] = [
        group
        for group in groups[False, True]
        if not any(_is_one_crash(e, group[0]) for e in accidents)
    ]
    return [group for key in sorted(groups) for group in _with_repeats_later(groups[key])]


def _with_repeats_later(groups: list[list[Case]]) -> list[list[Case]]:
    repeats: Counter[object] = Counter()
    scored = []
    for group in groups:
        unit, difference = group[0].spot.target.unit, group[0].difference
        keys: list[object] = [Effect.GONE if difference.effect is Effect.GONE else unit]
        if isinstance(difference.after, Raised) and difference.after.message:
            keys.append((unit.path, difference.after.message[:24]))
        penalty = _REPEAT * max(repeats[each] for each in keys) + min(repeats[unit.path], 4)
        scored.append((group[0].score - penalty, group))
        repeats.update([*keys, unit.path])
    return [group for _, group in sorted(scored, key=lambda pair: -pair[0])]


def _is_same_fault(one: Case, other: Case, targets: Targets) -> bool:
    first, second = one.spot.target.unit, other.spot.target.unit
    if one.difference.effect is other.difference.effect is Effect.GONE:
        return first.name.partition(".")[0] == second.name.partition(".")[0]
    if one.difference.attribute and one.difference.attribute == other.difference.attribute:
        return True
    if _new_refusal(one, targets) and _new_refusal(one, targets) == _new_refusal(other, targets):
        return True
    if _other_class(one) and _other_class(one) == _other_class(other):
        return True
    if first.path == second.path and _is_one_crash(one, other):
        return True
    if first is not second and _is_one_symptom_of_a_class(one, other):
        return True
    if one.spot == other.spot or first is not second:
        return one.spot == other.spot
    # Two lines of one function are two causes only where each can act without the other.
    ran = [case.runs(rival.spot, targets) for case, rival in ((one, other), (other, one))]
    is_alike = one.difference.symptom[:3] == other.difference.symptom[:3]
    return all(ran) or (any(ran) and (is_alike or one.spot.target is other.spot.target))


def _is_one_crash(one: Case, other: Case) -> bool:
    """Return whether two calls crash in the same words and at the same place."""
    first, second = one.difference.after, other.difference.after
    if not (isinstance(first, Raised) and isinstance(second, Raised)) or first.deliberate:
        return False
    is_worded_alike = mask_locations(first.message) == mask_locations(second.message)
    return is_worded_alike and first.stack[-1:] == second.stack[-1:]


def _is_one_symptom_of_a_class(one: Case, other: Case) -> bool:
    """Return whether edits to one class show alike, and no line that ran tells them apart."""
    units = [case.spot.target.unit for case in (one, other)]
    owners = {(unit.path, unit.name.partition(".")[0]) for unit in units}
    both_ran = all(unit.new and unit.new.is_function for unit in units)
    first, second = one.difference, other.difference
    is_alike = first.symptom == second.symptom or changed_words(first) == changed_words(second)
    return len(owners) == 1 and not both_ran and is_alike


def _other_class(case: Case) -> tuple[str, str] | None:
    """Return both sides' classes, where each side gives an object of a different one."""
    before, after = case.difference.before, case.difference.after
    are_objects = all(isinstance(e, str) and e[:1] == "<" and e != MISSING for e in (before, after))
    return (kind_of(before), kind_of(after)) if are_objects else None


def _new_refusal(case: Case, targets: Targets) -> tuple[str, str] | None:
    """Return the file and wording of an error that a changed line raises on purpose."""
    error = case.difference.after
    if not (isinstance(error, Raised) and error.deliberate and error.message and error.stack):
        return None
    path, line = error.stack[-1]
    return (path, error.message) if targets.number(path, line) in targets.spots else None


def _by_reverting(
    differences: list[Difference], suspects: list[list[Spot]], head: Worker, comparer: Comparer
) -> dict[int, Spot]:
    open_: dict[int, dict[Unit, Spot]] = {}
    for number, (each, spots) in enumerate(
        zip(differences[:_MOST_EXAMINED], suspects, strict=False)
    ):
        units: dict[Unit, Spot] = {}
        for spot in spots:
            units.setdefault(spot.target.unit, spot)
        if len(units) > 1 and not _is_plain(each, spots[0]):
            open_[number] = dict(list(units.items())[:_MOST_SUSPECTS])
    # Each difference's likeliest suspect is tried before the next of any.
    order = (list(units)[i : i + 1] for i in range(_MOST_SUSPECTS) for units in open_.values())
    cleared: dict[int, list[Unit]] = defaultdict(list)
    reverts = 0
    for unit in dict.fromkeys(unit for some in order for unit in some):
        numbers = [
            n
            for n, units in open_.items()
            if unit in units and not _settled(units, cleared[n], unit)
        ]
        if reverts < _MOST_REVERTS and numbers and (revert := whole(unit)):
            reverts += 1
            for position in removed_by([differences[n] for n in numbers], head, comparer, revert):
                cleared[numbers[position]].append(unit)
            gone = sum(unit in cleared[number] for number in numbers)
            _log.info("reverting %s removes %d of %d differences", unit.symbol, gone, len(numbers))
    return {
        number: next(spot for unit, spot in open_[number].items() if unit in units)
        for number, units in cleared.items()
        if units
    }


def _settled(suspects: dict[Unit, Spot], proven: list[Unit], unit: Unit) -> bool:
    """Return whether a likelier suspect than `unit` has been shown to be the cause."""
    order = list(suspects)
    return any(order.index(each) < order.index(unit) for each in proven)


def _is_plain(difference: Difference, spot: Spot) -> bool:
    """Return whether the cause is evident: a changed `raise`, or a name that is gone."""
    after = difference.after
    if difference.effect is Effect.REJECTS and isinstance(after, Raised) and after.stack:
        path, line = after.stack[-1]
        return path == spot.target.unit.path and line in spot.target.edit.new_lines
    return difference.effect is Effect.GONE
