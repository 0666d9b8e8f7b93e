"""Take a tool's command line apart."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from twinrun.project.discovery.declaration import Invocation
from twinrun.project.discovery.tools import TOOLS
from twinrun.project.files import ProjectFiles, join, relative


def split_arguments(
    files: ProjectFiles, tool: str, words: Sequence[str], folder: str
) -> Invocation:
    """Tell options from the paths to check. Patterns are expanded, as a shell would."""
    facts = TOOLS[tool]
    takes_value = {*facts.config_options, *facts.value_options}
    options, targets, patterns = [], [], []
    for previous, word in zip(("", *words), words, strict=False):
        may_be_value = previous.startswith("-") and previous != "--" and "=" not in previous
        is_option = word.startswith("-") or previous in takes_value
        found = [] if is_option else _existing(files, word, folder)
        if found or not (is_option or may_be_value):
            targets += found or [word]
            patterns.append(word)
        elif word != "--":
            options.append(word)
    return Invocation(
        options=tuple(options), targets=tuple(targets), patterns=tuple(patterns), folder=folder
    )


def values_of(options: Sequence[str], names: Collection[str]) -> list[str]:
    """Return the values of some options, written `--name value` or `--name=value`."""
    return [value for name, value in pairs(options) if name in names and value is not None]


def has_option(options: Sequence[str], *names: str) -> bool:
    return any(name in names for name, _ in pairs(options))


def without(options: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """Return options with some taken out, their values included."""
    kept, dropping = [], False
    for word in options:
        if word.startswith("-"):
            dropping = word.partition("=")[0] in names
        if not dropping:
            kept.append(word)
    return tuple(kept)


def pairs(options: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    for word, following in zip(options, (*options[1:], "-"), strict=False):
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            yield name, value if equals else None if following.startswith("-") else following


def _existing(files: ProjectFiles, word: str, folder: str) -> list[str]:
    path = join(folder, word)
    if files.root.exists(path):
        return [word]
    if "*" not in word:
        return []
    depth = path.count("/") + 1
    entries = {"/".join(each.split("/")[:depth]) for each in files.root.paths}
    matched = (each for each in entries if fnmatchcase(each, path) and not each.startswith("."))
    return sorted(relative(each, folder) for each in matched)
