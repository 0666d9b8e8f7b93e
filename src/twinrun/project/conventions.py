"""Which of a project's groups, extras and files are meant for running its tests."""

import re
from collections.abc import Collection, Iterable, Mapping

from twinrun.project.files import normalise
from twinrun.project.manifest import name_of
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_FOR_TESTS = re.compile(r"(unit-?|py)?test(s|ing)?(-?(deps|req\w*))?")
_FOR_DEVELOPMENT = re.compile(r"dev(el(op(ment|er)?)?)?|local|ci")


def is_for_tests(name: str) -> bool:
    return bool(_FOR_TESTS.fullmatch(normalise(name)))


def is_for_development(name: str) -> bool:
    return bool(_FOR_DEVELOPMENT.fullmatch(normalise(name)))


def has_runner(requirements: Iterable[str]) -> bool:
    return any((name_of(line) or "").startswith("pytest") for line in requirements)


def for_tests(options: Mapping[str, Collection[str]], given: Collection[str] = ()) -> list[str]:
    """Return the names to add to what is `given`. Each option is a name and its requirements."""
    if has_runner(given):
        return []
    chosen = [name for name in options if is_for_tests(name)]
    if has_runner(line for name in chosen for line in options[name]):
        return chosen
    development = [name for name in options if is_for_development(name)]
    running = [name for name in options if has_runner(options[name])]
    # Of those with a test runner, one for development is likelier to hold all that tests import.
    running.sort(key=lambda name: (name not in development, "test" not in name, len(options[name])))
    return (chosen + running[:1]) or development[:1]


def checked(kind: str, names: Iterable[str], known: Collection[str], file: str) -> tuple[str, ...]:
    """Return the names that the user selected, or raise if the project lacks one."""
    selected = tuple(normalise(name) for name in names)
    for name in selected:
        if name not in known:
            listed = f"It has: {', '.join(sorted(known))}." if known else "It has none."
            raise InputError(
                f"{file} has no {kind} `{name}`", userfiles.suggest(name, set(known)) or listed
            )
    return selected
