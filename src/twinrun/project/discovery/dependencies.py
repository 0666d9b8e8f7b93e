"""The development dependencies that a project names, whether or not they are installed."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twinrun.project import conda, pipenv, pixi
from twinrun.project.files import ProjectFiles, strings
from twinrun.project.hatch import declared_environments
from twinrun.project.manifest import by_package, read_manifest
from twinrun.project.poetry import poetry_manifest
from twinrun.project.requirements import direct_requirements
from twinrun.system.errors import InputError

_REQUIREMENT_FILES = r"(?:[^/]*requirements[^/]*|requirements/[^/]+)\.(?:txt|in)"
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")


class Group(NamedTuple):
    """Requirements that are installed together."""

    source: str
    # By the name of the package.
    requirements: dict[str, str]


def groups_of(files: ProjectFiles) -> list[Group]:
    """Return the project's groups, then those of the manifests above it."""
    found: list[tuple[str, Iterable[str]]] = []
    for folder in files.above():
        with contextlib.suppress(InputError):  # Preparing the environment reports a broken file.
            found.extend((folder.path(name), lines) for name, lines in _manifest_groups(folder))
        for name in files.matching(_REQUIREMENT_FILES) if folder is files else ():
            found.append((files.path(name), direct_requirements(files, [f"-r {name}"])))
    return [Group(source, by_package(lines)) for source, lines in found]


def locked_version(files: ProjectFiles, package: str) -> str | None:
    """Return the version in the nearest lock, unless that has one for each range of Pythons."""
    entry = re.compile(rb'\nname = "%s"\r?\nversion = "([\w.!+]+)"' % re.escape(package).encode())
    for lock in filter(None, (folder.read(name) for folder in files.above() for name in _LOCKS)):
        versions = [match[1].decode() for match in entry.finditer(lock)]
        return versions[0] if len(versions) == 1 else None
    return None


def _manifest_groups(files: ProjectFiles) -> Iterator[tuple[str, Iterable[str]]]:
    manifest = read_manifest(files)
    for lines in (
        *poetry_manifest(files).groups.values(),
        *map(strings, files.tool("pdm", "dev-dependencies").values()),
        *(strings(files.tool(manager).get("dev-dependencies")) for manager in ("uv", "rye")),
        *(each.dependencies for each in declared_environments(files)),
    ):
        yield "pyproject.toml", lines
    for lines in (*manifest.extras.values(), manifest.tests_require):
        yield manifest.file, lines
    for packages in pipenv.categories(files).values():
        yield "Pipfile", pipenv.lines_of(packages)
    for environment in pixi.read_environments(files).values():
        yield pixi.manifest_file(files), environment.requirements
    for name in files.matching(conda.ENVIRONMENT_FILES):
        yield name, conda.read_environment_file(files, name).requirements
