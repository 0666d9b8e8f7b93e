"""Instructions that cannot both be followed. Only plain opposites are found."""

import re
from collections.abc import Iterable, Iterator

from twinrun.codemap.audit.instructions import Line, Observation
from twinrun.codemap.paths import folder_of

_FORBIDS = r"never|do not|don't|must not|mustn't|should not|shouldn't|avoid"
_RULE = re.compile(
    rf"^(?:you |please )?(?:({_FORBIDS})|always|must|should|only|(?=use |run )) *(.+)"
)
_FILLER = frozenset({"a", "an", "the", "always", "ever", "any", "all", "directly", "here"})
# A project picks one of each.
_CHOICES = {
    "package manager": r"^(?:use|using) (uv|poetry|pip|pipenv|pdm|conda)\b",
    "JavaScript package manager": r"^(?:use|using) (npm|pnpm|yarn|bun)\b",
    "test runner": r"^(?:use|using) (pytest|unittest)\b",
    "indentation": r"^(?:use|indent with) (?:\d )?(tabs|spaces)\b",
    "line length": r"line[ -]length\D{0,20}(\d{2,3})\b",
}


def contradictions(lines: Iterable[Line]) -> Iterator[Observation]:
    """Yield the opposite rules within one scope. A subfolder may overrule its parent."""
    first_said: dict[tuple[str, str], tuple[str, Line]] = {}
    for line in lines:
        scope = folder_of(re.sub(r"(^|/)\.\w+/.*", r"\1-", line.path))
        for subject, stance in () if line.is_shell else _stances(line.text):
            earlier_stance, earlier = first_said.setdefault((scope, subject), (stance, line))
            if earlier_stance != stance and earlier != line:
                other = f'{earlier.path}:{earlier.number}, "{_quote(earlier)}"'
                yield Observation(
                    "contradiction",
                    line.path,
                    line.number,
                    f'"{_quote(line)}" contradicts {other}',
                    "Keep one, or say when each applies.",
                )
                break


def _stances(text: str) -> Iterator[tuple[str, str]]:
    plain = re.sub(r"[`*]", "", text.lower().replace("’", "'"))
    for sentence in re.split(r"[.;!](?:\s+|$)", plain):
        sentence = re.sub(r"^[\W\d]+", "", sentence)
        rule = _RULE.match(sentence)
        if rule:
            words = [word for word in re.findall(r"[\w./-]+", rule[2]) if word not in _FILLER]
            yield " ".join(words).replace("using ", "use "), "no" if rule[1] else "yes"
        if rule and rule[1]:
            continue
        for subject, pattern in _CHOICES.items():
            if choice := re.search(pattern, rule[2] if rule else sentence):
                yield subject, choice[1]
                yield f"use {choice[1]}", "yes"


def _quote(line: Line) -> str:
    return line.text.strip(" -*")[:100]
