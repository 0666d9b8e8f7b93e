"""The signatures and claims that matter most to some files, within a budget of tokens."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from twinrun.codemap import focus, paths
from twinrun.codemap.facts import Fact
from twinrun.codemap.state import MapState
from twinrun.source.python.roles import is_named_for_tests
from twinrun.system.escaping import printable

# Prose has about four, and code fewer.
_CHARACTERS_PER_TOKEN = 3.5
_LEFT_OUT = "{:,} more left out: raise --tokens."
_IDENTIFIER = re.compile(rb"[A-Za-z_]\w+")
# What a name is worth, by where its file stands to those that were asked about.
_ASKED, _USED, _USER, _UNUSED = 8.0, 6.0, 1.5, 0.5


class Outline(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    text: str
    # An estimate, from the length of the text.
    tokens: int
    files: tuple[str, ...]
    left_out: int


class _Line(NamedTuple):
    path: str
    number: int
    text: str


class _Entry(NamedTuple):
    score: float
    # Its own line, after those that it needs above it: its file's and its class's.
    lines: tuple[_Line, ...]


def outline(state: MapState, scope: Sequence[str], topic: str, tokens: int) -> Outline:
    """Return the best entries that fit. The scope's files come best first, and may be none."""
    entries = sorted(_Ranking(state, scope, topic).entries(), key=lambda entry: -entry.score)
    room = tokens * _CHARACTERS_PER_TOKEN - len(_LEFT_OUT.format(len(entries))) - 1
    chosen: dict[_Line, None] = {}
    left_out = 0
    for entry in entries:
        size = sum(len(line.text) + 1 for line in entry.lines if line not in chosen)
        # Stop near the end, or the last of the room goes to whatever is shortest.
        if size > room or (left_out and room < 100):
            left_out += 1
            continue
        room -= size
        chosen |= dict.fromkeys(entry.lines)
    files = {path: rank for rank, path in enumerate(dict.fromkeys(line.path for line in chosen))}
    lines = [line.text for line in sorted(chosen, key=lambda e: (files[e.path], e.number))]
    text = "\n".join([*lines, _LEFT_OUT.format(left_out)] if left_out else lines)
    estimate = math.ceil(len(text) / _CHARACTERS_PER_TOKEN)
    return Outline(text=text, tokens=estimate, files=tuple(files), left_out=left_out)


class _Ranking:
    def __init__(self, state: MapState, scope: Sequence[str], topic: str) -> None:
        self._state, self._topic = state, topic
        self._asked = {path: 1 / (1 + rank / 4) if topic else 1 for rank, path in enumerate(scope)}
        self._importers = defaultdict(set)
        for path in state.files:
            for target in state.used_by(path):
                self._importers[target].add(path)
        self._users = {user for path in scope for user in self._importers[path]}
        used = {target for path in scope for target in state.used_by(path)}
        self._shown = [
            path
            for path in (sorted({*scope, *used, *self._users}) if scope else state.files)
            if path in self._asked or not is_named_for_tests(path)
        ]
        readers = {user for path in self._shown for user in self._importers[path]}
        self._words = {
            path: set(_IDENTIFIER.findall(data))
            for path, data in state.listing.source.read_many(sorted(readers))
        }

    def entries(self) -> Iterator[_Entry]:
        best = Counter[str]()
        for path in self._shown:
            heading, facts = self._heading(path), self._state.files[path].reading.facts
            symbols = [fact for fact in facts if fact.kind in ("symbol", "test")]
            lines = {fact.name: _line(path, fact) for fact in symbols}
            scores = {fact.name: self._score(path, fact) for fact in symbols}
            for rank, name in enumerate(sorted(scores, key=lambda name: -scores[name])):
                owner = name.rpartition(".")[0]
                above = (heading, lines[owner]) if owner in lines else (heading,)
                # Each further name of one file is worth less, so that no file takes all the room.
                yield _Entry(scores[name] / (1 + rank / 10), (*above, lines[name]))
            best[path] = math.ceil(max(scores.values(), default=_UNUSED))
            if path in self._asked:
                yield _Entry(_ASKED * self._asked[path], (heading,))
        claims = self._state.claims
        for entity in claims.current_entities:
            if cited := [
                c for c in claims.history.cited_by(entity.id) if claims.path_of(c) in best
            ]:
                first = max(cited, key=lambda each: best[claims.path_of(each)])
                path, words = claims.path_of(first), " ".join(entity.summary.split())
                text = f"  claim {entity.id} ({entity.confidence}, line {first.start}): {words}"
                yield _Entry(best[path], (self._heading(path), _Line(path, 0, printable(text))))

    def _score(self, path: str, fact: Fact) -> float:
        owner, _, last = fact.name.rpartition(".")
        word = (owner if last == "__init__" else last).encode()
        users = [user for user in self._importers[path] if word in self._words.get(user, ())]
        score = 1 + math.log1p(sum(0.3 if is_named_for_tests(user) else 1 for user in users))
        if path in self._asked:
            score *= _ASKED * self._asked[path]
        elif asking := [self._asked[user] for user in users if user in self._asked]:
            # A name that everything uses says no more about these files than any other.
            score = _USED * max(asking)
        elif self._asked:
            score = min(score, 2) * (_USER if path in self._users else _UNUSED)
        if self._topic:
            score *= 1 + focus.mentions(f"{fact.name} {fact.summary}", self._topic)
        is_minor = not fact.signature or (paths.is_peripheral(path) and path not in self._asked)
        return score * (0.3 if is_minor else 0.7 if owner else 1)

    def _heading(self, path: str) -> _Line:
        summary = self._state.files[path].reading.summary
        return _Line(path, -1, printable(f"{path}: {summary}" if summary else path))


def _line(path: str, fact: Fact) -> _Line:
    indent = "  " * (1 + fact.name.count("."))
    purpose = f"  # {fact.summary}" if fact.summary else ""
    shown = " ".join((fact.signature or fact.name).split())
    return _Line(path, fact.line, printable(f"{indent}{fact.line} {shown}{purpose}"))
