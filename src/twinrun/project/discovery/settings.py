"""A tool's own settings, apart from the comments, layout and other tools' keys around them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.project.discovery.arguments import values_of
from twinrun.project.discovery.declaration import Invocation
from twinrun.project.discovery.tools import TOOLS, Place
from twinrun.project.files import ProjectFiles, Table, join, relative, table
from twinrun.system import store

_RUFF_SHARED = re.compile(
    r"(extend-|force-)?(ex|in)clude|extend|line-length|indent-width|target-version|preview|src"
    r"|per-file-target-version|required-version|respect-gitignore|extension|namespace-packages"
)
_INLINE_COMMENT = re.compile(r"\s[#;].*")


class Section(NamedTuple):
    """What one file says to one tool."""

    path: str
    values: Table

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path) or "."


def nearest_section(files: ProjectFiles, tool: str, start: str | None = None) -> Section | None:
    """Return the settings that govern a folder: its own, or those of the nearest folder above."""
    folder = files.project if start is None else start
    while True:
        if section := _section_in(files, tool, folder):
            return section
        if folder == ".":
            return None
        folder = posixpath.dirname(folder) or "."


def sections_of(
    files: ProjectFiles, tool: str, invocations: Sequence[Invocation] = ()
) -> list[Section]:
    """Return every file that a tool takes settings from: named, nearest, nested or extended."""
    facts = TOOLS[tool]
    found: list[Section | None] = []
    for invocation in invocations or [Invocation(folder=files.project)]:
        named = values_of(invocation.options, facts.config_options)
        found += [_named_section(files, tool, join(invocation.folder, name)) for name in named]
        found.append(nearest_section(files, tool, invocation.folder))
    if facts.nested:
        paths = (path for place in facts.places for path in files.paths_named(place.name))
        folders = {posixpath.dirname(path) or "." for path in paths} | {files.project}
        found += [_section_in(files, tool, folder) for folder in sorted(folders)]
    sections: dict[str, Section] = {}
    for section in found:
        while section and section.path not in sections:
            sections[section.path] = section
            parent = section.values.get(facts.extends or "")
            if isinstance(parent, str):
                section = _named_section(files, tool, join(section.folder, parent))
    return list(sections.values())


def digest_of(sections: Sequence[Section], project: str = ".") -> str:
    """Return a digest by folder, so that settings may move between the files of one folder."""
    return store.digest(
        [(relative(each.folder, project), sorted(flattened(each.values))) for each in sections]
    )


def flattened(values: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting by its dotted name, with its value as text."""
    if isinstance(values, dict):
        for key, value in values.items():
            yield from flattened(value, f"{name}.{key}" if name else str(key))
    elif isinstance(values, list) and any(isinstance(item, dict) for item in values):
        for position, item in enumerate(values):
            yield from flattened(item, f"{name}[{position}]")
    else:
        yield name, repr(values)


def lints_with_ruff(values: Table) -> bool:
    return any(key != "format" and not _RUFF_SHARED.fullmatch(key) for key in values)


def _section_in(files: ProjectFiles, tool: str, folder: str) -> Section | None:
    sections = (_read(files, tool, join(folder, each.name), each) for each in TOOLS[tool].places)
    return next(filter(None, sections), None)


def _named_section(files: ProjectFiles, tool: str, path: str) -> Section | None:
    if files.root.is_folder(path):
        return _section_in(files, tool, path)
    name = posixpath.basename(path)
    places = [place for place in TOOLS[tool].places if place.name == name] or [Place(name)]
    return next(filter(None, (_read(files, tool, path, place) for place in places)), None)


def _read(files: ProjectFiles, tool: str, path: str, place: Place) -> Section | None:
    if not files.root.has(path):
        return None
    # Most shared files never name the tool, and need no parsing.
    if place.section and TOOLS[tool].package.removeprefix("based") not in files.root.lenient_text(
        path
    ):
        return None
    document = files.root.document(path)
    if document is None:
        # The tool will say what is wrong with its file.
        text = files.root.lenient_text(path)
        is_meant = not place.section or re.search(rf"^\[{place.section}[].]", text, re.MULTILINE)
        return Section(path, {"content": text}) if is_meant else None
    values = _own_part(document, path, place)
    return None if values is None else Section(path, _for_subcommand(tool, values))


def _own_part(document: Table, path: str, place: Place) -> Table | None:
    if path.endswith((".toml", ".json", ".yaml", ".yml")):
        if place.section is None:
            return document
        parent, _, name = place.section.rpartition(".")
        return table(document, parent, name) if name in table(document, parent) else None
    sections = {
        section: {key: _plain(value) for key, value in values.items()}
        for section, values in document.items()
        if re.fullmatch(place.section or ".*", section)
    }
    return sections if sections or place.section is None else None


def _plain(value: str) -> str:
    """Return an INI value, however it is wrapped."""
    return re.sub(r"\s*[,\n][\s,]*", ",", _INLINE_COMMENT.sub("", value).strip()).strip(",")


def _for_subcommand(tool: str, values: Table) -> Table:
    """Return the keys that Ruff's linter or its formatter reads of their shared file."""
    if tool == "ruff":
        return {key: value for key, value in values.items() if key != "format"}
    if tool == "ruff-format":
        return {k: v for k, v in values.items() if k == "format" or _RUFF_SHARED.fullmatch(k)}
    return values
