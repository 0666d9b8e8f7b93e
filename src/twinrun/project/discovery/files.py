"""The files of one version of a repository, parsed once and never executed."""

import posixpath
import re
from collections.abc import Callable
from functools import cached_property

from twinrun.project.files import Table, parse_ini, table
from twinrun.source.git import Source
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')


class Files:
    """Paths are from the repository root."""

    def __init__(self, source: Source, project: str) -> None:
        self.source = source
        self.project = project
        self._documents: dict[str, Table | None] = {}

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """The project's folder, then each one above it."""
        parts = [] if self.project == "." else self.project.split("/")
        return (*("/".join(parts[:depth]) for depth in range(len(parts), 0, -1)), ".")

    @cached_property
    def own(self) -> list[str]:
        """Every path in the project."""
        return self.source.files(self.project)

    @cached_property
    def python(self) -> list[str]:
        return [path for path in self.own if path.endswith((".py", ".pyi"))]

    def named(self, name: str) -> list[str]:
        """The project's files of one name, at any depth."""
        return self._by_name.get(name, [])

    def exists(self, path: str) -> bool:
        return path in self.source.tree or self.is_folder(path)

    def is_folder(self, path: str) -> bool:
        return path in self._all_folders

    def text(self, path: str) -> str:
        try:
            return userfiles.decode(self.source.read(path) or b"", path)
        except InputError:
            return ""

    def document(self, path: str) -> Table | None:
        """A TOML, JSON, YAML or INI file: empty if it is absent, None if it is broken."""
        if path not in self._documents:
            try:
                self._documents[path] = self.parse(path)
            except InputError:
                self._documents[path] = None
        return self._documents[path]

    def parse(self, path: str) -> Table:
        """As `document`, but a broken file raises InputError."""
        data = self.source.read(path)
        if data is None:
            return {}
        parser = _PARSERS.get(posixpath.splitext(path)[1], _parse_ini_file)
        return table(parser(data, path))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.own:
            if not path.endswith(".py") or path.endswith(("conftest.py", "manage.py")):
                found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

    @cached_property
    def _all_folders(self) -> set[str]:
        found = {"."}
        for folder in {path.rpartition("/")[0] for path in self.source.tree}:
            while folder and folder not in found:
                found.add(folder)
                folder = folder.rpartition("/")[0]
        return found


def join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def relative(path: str, folder: str) -> str:
    if folder == ".":
        return path
    if path.startswith(f"{folder}/"):
        return path[len(folder) + 1 :]
    return posixpath.relpath(f"/{path}", f"/{folder}")


def strings(value: object) -> tuple[str, ...]:
    """From a list or from one value. YAML reads a word such as 100 as a number."""
    items = value if isinstance(value, list) else [value]
    return tuple(str(item) for item in items if isinstance(item, str | int | float))


def _parse_ini_file(data: bytes, name: str) -> Table:
    return parse_ini(userfiles.decode(data, name), name)


def _parse_commented_json(data: bytes, name: str) -> object:
    text = userfiles.decode(data, name)
    for extra in (_JSON_EXTRAS, _TRAILING_COMMA):
        text = extra.sub(lambda match: match[1] or "", text)
    return userfiles.parse_json(text.encode(), name)


_PARSERS: dict[str, Callable[[bytes, str], object]] = {
    ".toml": userfiles.parse_toml,
    ".json": _parse_commented_json,
    ".yaml": userfiles.parse_yaml,
    ".yml": userfiles.parse_yaml,
}
