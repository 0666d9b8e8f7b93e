"""tox's environments, from whichever of its five kinds of file a project has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from twinrun.project.files import ProjectFiles, normalise, parse_ini
from twinrun.project.shell import UNKNOWN
from twinrun.project.tox.factors import FOR_TESTS, factors_for_tests
from twinrun.project.tox.ini import IniSettings
from twinrun.project.tox.toml import TomlSettings


class ToxEnvironment(Struct, frozen=True):
    # Empty for the base environment.
    name: str
    # Those whose failure fails the environment, as lists of words.
    commands: list[list[str]]
    deps: tuple[str, ...]
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    variables: dict[str, str]
    # From the project's folder.
    folder: str


class Tox(NamedTuple):
    path: str
    settings: IniSettings | TomlSettings

    def for_tests(self, python: str | None = None) -> ToxEnvironment:
        """Return the environment that usually runs the tests on a Python such as "3.12"."""
        name = next((each for each in FOR_TESTS if each in self.settings.sections), "")
        return self._resolve(name, factors_for_tests(self.settings.listed, python))

    def environments(self) -> Iterator[ToxEnvironment]:
        """Yield each environment that has commands of its own."""
        return (self._resolve(name, set(name.split("-"))) for name in self.settings.with_commands())

    def _resolve(self, name: str, factors: set[str]) -> ToxEnvironment:
        def lines(key: str) -> list[str]:
            return self.settings.lines(name, factors, key)

        def names(key: str) -> tuple[str, ...]:
            return tuple(map(normalise, re.findall(r"[\w.-]+", " ".join(lines(key)))))

        is_heeded = "true" not in map(str.lower, lines("ignore_outcome"))
        commands = self.settings.commands(name, factors) if is_heeded else []
        assignments = (line.partition("=") for line in lines("set_env") if UNKNOWN not in line)
        return ToxEnvironment(
            name,
            commands=[words for words in commands if words and words[0][0] not in "-!"],
            deps=tuple(line for line in lines("deps") if UNKNOWN not in line),
            extras=names("extras"),
            groups=names("dependency_groups"),
            variables={key.strip(): text.strip() for key, equals, text in assignments if equals},
            folder=next(iter(lines("change_dir")), "."),
        )


def read_tox(files: ProjectFiles) -> Tox | None:
    """Return the first configuration in tox's own order of files, if the project has one."""
    for name in ("tox.ini", "setup.cfg"):
        if any(section.startswith("testenv") for section in files.ini(name)):
            return Tox(files.path(name), IniSettings(files.ini(name)))
    path, native = files.path("pyproject.toml"), files.tool("tox")
    if native.keys() - {"legacy_tox_ini"}:
        return Tox(path, TomlSettings(native))
    if native:
        return Tox(path, IniSettings(parse_ini(str(native["legacy_tox_ini"]), path)))
    if files.has("tox.toml"):
        return Tox(files.path("tox.toml"), TomlSettings(files.toml("tox.toml")))
    return None
