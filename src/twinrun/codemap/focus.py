"""The files that a path or a topic stands for."""

import re
from collections import Counter

from twinrun.codemap import paths
from twinrun.codemap.atlas import Atlas
from twinrun.errors import InputError
from twinrun.git import Source
from twinrun.git.diff import is_under

MAX_TOPIC_FILES = 25
_FILLER = frozenset({"a", "an", "and", "are", "does", "for", "how", "in", "is", "of", "the", "to"})


def files_under(atlas: Atlas, place: str) -> list[str]:
    found = [path for path in _readable(atlas) if is_under(path, (place,))]
    return [path for path in found if paths.language_of(path)] or found


def files_about(atlas: Atlas, source: Source, topic: str) -> list[str]:
    """Best first: a word counts most in a path, then in a name or a claim, then in the text."""
    words = {_stem(word) for word in re.findall(r"[^\W_]+", topic.lower()) if word not in _FILLER}
    labels = {
        path: [file.reading.summary, *(fact.name for fact in file.reading.facts)]
        for path, file in atlas.files.items()
    }
    for entity in atlas.claims.entities:
        for path in atlas.claims.files_of(entity.id) & labels.keys():
            labels[path] += (entity.title, entity.summary)
    for node in atlas.context.nodes:
        labels.get(node.path, []).append(node.label)
    scores, matched = Counter[str](), Counter[str]()
    candidates = (p for p in _readable(atlas) if paths.language_of(p) or paths.is_prose(p))
    for path, data in source.read_many(candidates):
        places = (path, " ".join(labels[path]), data.decode(errors="replace"))
        in_path, in_names, in_text = (place.lower() for place in places)
        for word in words:
            score = 20 * (word in in_path) + 8 * (word in in_names) + min(in_text.count(word), 5)
            scores[path] += score if paths.is_prose(path) or paths.serves_tests(path) else 2 * score
            matched[path] += score > 0
    most = max(matched.values(), default=0)
    if not most:
        raise InputError(
            f"no mapped file is under `{topic}` or mentions it", "Name a path, or try another word."
        )
    best = sorted((path for path in scores if matched[path] == most), key=lambda p: (-scores[p], p))
    return [path for path in best[:MAX_TOPIC_FILES] if 5 * scores[path] >= scores[best[0]]]


def _readable(atlas: Atlas) -> list[str]:
    return [path for path, file in atlas.files.items() if file.reading.lines]


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{4})(ing|ies|es|ed|s)$", "", word)
