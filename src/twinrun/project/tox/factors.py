"""Factors: the parts of a tox environment's name, on which its settings may depend."""

import re
from collections.abc import Iterable

FOR_TESTS = ("test", "tests", "unit", "pytest")

_MOST_NAMES = 500
_PYTHON = re.compile(r"py[\d.]*|3\.\d+")
_UNUSUAL = re.compile(r"main|master|dev|devel|latest|min\w*|lowest|oldest|lint|mypy|docs?|typ\w+")


def expand_names(text: str) -> list[str]:
    """Return the names that a list stands for: `py{311,312}-a, b` gives py311-a, py312-a and b."""
    names: list[str] = []
    for word in re.findall(r"(?:[^\s,{]|\{[^}]*\})+", text):
        made = [""]
        for position, part in enumerate(re.split(r"\{([^}]*)\}", word)):
            choices = part.split(",") if position % 2 else [part]
            made = [start + choice.strip() for start in made for choice in choices][:_MOST_NAMES]
        names += made
    return names[:_MOST_NAMES]


def holds(condition: str, factors: set[str]) -> bool:
    """Return whether a condition such as `py311-!lint, docs` is true of some factors."""
    return any(
        all((part.lstrip("!") in factors) != part.startswith("!") for part in name.split("-"))
        for name in expand_names(condition)
    )


def factors_for_tests(listed: Iterable[str], python: str | None) -> set[str]:
    """Return the factors of the last listed test environment, short of unreleased versions.

    With a Python such as "3.12", the environment is one for that Python.
    """
    own = {f"py{python.replace('.', '')}", f"py{python}", python} if python else set()
    names = [set(name.split("-")) for name in listed]
    for_python = [name for name in names if name & own] or [
        {factor for factor in name if not (python and re.fullmatch(r"(py)?[\d.]+", factor))}
        for name in names
        if any(map(_PYTHON.fullmatch, name))
    ]
    usual = [name for name in for_python if not any(map(_UNUSUAL.search, name))]
    chosen = next((name for name in usual if name <= own), usual[-1] if usual else set())
    return own | {"py", "py3", *FOR_TESTS} | chosen
