"""The files of one project in one version of a repository, parsed once and never executed."""

import configparser
import os
import posixpath
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from twinrun.source.git import Source
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

Table = dict[str, Any]
# A kind of question, and its subject.
Question = tuple[str, str]

_JSON_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')


class ProjectFiles:
    """A project's files. A name is from its folder, and a path is from the repository root.

    Each question is noted, so that what was derived from the answers can be reused.
    """

    def __init__(self, source: Source, project: str = ".") -> None:
        self.source = source
        self.project = project
        self.asked: dict[Question, str] = {}
        self._documents: dict[str, Table] = {}
        self._views = {project: self}

    def at(self, folder: str) -> "ProjectFiles":
        """Return another project of the same source, by its folder from the repository root."""
        if folder not in self._views:
            other = ProjectFiles(self.source, folder)
            other.asked, other._documents, other._views = self.asked, self._documents, self._views
            self._views[folder] = other
        return self._views[folder]

    @property
    def root(self) -> "ProjectFiles":
        """Return the whole repository, where a name and a path are the same."""
        return self.at(".")

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """Return the project's folder and each one above it, nearest first."""
        parts = [] if self.project == "." else self.project.split("/")
        return tuple("/".join(parts[:depth]) or "." for depth in range(len(parts), -1, -1))

    def above(self) -> list["ProjectFiles"]:
        """Return the files of each of `folders`."""
        return [self.at(folder) for folder in self.folders]

    @cached_property
    def paths(self) -> list[str]:
        """Return the path of every file in the project."""
        self.ask("tree", "")
        return self.source.files(self.project)

    @cached_property
    def python_paths(self) -> list[str]:
        return [path for path in self.paths if path.endswith((".py", ".pyi"))]

    def paths_named(self, name: str) -> list[str]:
        """Return the project's files of one name, at any depth."""
        return [path for path in self.paths if path == name or path.endswith(f"/{name}")]

    def exists(self, name: str) -> bool:
        return self.has(name) or self.is_folder(name)

    def is_folder(self, name: str) -> bool:
        return self.path(name) in self.root._inner_folders

    def path(self, name: str) -> str:
        """Return the path of a name. An absolute name stays as it is."""
        return join(self.project, name)

    def has(self, name: str) -> bool:
        return bool(self.ask("has", self.path(name)))

    def digest(self, name: str) -> str:
        return self.ask("digest", self.path(name))

    def matching(self, pattern: str) -> list[str]:
        """Return the project's files whose whole name matches a regular expression."""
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

    def lenient_text(self, name: str) -> str:
        """Return a file's text, or nothing if it is absent or cannot be read as text."""
        try:
            return self.text(name)
        except InputError:
            return ""

    def toml(self, name: str) -> Table:
        path = self.path(name)
        if path not in self._documents:
            self._documents[path] = userfiles.parse_toml(self.read(name) or b"", path)
        return self._documents[path]

    def ini(self, name: str) -> dict[str, dict[str, str]]:
        return self.parse(name)

    def parse(self, name: str, suffix: str | None = None) -> Table:
        """Parse TOML, JSON, YAML or INI, by a `suffix` or its own. An absent one is empty."""
        path = self.path(name)
        if path not in self._documents and self.has(name):
            match suffix or posixpath.splitext(name)[1]:
                case ".toml":
                    self.toml(name)
                case ".yaml" | ".yml":
                    document = userfiles.parse_yaml(self.read(name) or b"", path)
                    self._documents[path] = table(document)
                case ".json":
                    self._documents[path] = table(_parse_commented_json(self.text(name), path))
                case _:
                    self._documents[path] = parse_ini(self.text(name), path)
        return self._documents.get(path, {})

    def document(self, name: str) -> Table | None:
        """Parse a file as `parse` does, but return None for a broken one."""
        try:
            return self.parse(name)
        except InputError:
            return None

    def tool(self, *keys: str) -> Table:
        """Return a table below `[tool]` in pyproject.toml."""
        return table(self.toml("pyproject.toml"), "tool", *keys)

    def variable(self, name: str) -> str | None:
        self.ask("variable", name)
        return os.environ.get(name)

    @cached_property
    def _inner_folders(self) -> set[str]:
        found = {"."}
        for folder in {path.rpartition("/")[0] for path in self.paths}:
            while folder and folder not in found:
                found.add(folder)
                folder = folder.rpartition("/")[0]
        return found

    def _answer(self, kind: str, subject: str) -> str:
        tree = self.source.tree
        if kind == "variable":
            return store.digest(os.environ.get(subject))
        if kind == "tree":
            return store.digest(os.fsencode("\0".join(f"{p} {tree[p].mode}" for p in sorted(tree))))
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


def join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def relative(path: str, folder: str) -> str:
    if folder == ".":
        return path
    if path.startswith(f"{folder}/"):
        return path[len(folder) + 1 :]
    return posixpath.relpath(f"/{path}", f"/{folder}")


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
    """Return a nested table, or an empty one where it is missing or is something else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def tables(value: object) -> list[Table]:
    """Return one table or a list of them, as a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def strings(value: object) -> tuple[str, ...]:
    """Return one string or a list of them as a tuple. YAML reads a word such as 100 as a number."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(str(item) for item in items if type(item) in (str, int, float))


def normalise(name: str) -> str:
    """Return the name of a package, an extra or a group, as installers compare them."""
    return canonicalize_name(name)


def is_inside(path: str) -> bool:
    """Return whether a normalised path from the repository root stays in the repository."""
    return not (os.path.isabs(path) or path == ".." or path.startswith("../"))


def _parse_commented_json(text: str, name: str) -> object:
    for extra in (_JSON_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda match: match[1] or "", text)
    return userfiles.parse_json(text.encode(), name)
