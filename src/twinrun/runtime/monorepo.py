"""The projects of a repository, and which of them a change reaches."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Collection, Iterable

from twinrun.project import pdm, pipenv, pixi
from twinrun.project import poetry as poetry_config
from twinrun.project.files import ProjectFiles, is_inside, normalise, strings, table, tables
from twinrun.project.manifest import name_of, read_manifest
from twinrun.project.memo import remembered
from twinrun.project.requirements import read_requirements
from twinrun.runtime.managers import common, uv
from twinrun.runtime.managers.pip_selection import REQUIREMENT_FILES
from twinrun.runtime.managers.uv import members
from twinrun.source.git import Source
from twinrun.source.python.roles import Role, is_prose, roles_in
from twinrun.system.errors import InputError, UnavailableError

_MARKERS = (
    r"(?:.*/)?(?:pyproject\.toml|setup\.py|Pipfile|pixi\.toml|pylock\.toml|environment\.ya?ml"
    r"|requirements\.txt|requirements/\w+\.txt)"
)
# A manifest below a folder with such a role is a sample or a fixture, or builds the docs.
_NOT_PROJECTS = set(Role) - {Role.SCRIPTS, Role.MIGRATIONS, Role.GENERATED}
_GLUE = {Role.SCRIPTS, Role.DOCS, Role.TOOLING}
# Tools look for these in the folders above a project too.
_INHERITED = ("twinrun.toml", ".python-version", "ruff.toml", ".ruff.toml")
_WORKSPACE_FILES = ("pyproject.toml", "uv.lock", "uv.toml", ".python-version")

# By project: the folders and files outside it that it depends on.
Graph = dict[str, list[str]]


def affected_projects(source: Source, changed: Collection[str] | None) -> list[str]:
    """Return the changed projects and those that depend on them. With no list of changes, all."""
    graph = remembered(ProjectFiles(source), "projects", Graph, _read_graph)
    if changed is None or len(graph) == 1:
        return list(graph)
    affected = set()
    for path in changed:
        owner = project_of(path, graph)
        readers = {project for project, needs in graph.items() if path in needs}
        affected |= readers | ({owner} if owner else set())
        if owner is None and not readers and not _is_unread(path):
            affected |= _sharing(path, graph)
        elif posixpath.basename(path) in _INHERITED:
            affected |= _below(posixpath.dirname(path) or ".", graph)
    while more := {p for p, needs in graph.items() if affected.intersection(needs)} - affected:
        affected |= more
    return sorted(affected)


def project_of(path: str, projects: Iterable[str]) -> str | None:
    """Return the innermost project that holds a file or a folder."""
    holders = (p for p in projects if p in (".", path) or path.startswith(f"{p}/"))
    return max(holders, key=lambda project: (project != ".", len(project)), default=None)


def _is_unread(path: str) -> bool:
    """Tell whether no check reads a file that lies outside every project."""
    return is_prose(path) or path.endswith((".png", ".svg", ".jpg", ".jpeg"))


def _below(folder: str, projects: Iterable[str]) -> set[str]:
    return {project for project in projects if project_of(project, [folder])}


def _sharing(path: str, graph: Graph) -> set[str]:
    """Nothing says who reads a file that belongs to no project, so all that are near it count."""
    folder = posixpath.dirname(path)
    while not (found := _below(folder or ".", graph)):
        folder = posixpath.dirname(folder)
    return found


def _read_graph(top: ProjectFiles) -> Graph:
    folders = {
        re.sub(r"/?(requirements/)?[^/]+$", "", name) or "." for name in top.matching(_MARKERS)
    }
    listed = {member for folder in folders for member in _quietly(members, top.at(folder))}
    projects: list[str] = []
    for folder in sorted(folders, key=lambda folder: (folder != ".", folder)):
        files, outer = top.at(folder), project_of(folder, projects)
        if folder in listed or (_is_candidate(files) and _is_project(files, outer, folders)):
            projects.append(folder)
    if projects == ["."] or not projects:
        return {".": []}
    if "." not in projects and len(projects) == 1 and not _holds_most_code(top, projects[0]):
        projects.insert(0, ".")
    names = {_name(top.at(folder)): folder for folder in projects}
    graph = {folder: _quietly(lambda f: _needs(f, names), top.at(folder)) for folder in projects}
    return {project: [n for n in needs if n != project] for project, needs in graph.items()}


def _is_candidate(files: ProjectFiles) -> bool:
    folder = files.project
    is_part = folder in files.source.submodules or files.has("__init__.py")
    return folder == "." or not (is_part or roles_in(folder) & _NOT_PROJECTS)


def _is_project(files: ProjectFiles, outer: str | None, folders: set[str]) -> bool:
    """Tell whether a folder is a project. One that only configures tools or a workspace is not."""
    try:
        document = files.toml("pyproject.toml")
    except InputError:
        return True
    declares = "project" in document or files.tool("poetry") or files.has("setup.py")
    inner = [
        each for each in folders if each != files.project and project_of(each, [files.project])
    ]
    inner = [each for each in inner if not roles_in(each) & _NOT_PROJECTS]
    code = (files.path(name) for name in files.matching(r".*\.py"))
    own = [path for path in code if not project_of(path, inner)]
    if declares:
        return bool(own) or not inner
    # Requirements inside another project are for one of its jobs.
    is_only_glue = inner and all(roles_in(path) & _GLUE for path in own)
    return outer is None and bool(own) and not is_only_glue


def _holds_most_code(top: ProjectFiles, project: str) -> bool:
    code = top.matching(r".*\.py")
    return 2 * sum(path.startswith(f"{project}/") for path in code) >= len(code)


def _name(files: ProjectFiles) -> str | None:
    with contextlib.suppress(InputError):
        return read_manifest(files).name
    return None


def _needs(files: ProjectFiles, names: dict[str | None, str]) -> list[str]:
    manifest, top = read_manifest(files), uv.workspace_of(files)
    declared = manifest.requirements(manifest.extras, manifest.groups)
    declared += strings(files.tool("uv").get("dev-dependencies"))
    for environment in files.tool("hatch", "envs").values():
        declared += strings(table(environment).get("dependencies"))
    needs = [
        *uv.source_paths(files),
        *poetry_config.source_paths(files),
        *(path for each in (pdm, pipenv, pixi) for path in each.source_paths(files)),
        *common.folders_named(files, declared),
    ]
    sources = {
        normalise(k): v
        for k, v in (top.tool("uv", "sources") | files.tool("uv", "sources")).items()
    }
    for line in declared:
        name = name_of(line) or ""
        is_local = any("workspace" in each or "path" in each for each in tables(sources.get(name)))
        if is_local and name in names:
            needs.append(names[name])
    if top is not files:
        needs += [top.path(name) for name in _WORKSPACE_FILES]
    if (top := uv.workspace_of(files, "pdm")) is not files:
        needs += [top.path("pyproject.toml"), top.path("pdm.lock")]
        needs += [names[name] for name in map(name_of, declared) if name and name in names]
    if (top := pixi.workspace_of(files)) is not files:
        needs += [top.path(pixi.manifest_file(top)), top.path("pixi.lock")]
        needs += [names[name] for name in map(name_of, declared) if name and name in names]
    for name in files.matching(REQUIREMENT_FILES):
        with contextlib.suppress(UnavailableError):
            listing = read_requirements(files, [name])
            needs += [*listing.folders, *listing.files, *listing.archives]
    return sorted({path for path in needs if is_inside(path)})


def _quietly(read: Callable[[ProjectFiles], list[str]], files: ProjectFiles) -> list[str]:
    """Read past a broken manifest, which is reported when its own project is planned."""
    try:
        return read(files)
    except InputError:
        return []
