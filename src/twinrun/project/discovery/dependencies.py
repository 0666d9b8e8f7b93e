"""The development dependencies that a project names, whether or not they are installed."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twinrun.project.discovery.files import Files, join, relative, strings
from twinrun.project.files import Table, normalise, table
from twinrun.project.poetry import specifiers

_REQUIREMENT = re.compile(
    r"([A-Za-z0-9][\w.-]*)\s*+(\[[^]]*\])?\s*+\(?([<>=!~][^;)]*+)?\)?\s*+(;.*)?"
)
_REQUIREMENTS_FILE = re.compile(r"([^/]*requirements[^/]*|requirements/[^/]+)\.(txt|in)")
_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(\S+)")
_SETUP_LIST = re.compile(r"""\[((?:[\s,]|#.*\n|"[^"\n]*"|'[^'\n]*')+)\]""")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")


class Requirement(NamedTuple):
    name: str
    specifier: str
    line: str


class Group(NamedTuple):
    """Requirements that are installed together."""

    source: str
    requirements: tuple[Requirement, ...]

    def get(self, name: str) -> Requirement | None:
        return next((each for each in self.requirements if each.name == name), None)


def parse_requirements(lines: Iterable[str]) -> tuple[Requirement, ...]:
    """Those that name a package of an index. Paths, addresses and options are passed over."""
    matches = (_REQUIREMENT.fullmatch(line.strip()) for line in lines)
    return tuple(
        Requirement(normalise(m[1]), (m[3] or "").replace(" ", ""), m[0]) for m in matches if m
    )


def expand(
    files: Files, lines: Iterable[str], folder: str, seen: tuple[str, ...] = ()
) -> list[str]:
    """Requirement lines, with those of the files that they include."""
    expanded = []
    for raw in lines:
        line = re.sub(r"(^|\s)#.*|\s--hash.*|\\$", "", raw).strip()
        if not (include := _INCLUDE.fullmatch(line)):
            expanded.append(line)
        elif (path := join(folder, include[1])) not in seen:
            inner = _direct_lines(files.text(path))
            expanded += expand(files, inner, posixpath.dirname(path) or ".", (*seen, path))
    return expanded


def dependency_group(manifest: Table, name: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
    entries = table(manifest, "dependency-groups").get(name)
    for entry in entries if isinstance(entries, list) and name not in seen else ():
        if isinstance(entry, dict):
            yield from dependency_group(manifest, str(entry.get("include-group")), (*seen, name))
        else:
            yield str(entry)


def extra(manifest: Table, name: str) -> tuple[str, ...]:
    return strings(table(manifest, "project", "optional-dependencies").get(name))


def groups_of(files: Files) -> list[Group]:
    """The project's groups, then those of the manifests above it."""
    found: list[tuple[str, Iterable[str]]] = []
    for folder in files.folders:
        path = join(folder, "pyproject.toml")
        found += [(path, lines) for lines in _manifest_groups(files.document(path) or {})]
        if folder == files.project:
            found += _other_groups(files)
    return [Group(source, parse_requirements(lines)) for source, lines in found]


def locked_version(files: Files, package: str) -> str | None:
    """The version in the nearest lock, unless that has one for each range of Pythons."""
    entry = re.compile(rb'\nname = "%s"\r?\nversion = "([\w.!+]+)"' % re.escape(package).encode())
    for path in (join(folder, name) for folder in files.folders for name in _LOCKS):
        if lock := files.source.read(path):
            versions = [match[1].decode() for match in entry.finditer(lock)]
            return versions[0] if len(versions) == 1 else None
    return None


def _manifest_groups(manifest: Table) -> Iterator[Iterable[str]]:
    for name in table(manifest, "dependency-groups"):
        yield dependency_group(manifest, name)
    tool = table(manifest, "tool")
    for lists in (
        table(manifest, "project", "optional-dependencies"),
        table(tool, "pdm", "dev-dependencies"),
        table(tool, "flit", "metadata", "requires-extra"),
    ):
        yield from map(strings, lists.values())
    for manager in ("uv", "rye"):
        yield strings(table(tool, manager).get("dev-dependencies"))
    for env in table(tool, "hatch", "envs").values():
        yield hatch_requirements(table(env))
    yield _poetry_lines(table(tool, "poetry", "dev-dependencies"))
    for group in table(tool, "poetry", "group").values():
        yield _poetry_lines(table(group, "dependencies"))


def hatch_requirements(env: Table) -> tuple[str, ...]:
    return strings(env.get("dependencies")) + strings(env.get("extra-dependencies"))


def _other_groups(files: Files) -> Iterator[tuple[str, Iterable[str]]]:
    path = join(files.project, "setup.cfg")
    for lines in table(files.document(path), "options.extras_require").values():
        yield path, expand(files, lines.splitlines(), files.project)
    path = join(files.project, "setup.py")
    for listing in _SETUP_LIST.finditer(setup := files.text(path)):
        before = setup[max(listing.start() - 40, 0) : listing.start()]
        if not re.search(r"(install_requires|keywords|packages|modules)\W*$", before, re.I):
            yield path, re.findall(r"[\"']([^\"'\n]+)[\"']", listing[1])
    for path in files.own:
        if "requirements" in path and _REQUIREMENTS_FILE.fullmatch(relative(path, files.project)):
            yield path, expand(files, [f"-r {path}"], ".")


def _direct_lines(text: str) -> list[str]:
    """A compiled file also pins what its packages need, which the project does not run."""
    entries = re.split(r"\n(?=\S)", text)
    return [
        line
        for entry in entries
        if "# via" not in entry or re.search(r"-r |\(\S+\.(toml|py|cfg)\b", entry)
        for line in entry.splitlines()
    ]


def _poetry_lines(dependencies: Table) -> Iterator[str]:
    if not dependencies:
        return
    for name, wanted in dependencies.items():
        version = str(wanted.get("version", "") if isinstance(wanted, dict) else wanted).strip()
        versions = specifiers(version) if re.match(r"[\d<>=!~^]", version) else ""
        yield name if "||" in versions else name + versions
