"""The words of some code, by which selection tells who may use a name.

They are kept as one text, between spaces. A name that is handed on as a value, and not just called
or looked into, stands there again with `@` before it: whoever gets it may read all of it.
"""

import re
from collections.abc import Iterable, Mapping

from twinrun.source import python as syntax

_WORD = re.compile(r"\w+")
_COMMENT_LINE = re.compile(r"^ *# [^\n{]*$", re.MULTILINE)
_VALUE = re.compile(r"(?<![\w.])(\w+)((?:\.\w+)*)(?![\w(]|\.\w)")


class MentionReader:
    def __init__(self, module: syntax.Module) -> None:
        own = [*(each.name for each in module.definitions), "self", "cls"]
        imported = {i.binds: (i.name or i.module).rpartition(".")[2] for i in module.imports}
        plain = (i.binds for i in module.imports if not (i.name or i.alias))
        # Each name that may lead to a module or a definition, with its name at home.
        self._roots: Mapping[str, str] = imported | {name: name for name in (*own, *plain)}

    def __call__(self, texts: Iterable[str]) -> str:
        text = _COMMENT_LINE.sub("", "\n".join(texts))
        values = (pair for pair in set(_VALUE.findall(text)) if pair[0] in self._roots)
        return joined({*_WORD.findall(text), *(f"@{self._last(*each)}" for each in values)})

    def _last(self, root: str, rest: str) -> str:
        """Return the last name of a chain. To read its `__dict__` is to look at it whole."""
        names = [self._roots[root], *rest.split(".")[1:]]
        return next((each for each in reversed(names) if not each.startswith("__")), root)


def joined(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "
