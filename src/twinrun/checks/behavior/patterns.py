"""Short texts that a regular expression matches: one for each way through it."""

import contextlib
import importlib
import re
import string
import warnings
from collections.abc import Iterable
from typing import Any

# Python has no public parser of regular expressions.
_PARSER = importlib.import_module("re._parser")
_LOOKS_LIKE_ONE = re.compile(r"\\[dwsbDWS]|\[.+\]|\(.*[|?].*\)|[.)\]][*+?]|\w\|\w|^\^|\$$")
_BY_CATEGORY = {"DIGIT": "1", "NOT_DIGIT": "a", "SPACE": " \n", "NOT_SPACE": "a", "WORD": "aé"}
_MOST = 16


def samples(text: object) -> list[str]:
    """Return matches of a text, if it looks like a regular expression."""
    if isinstance(text, bytes):
        text = text.decode("latin-1")
    if not isinstance(text, str) or not _LOOKS_LIKE_ONE.search(text):
        return []
    with contextlib.suppress(re.error, RecursionError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flags = re.VERBOSE if "\n " in text else 0
        return [each for each in _of_sequence(_PARSER.parse(text, flags)) if each]
    return []


def _of_sequence(items: Iterable[tuple[Any, Any]]) -> list[str]:
    """Return the plainest match, and then those that differ from it in one item."""
    options = [_of_item(str(kind), content) or [""] for kind, content in items]
    plain = [each[0] for each in options]
    varied = (
        "".join([*plain[:place], each[turn], *plain[place + 1 :]])
        for turn in range(1, _MOST)
        for place, each in enumerate(options)
        if turn < len(each)
    )
    return list(dict.fromkeys(["".join(plain), *varied]))[:_MOST]


def _of_item(kind: str, content: Any) -> list[str]:
    match kind:
        case "LITERAL":
            return [chr(content)]
        case "ANY" | "NOT_LITERAL":
            return ["a", *([chr(content)] if kind == "NOT_LITERAL" else [])]
        case "RANGE":
            return [chr(each) for each in content]
        case "CATEGORY":
            return list(_BY_CATEGORY.get(str(content).removeprefix("CATEGORY_"), "-"))
        case "IN":
            members = [text for name, each in content for text in _of_item(str(name), each)]
            is_negated = str(content[0][0]) == "NEGATE"
            outside = [each for each in string.ascii_lowercase + "-" if each not in members]
            return outside[:1] * is_negated + members
        case "BRANCH":
            branches = [_of_sequence(each) for each in content[1]]
            return [each[0] for each in branches] + [t for each in branches for t in each[1:]]
        case "SUBPATTERN":
            return _of_sequence(content[-1])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, (first, *others) = content[0], content[1], _of_sequence(content[2])
            usual = min(max(least, 1), 50)
            counts = (usual, min(least, 50), min(most, usual + 1))
            return [*dict.fromkeys(first * n for n in counts), *(each * usual for each in others)]
    return []
