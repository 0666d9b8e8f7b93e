"""The files that a path or a topic stands for."""

import re
from collections import Counter

from twinrun.codemap import paths
from twinrun.codemap.state import MapState
from twinrun.source.git import Source
from twinrun.source.git.diff import is_under
from twinrun.source.python.roles import is_named_for_tests, is_prose
from twinrun.system.errors import InputError

MAX_TOPIC_FILES = 25
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_FILLER = frozenset({"a", "an", "and", "are", "does", "for", "how", "in", "is", "of", "the", "to"})


def files_under(state: MapState, place: str) -> list[str]:
    found = [path for path in _readable(state) if is_under(path, (place,))]
    return [path for path in found if paths.language_of(path)] or found


def files_about(state: MapState, source: Source, topic: str) -> list[str]:
    """Return the files that best match a topic.

    A word counts most in a path, then in a name or a claim, then in the text.
    """
    words = _words(topic)
    labels = {
        path: [file.reading.summary, *(fact.name for fact in file.reading.facts)]
        for path, file in state.files.items()
    }
    for entity in state.claims.entities:
        for path in state.claims.files_of(entity.id) & labels.keys():
            labels[path] += (entity.title, entity.summary)
    for node in state.context.nodes:
        labels.get(node.path, []).append(node.label)
    scores, matched = Counter[str](), Counter[str]()
    candidates = (p for p in _readable(state) if paths.language_of(p) or is_prose(p))
    for path, data in source.read_many(candidates):
        places = (path, " ".join(labels[path]), data.decode(errors="replace"))
        whole = " ".join(places).lower()
        if not any(word[1:] in whole for word in words):
            continue
        in_path, in_names, in_text = map(_spaced, places)
        for word in words:
            score = min(in_text.count(word), 5)
            score += 8 if word in in_names else 0
            score += 20 if word in in_path else 0
            if score:
                scores[path] += score
                matched[path] += 1
    most = max(matched.values(), default=0)
    if not most:
        raise InputError(
            f"no mapped file is under `{topic}` or mentions it", "Name a path, or try another word."
        )
    best = sorted((path for path in scores if matched[path] == most), key=lambda p: (-scores[p], p))
    close = [path for path in best if 5 * scores[path] >= scores[best[0]]]
    close.sort(key=lambda path: (is_prose(path), is_named_for_tests(path)))
    return close[:MAX_TOPIC_FILES]


def mentions(text: str, topic: str) -> int:
    """Return how many words of a topic some text holds."""
    spaced = _spaced(text)
    return sum(word in spaced for word in _words(topic))


def _words(topic: str) -> set[str]:
    return {f" {_stem(word)}" for word in _spaced(topic).split() if word not in _FILLER}


def _readable(state: MapState) -> list[str]:
    return [path for path, file in state.files.items() if file.reading.lines]


def _stem(word: str) -> str:
    """Strip a word's ending, so that "stopping" finds "stop" and "retries" finds "retry"."""
    return re.sub(r"(?<=\w{4})(?:(?<=([bdgmnpt]))\1)?(ing|ed)$|(?<=\w{4})(ies|es|s|y|e)$", "", word)


def _spaced(text: str) -> str:
    """Put a space before each word of a name, so that "rate" is not found in "generate"."""
    return " " + _WORD_BREAK.sub(" ", text).lower()
