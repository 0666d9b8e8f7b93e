"""A project's metadata, from pyproject.toml, setup.cfg and setup.py."""

import functools
import re
from collections.abc import Iterable, Mapping

from msgspec import Struct
from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement

from twinrun.project.files import ProjectFiles, Table, normalise, strings, table
from twinrun.project.setup_script import setup_arguments

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")

Lines = tuple[str, ...]

# A version that a template fills in, as in `django=={matrix:django}` or `lib==${VERSION}`.
_TEMPLATED_VERSION = re.compile(r"(?<![<>=!~])[<>=!~]++[\w. $]*+\{.*")


class Manifest(Struct, frozen=True):
    file: str = "pyproject.toml"
    name: str | None = None
    version: str | None = None
    requires_python: str | None = None
    dependencies: Lines = ()
    extras: Mapping[str, Lines] = {}
    groups: Mapping[str, Lines] = {}
    tests_require: Lines = ()
    is_package: bool = False
    # False when only a build can tell all the dependencies.
    is_static: bool = True

    def expand(self, lines: Iterable[str], seen: frozenset[str] = frozenset()) -> list[str]:
        """Return requirements, with each that names this project replaced by its extras."""
        expanded = []
        for line in lines:
            if self.name is None or name_of(line) != self.name:
                expanded.append(line)
                continue
            for extra in sorted(extras_of(line) - seen):
                inner = self.expand(self.extras.get(extra, ()), seen | {extra})
                expanded += [with_marker(each, line.partition(";")[2]) for each in inner]
        return expanded

    def requirements(self, extras: Iterable[str] = (), groups: Iterable[str] = ()) -> list[str]:
        return list(
            dict.fromkeys([*self.expand(self.dependencies), *self.optional(extras, groups)])
        )

    def optional(self, extras: Iterable[str], groups: Iterable[str]) -> list[str]:
        """Return what some extras and groups add to the project's own dependencies."""
        lines = [line for extra in extras for line in self.extras.get(extra, ())]
        return self.expand(
            [*lines, *(line for name in groups for line in self.groups.get(name, ()))]
        )


def name_of(line: str) -> str | None:
    """Return the normalised name in a requirement, or None if the line is not one."""
    return normalise(found.name) if (found := _requirement(line)) else None


def extras_of(line: str) -> set[str]:
    return set(map(normalise, found.extras)) if (found := _requirement(line)) else set()


def specifier_of(line: str) -> str:
    return ",".join(map(str, found.specifier)) if (found := _requirement(line)) else ""


def by_package(lines: Iterable[str]) -> dict[str, str]:
    """Return the first requirement for each package of an index. Paths and URLs are left out."""
    found: dict[str, str] = {}
    for line in lines:
        if (requirement := _requirement(line)) and not requirement.url:
            found.setdefault(normalise(requirement.name), line.strip())
    return found


@functools.lru_cache(maxsize=4096)
def _requirement(line: str) -> Requirement | None:
    try:
        return Requirement(_TEMPLATED_VERSION.sub("", line.partition(";")[0]).strip())
    except ValueError:
        return None


def with_marker(requirement: str, marker: str) -> str:
    if not marker.strip():
        return requirement
    bare, _, own = requirement.partition(";")
    return f"{bare} ; ({own.strip()}) and ({marker.strip()})" if own else f"{bare} ; {marker}"


