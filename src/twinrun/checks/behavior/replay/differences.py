"""Find the fields on which base and head differ, apart from those that differ in any two runs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from twinrun.checks.behavior.replay.transcripts import Event, Scenario

ERROR = "<error>"
VARIES = "<varies>"
_TOKEN = re.compile(r"([\w+/=.-]+)")
_MOCK_ARGUMENT = re.compile(r"(call \d+ of .*?), argument ")


@dataclass(frozen=True)
class FieldChange:
    name: str
    # None where that side has no such field.
    before: str | None
    after: str | None

    @property
    def first_lines(self) -> tuple[str | None, str | None]:
        """The first line of each side's text that the other lacks."""
        old, new = ((text or "").split("\n") for text in (self.before, self.after))
        if len(old) == len(new) == 1 or self.before is None or self.after is None:
            return self.before, self.after
        gone = next((line for line in old if line not in new), None)
        added = next((line for line in new if line not in old), None)
        if gone is added is None:
            return next(pair for pair in zip_longest(old, new) if pair[0] != pair[1])
        return gone, added


@dataclass(frozen=True)
class EventChange:
    scenario: Scenario
    base: Event
    head: Event
    fields: Sequence[FieldChange]

    @property
    def is_new_crash(self) -> bool:
        return self.head.crashed and not self.base.crashed

    @property
    def is_newly_served(self) -> bool:
        """Whether a request that was refused now succeeds."""
        before, after = self.base.status or 0, self.head.status or 0
        is_sent_to_log_in = re.search(
            r"(?i)log-?in|sign-?in", self.base.fields.get("header location", "")
        )
        return (before in (401, 403, 404) or bool(is_sent_to_log_in)) and 200 <= after < 300


def changed_fields(base: Sequence[Event], head: Sequence[Event]) -> list[FieldChange]:
    """Compare the runs of one event. What varies between the runs of one side is masked."""
    if any(event.crashed for event in base) and any(event.crashed for event in head):
        return list(_other_error(base, head))
    old, new = _steady_fields(base), _steady_fields(head)
    if not {ERROR, "status"}.isdisjoint(
        name for name in old | new if old.get(name) != new.get(name)
    ):
        # All else follows from that.
        old, new = ({n: f[n] for n in (ERROR, "status") if n in f} for f in (old, new))
    # A parameter that one side lacks is a matter of the signature.
    one_sided = ({*map(_parameter_of, old)} ^ {*map(_parameter_of, new)}) - {""}
    rearranged = _same_arguments_otherwise(old, new)
    return [
        FieldChange(name, old.get(name), new.get(name))
        for name in old | new
        if not _is_same(old.get(name), new.get(name))
        # Which attributes an object has loaded is its own affair.
        and (name in old.keys() & new.keys() or "->" not in name)
        and not name.startswith(rearranged)
        and _parameter_of(name) not in one_sided
    ]


def pattern_of(text: str) -> str:
    """Return a regular expression for a text in which some parts vary."""
    return ".*".join(map(re.escape, text.split(VARIES)))


def _parameter_of(field: str) -> str:
    found = re.match(r"argument (\w+)", field)
    return found[1] if found else ""


def _other_error(base: Sequence[Event], head: Sequence[Event]) -> Iterator[FieldChange]:
    old, new = ({event.error or "" for event in events} for events in (base, head))
    if len(old) == len(new) == 1 and not base[0].is_request:
        was, now = old.pop(), new.pop()
        # A subclass will do wherever its base did.
        if was.partition(",")[0] not in now.split(", "):
            yield FieldChange(ERROR, was, now)


def _steady_fields(runs: Sequence[Event]) -> dict[str, str]:
    first, *others = ({ERROR: run.error} | run.fields if run.error else run.fields for run in runs)
    fields = dict(first)
    for other in others:
        fields = {name: _masked(fields.get(name), other.get(name)) for name in fields | other}
    return fields


def _masked(one: str | None, other: str | None) -> str:
    """Return what two runs' texts have in common, line by line and word by word."""
    if one is None or other is None or one.count("\n") != other.count("\n"):
        return VARIES
    lines = []
    for pair in zip(one.split("\n"), other.split("\n"), strict=True):
        first, second = map(_TOKEN.split, pair)
        words = (a if a == b else VARIES for a, b in zip(first, second, strict=False))
        lines.append("".join(words) if len(first) == len(second) else VARIES)
    return "\n".join(lines)


def _is_same(before: str | None, after: str | None) -> bool:
    if before == after or VARIES in (before, after):
        return True
    if before is None or after is None or before.count("\n") != after.count("\n"):
        return False
    return all(map(_is_same_line, before.split("\n"), after.split("\n")))


def _is_same_line(old: str, new: str) -> bool:
    if old == new or VARIES in (old, new):
        return True
    first, second = (_TOKEN.split(line.replace(VARIES, "_varies_")) for line in (old, new))
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a == b or "_varies_" in a + b for a, b in pairs)


def _same_arguments_otherwise(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[str, ...]:
    """Return the calls of mocks that get the same values, some by keyword in place of position."""
    calls: dict[str, tuple[dict[str, str], dict[str, str]]] = defaultdict(lambda: ({}, {}))
    for side, fields in enumerate((old, new)):
        for name, value in fields.items():
            if found := _MOCK_ARGUMENT.match(name):
                calls[found[0]][side][name] = value
    return tuple(
        call
        for call, (before, after) in calls.items()
        if before.keys() != after.keys() and sorted(before.values()) == sorted(after.values())
    )
