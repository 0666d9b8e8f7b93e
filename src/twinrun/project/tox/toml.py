"""tox's settings in TOML."""

from collections.abc import Iterator

from twinrun.project.files import Table, strings, table
from twinrun.project.shell import UNKNOWN
from twinrun.project.tox.substitution import substitute


class TomlSettings:
    def __init__(self, document: Table) -> None:
        self._base = table(document, "env_run_base")
        self.listed = list(strings(document.get("env_list")))
        # A template stands for the environments that it generates, whose names begin with its own.
        templates = {name: table(own) for name, own in table(document, "env_base").items()}
        self.sections = templates | {
            name: templates.get(name.partition("-")[0], {}) | table(own)
            for name, own in table(document, "env").items()
        }
        for_tests = (own for own in templates.values() if "test" in str(own.get("commands")))
        if "commands" not in self._base:
            self.sections[""] = next(for_tests, {})

    def with_commands(self) -> Iterator[str]:
        return (name for name, own in self.sections.items() if name and "commands" in own)

    def lines(self, name: str, factors: set[str], key: str) -> list[str]:
        """Return one setting as the lines that it would have in INI."""
        value = (self._base | self.sections.get(name, {})).get(key, [])
        if key == "set_env":
            value = [f"{k}={v}" for k, v in table(value).items() if isinstance(v, str)]
        return _words(value)

    def commands(self, name: str, factors: set[str]) -> list[list[str]]:
        commands = (self._base | self.sections.get(name, {})).get("commands")
        return [_words(each) for each in commands] if isinstance(commands, list) else []


def _words(value: object) -> list[str]:
    if isinstance(value, list):
        return [word for item in value for word in _words(item)]
    if isinstance(value, dict):
        return _words(value.get("default", [])) if value.get("replace") == "posargs" else [UNKNOWN]
    return list(filter(None, [substitute(str(value), lambda section, key: "")]))
