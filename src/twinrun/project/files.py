"""One project's files, by names relative to its folder."""

import configparser
import os
import posixpath
import re
from pathlib import Path
from typing import Any

from twinrun.source.git import Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

Table = dict[str, Any]
# A kind of question, and its subject.
Question = tuple[str, str]


class ProjectFiles:
    """Notes each question that it is asked, so that what was derived from them can be reused."""

    def __init__(self, source: Source, project: str = ".") -> None:
        self.source = source
        self.project = project
        self.asked: dict[Question, str] = {}
        self._documents: dict[str, Table] = {}

    def at(self, folder: str) -> "ProjectFiles":
        """Another project of the same source, by its folder from the repository root."""
        other = ProjectFiles(self.source, folder)
        other.asked, other._documents = self.asked, self._documents
        return other

    def above(self) -> list["ProjectFiles"]:
        """This folder and each one above it, nearest first."""
        parts = [] if self.project == "." else self.project.split("/")
        return [self.at("/".join(parts[:n]) or ".") for n in range(len(parts), -1, -1)]

    def path(self, name: str) -> str:
        """From the repository root. An absolute name stays as it is."""
        return posixpath.normpath(posixpath.join(self.project, name))

    def has(self, name: str) -> bool:
        return bool(self.ask("has", self.path(name)))

    def digest(self, name: str) -> str:
        return self.ask("digest", self.path(name))

    def matching(self, pattern: str) -> list[str]:
        """The project's files whose whole name matches a regular expression."""
        prefix = "" if self.project == "." else f"{self.project}/"
        found = self.ask("matching", f"{re.escape(prefix)}(?:{pattern})")
        return [path.removeprefix(prefix) for path in found.split("\0") if path]

    def read(self, name: str) -> bytes | None:
        path = self.path(name)
        if not self.digest(name):
            return None
        return userfiles.read_bytes(Path(path)) if os.path.isabs(path) else self.source.read(path)

    def text(self, name: str) -> str:
        return userfiles.decode(self.read(name) or b"", self.path(name))

    def toml(self, name: str) -> Table:
        path = self.path(name)
        if path not in self._documents:
            self._documents[path] = userfiles.parse_toml(self.read(name) or b"", path)
        return self._documents[path]

    def ini(self, name: str) -> dict[str, dict[str, str]]:
        return parse_ini(self.text(name), self.path(name))

    def tool(self, *keys: str) -> Table:
        """A table below `[tool]` in pyproject.toml."""
        return table(self.toml("pyproject.toml"), "tool", *keys)

    def variable(self, name: str) -> str | None:
        self.ask("variable", name)
        return os.environ.get(name)

    def _answer(self, kind: str, subject: str) -> str:
        tree = self.source.tree
        if kind == "variable":
            return store.digest(os.environ.get(subject))
        if kind == "matching":
            return "\0".join(sorted(filter(re.compile(subject).fullmatch, tree)))
        if os.path.isabs(subject):
            exists = not self.source.is_untrusted and os.path.isfile(subject)
            return store.digest(userfiles.read_bytes(Path(subject))) if exists else ""
        if (entry := tree.get(subject)) is None:
            return ""
        if kind == "has":
            return "yes"
        is_link = entry.mode.startswith("12")
        return store.digest(self.source.read(subject) or b"") if is_link else entry.oid

    def ask(self, kind: str, subject: str) -> str:
        if (kind, subject) not in self.asked:
            self.asked[kind, subject] = self._answer(kind, subject)
        return self.asked[kind, subject]


def parse_ini(text: str, name: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    try:
        parser.read_string(text, name)
    except (configparser.Error, AttributeError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{name} is not valid INI: {problem}", "Correct that line.") from None
    return {
        section: {key: value or "" for key, value in parser.items(section)}
        for section in parser.sections()
    }


def table(document: object, *keys: str) -> Table:
    """A nested table, or an empty one where it is missing or is something else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def tables(value: object) -> list[Table]:
    """One table or a list of them, as a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def strings(value: object) -> tuple[str, ...]:
    """One string or a list of them, as a tuple."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(item for item in items if isinstance(item, str))


def normalise(name: str) -> str:
    """The name of a package, an extra or a group, as installers compare them."""
    return re.sub(r"[-_.]+", "-", name).lower()


def is_inside(path: str) -> bool:
    """Whether a normalised path from the repository root stays in the repository."""
    return not (os.path.isabs(path) or path == ".." or path.startswith("../"))