def read_manifest(files: ProjectFiles) -> Manifest:
    document = files.toml("pyproject.toml")
    groups = _groups(table(document, "dependency-groups"))
    project = table(document, "project")
    if not project:
        return _legacy(files, groups, builds="build-system" in document)
    dynamic = set(strings(project.get("dynamic")))
    dependencies = strings(project.get("dependencies"))
    extras = _by_name(table(project, "optional-dependencies"))
    if is_dynamic := bool(dynamic & {"dependencies", "optional-dependencies"}):
        legacy, pointers = _legacy(files, {}, builds=True), files.tool("setuptools", "dynamic")
        dependencies += legacy.dependencies + _listed_in(files, pointers.get("dependencies"))
        optional = table(pointers, "optional-dependencies").items()
        extras |= {**legacy.extras, **{normalise(k): _listed_in(files, v) for k, v in optional}}
    return Manifest(
        name=normalise(name) if (name := _text(project.get("name"))) else None,
        version=_text(project.get("version")),
        requires_python=_text(project.get("requires-python")),
        dependencies=dependencies,
        extras=extras,
        groups=groups,
        is_package=True,
        is_static=not is_dynamic,
    )


def dependency_digests(files: ProjectFiles, *tools: str) -> dict[str, object]:
    """Return what decides a project's dependencies, by file."""
    document = files.toml("pyproject.toml")
    keys = ("name", "requires-python", "dependencies", "optional-dependencies", "dynamic")
    project = {key: table(document, "project").get(key) for key in keys}
    parts = [project, document.get("dependency-groups"), *(files.tool(tool) for tool in tools)]
    digests: dict[str, object] = {}
    if not read_manifest(files).is_static:
        parts += [document.get("build-system"), files.tool("setuptools", "dynamic")]
        parts += [files.tool("hatch", "metadata"), files.tool("poetry"), files.tool("flit")]
        lists = files.matching(r"(?:[^/]*req[^/]*|req[^/]*/.*)\.(?:txt|in|pip)|hatch_build\.py")
        digests = {files.path(n): files.digest(n) for n in (*MANIFESTS, *lists) if files.has(n)}
    if document:
        digests[files.path("pyproject.toml")] = repr(parts)
    return digests


def _legacy(files: ProjectFiles, groups: Mapping[str, Lines], *, builds: bool) -> Manifest:
    sections = files.ini("setup.cfg")
    flit = files.tool("flit", "metadata")
    settings: Table = {
        "name": flit.get("dist-name") or flit.get("module") or files.tool("poetry").get("name"),
        "install_requires": flit.get("requires"),
        "extras_require": sections.get("options.extras_require") or flit.get("requires-extra"),
        "python_requires": flit.get("requires-python"),
        **sections.get("metadata", {}),
        **sections.get("options", {}),
    }
    if script := files.read("setup.py"):
        settings |= setup_arguments(script)
    name = _text(settings.get("name"))
    is_package = bool(name or (script and re.search(rb"setuptools|distutils|skbuild", script)))
    extras = table(settings, "extras_require").items()
    return Manifest(
        file=next((each for each in reversed(MANIFESTS) if files.has(each)), MANIFESTS[0]),
        name=normalise(name) if name else None,
        requires_python=_text(settings.get("python_requires")),
        dependencies=_lines(settings.get("install_requires")),
        extras={normalise(key): _lines(value) for key, value in extras if ":" not in key},
        groups=groups,
        tests_require=_lines(settings.get("tests_require")),
        is_package=is_package or (builds and files.has("setup.cfg") and "options" in sections),
        is_static=not is_package,
    )


def _groups(declared: Table) -> dict[str, Lines]:
    def resolved(name: str) -> Lines:
        try:
            return resolve_dependency_groups(declared, name)
        except (ExceptionGroup, RecursionError):  # Whatever installs it says what is wrong.
            return strings(declared[name])

    return {normalise(name): resolved(name) for name in declared}


def _by_name(declared: Table) -> dict[str, Lines]:
    return {normalise(name): strings(lines) for name, lines in declared.items()}


def _listed_in(files: ProjectFiles, pointer: object) -> Lines:
    return _lines([files.text(name) for name in strings(table(pointer).get("file"))])


def _lines(value: object) -> Lines:
    lines = (line.split("#")[0].strip() for text in strings(value) for line in text.splitlines())
    return tuple(line for line in lines if name_of(line))


def _text(value: object) -> str | None:
    return (value.strip() or None) if isinstance(value, str) else None
