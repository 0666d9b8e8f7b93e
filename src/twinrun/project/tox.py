"""What tox would install to run the tests."""

import re
from collections.abc import Iterator

from msgspec import Struct

from twinrun.project.files import ProjectFiles, Table, normalise, parse_ini, strings, table
from twinrun.project.requirements import logical_lines

_CONDITION = re.compile(r"([\w.!{},\s-]+?)\s*:\s+(.*)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_FOR_TESTS = ("test", "tests", "unit", "pytest")


class ToxEnvironment(Struct, frozen=True):
    file: str
    deps: tuple[str, ...]
    extras: tuple[str, ...]
    groups: tuple[str, ...]


def read_tox(files: ProjectFiles, python: str) -> ToxEnvironment | None:
    """The test environment for a Python such as "3.12", if it declares any dependency."""
    for file, document in (
        ("tox.toml", files.toml("tox.toml")),
        ("pyproject.toml", files.tool("tox")),
    ):
        if base := table(document, "env_run_base"):
            return _environment(files.path(file), base)
    for file in ("tox.ini", "setup.cfg"):
        if found := _from_ini(files.ini(file), files.path(file), python):
            return found
    if legacy := files.tool("tox").get("legacy_tox_ini"):
        path = files.path("pyproject.toml")
        return _from_ini(parse_ini(str(legacy), path), path, python)
    return None


def _from_ini(sections: dict[str, dict[str, str]], file: str, python: str) -> ToxEnvironment | None:
    own = next((sections[key] for n in _FOR_TESTS if (key := f"testenv:{n}") in sections), {})
    settings = sections.get("testenv", {}) | own
    factors = _factors(sections.get("tox") or sections.get("tox:tox", {}), python)

    def lines(text: str, depth: int = 0) -> Iterator[str]:
        for line in logical_lines(text):
            if conditional := _CONDITION.fullmatch(line):
                line = conditional[2] if _holds(conditional[1], factors) else ""
            if (other := _REFERENCE.fullmatch(line)) and depth < 5:
                yield from lines(sections.get(other[1], {}).get(other[2], ""), depth + 1)
            elif line:
                yield line

    keys = ("deps", "extras", "dependency_groups")
    return _environment(file, {key: list(lines(settings.get(key, ""))) for key in keys})


def _environment(file: str, settings: Table) -> ToxEnvironment | None:
    def names(key: str) -> tuple[str, ...]:
        words = (word for line in strings(settings.get(key)) for word in line.split(","))
        return tuple(normalise(word.strip()) for word in words if word.strip() and "{" not in word)

    deps = (re.sub(r"\{tox_?(inidir|root)\}", ".", line) for line in strings(settings.get("deps")))
    deps = (line.replace("{/}", "/") for line in deps)
    known = tuple(line for line in deps if not re.search(r"(?<!\$)\{", line))
    found = ToxEnvironment(file, known, names("extras"), names("dependency_groups"))
    return found if found.deps or found.extras or found.groups else None


def _factors(core: dict[str, str], python: str) -> set[str]:
    """Those of a listed environment for this Python: the last, short of unreleased versions."""
    own = {f"py{python.replace('.', '')}", f"py{python}", python}
    listed = " ".join(logical_lines(core.get("envlist") or core.get("env_list", "")))
    names = [set(name.split("-")) for name in _expand(listed)]
    for_python = [name for name in names if name & own] or [
        {factor for factor in name if not re.fullmatch(r"(py)?[\d.]+", factor)}
        for name in names
        if any(re.fullmatch(r"py[\d.]*|3\.\d+", factor) for factor in name)
    ]
    unusual = re.compile(
        r"main|master|dev|devel|latest|min\w*|lowest|oldest|lint|mypy|docs?|typ\w+"
    )
    usual = [name for name in for_python if not any(unusual.search(factor) for factor in name)]
    chosen = next((name for name in usual if name <= own), usual[-1] if usual else set())
    return own | {"py", "py3", *_FOR_TESTS} | chosen


def _holds(condition: str, factors: set[str]) -> bool:
    return any(
        all((part.lstrip("!") in factors) != part.startswith("!") for part in name.split("-"))
        for name in _expand(condition)
    )


def _expand(text: str) -> list[str]:
    """`py{311,312}-a, b` as py311-a, py312-a and b."""
    names = []
    for word in re.findall(r"(?:[^\s,{]|\{[^}]*\})+", text):
        if group := re.search(r"\{([^}]*)\}", word):
            for choice in group[1].split(","):
                names += _expand(word[: group.start()] + choice.strip() + word[group.end() :])
        else:
            names.append(word)
    return names[:500]
