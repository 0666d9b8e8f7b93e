"""tox's settings in INI."""

import re
from collections.abc import Iterator

from twinrun.project.requirements import logical_lines
from twinrun.project.shell import split_words
from twinrun.project.tox.factors import expand_names, holds
from twinrun.project.tox.substitution import substitute

_CONDITIONAL = re.compile(r"((?:[\w.!{}-]|,\s*+)++)\s*+:\s+(.*)")


class IniSettings:
    def __init__(self, document: dict[str, dict[str, str]]) -> None:
        # tox reads `set_env` and `setenv` alike.
        self._document = {
            section: {key.replace("_", ""): value for key, value in values.items()}
            for section, values in document.items()
        }
        core = self._document.get("tox") or self._document.get("tox:tox", {})
        self.listed = expand_names(" ".join(logical_lines(core.get("envlist", ""))))
        # By the name of an environment.
        self.sections = {
            name: section
            for section in document
            if section.startswith("testenv:")
            for name in expand_names(section.removeprefix("testenv:"))
        }

    def with_commands(self) -> Iterator[str]:
        """Yield the environments with commands of their own, as `lint: flake8` gives one."""
        for line in logical_lines(self._document.get("testenv", {}).get("commands", "")):
            if conditional := _CONDITIONAL.fullmatch(line):
                yield from (name for name in expand_names(conditional[1]) if "!" not in name)
        yield from (
            name for name, own in self.sections.items() if "commands" in self._document[own]
        )

    def lines(self, name: str, factors: set[str], key: str) -> list[str]:
        """Return the lines of one setting that apply to an environment."""
        known: dict[tuple[str, str], str] = {}

        def value(section: str, key: str) -> str:
            place = section, key.replace("_", "")
            if place not in known:
                known[place] = ""  # For a value that refers to itself.
                text = self._document.get(section, {}).get(place[1], "")
                known[place] = substitute("\n".join(_applying(text, factors)), value)
            return known[place]

        own = self.sections.get(name, "")
        is_own = key.replace("_", "") in self._document.get(own, {})
        return list(filter(None, value(own if is_own else "testenv", key).splitlines()))

    def commands(self, name: str, factors: set[str]) -> list[list[str]]:
        lines = self.lines(name, factors, "commands")
        return [split_words(line.replace(" []", "")) for line in lines]


def _applying(text: str, factors: set[str]) -> Iterator[str]:
    for line in logical_lines(text):
        conditional = _CONDITIONAL.fullmatch(line)
        if not conditional or holds(conditional[1], factors):
            yield conditional[2] if conditional else line
