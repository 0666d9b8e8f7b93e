"""Which files a tool is pointed at."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from twinrun.project.discovery.arguments import has_option, split_arguments
from twinrun.project.discovery.declaration import Invocation, Mention
from twinrun.project.discovery.settings import Section, nearest_section
from twinrun.project.files import ProjectFiles, join, relative, strings, table
from twinrun.source.git.diff import is_under
from twinrun.source.git.tree import EXECUTABLE, SYMLINK
from twinrun.source.python.roles import BESIDE_THE_PRODUCT, role_of


def invocation_of(files: ProjectFiles, mention: Mention) -> Invocation | None:
    """Return the part of a command that concerns this project, if any does."""
    found = split_arguments(files, mention.tool, mention.words, mention.folder)
    # A path that this version lacks is passed over. pylint also takes the names of modules.
    paths = [path for name in found.targets if files.root.exists(path := join(found.folder, name))]
    is_from_above = found.folder in files.folders[1:]
    if is_from_above:
        paths = _within(files.project, paths)
    if found.targets and not paths and (mention.tool != "pylint" or is_from_above):
        return None
    targets = tuple(relative(path, found.folder) for path in paths)
    found = replace(found, targets=targets, selection=mention.selection)
    if mention.selection:
        return found if selected_files(files, found) else None
    if is_from_above and not paths:
        section = nearest_section(files, mention.tool, found.folder)
        if has_option(found.options, "-p", "--package") or not reaches(section, files.project):
            return None
    return found if files.root.is_folder(found.folder) else None


def _within(project: str, paths: Iterable[str]) -> list[str]:
    """Return the part of some paths that belongs to a project."""
    inside = (project if is_under(project, (path,)) else path for path in paths)
    return list(dict.fromkeys(path for path in inside if is_under(path, (project,))))


def reaches(section: Section | None, project: str) -> bool:
    """Return whether settings that list what to check list any of a project below them."""
    if section is None or section.folder == project:
        return True
    values = table(section.values, "mypy") or section.values
    listed = values.get("files") or values.get("include") or table(values, "src").get("include")
    # A pattern reaches as far as the folder before its first wildcard.
    names = (re.sub(r"[^/]*[*?].*", "", n) for each in strings(listed) for n in each.split(","))
    return not listed or bool(_within(project, (join(section.folder, name) for name in names)))


def selected_files(files: ProjectFiles, invocation: Invocation) -> list[str]:
    """Return what pre-commit would hand a hook, of this project's files."""
    selection = invocation.selection
    if selection is None:
        return []
    return [
        name
        for path in files.paths
        if path.endswith(selection.suffixes)
        or (".py" in selection.suffixes and is_script(files, path))
        if files.source.tree[path].mode != SYMLINK
        and selection.admits(name := relative(path, invocation.folder))
    ]


def is_script(files: ProjectFiles, path: str) -> bool:
    """Return whether a file with no suffix is a Python program."""
    if files.source.tree[path].mode != EXECUTABLE or "." in path.rpartition("/")[2]:
        return False
    return re.match(rb"#!.*\bpython", files.root.read(path) or b"") is not None


def entries_with_python(files: ProjectFiles, folder: str) -> list[str]:
    """Return a folder's files and subfolders that hold Python, without what Git ignores."""
    names = (relative(path, folder) for path in files.at(folder).paths)
    found = {
        name.partition("/")[0]
        for name in names
        if name.endswith((".py", ".pyi") if "/" in name else ".py")
    }
    return sorted(join(folder, name) for name in found)


def product_code(files: ProjectFiles, import_roots: Sequence[str]) -> list[str]:
    """Return the packages and modules that the project ships, without tests, docs and scripts."""
    roots = [root for root in import_roots if is_under(root, (files.project,))]
    inner = [root for root in roots if root != files.project]
    found = [path for root in inner or [files.project] for path in entries_with_python(files, root)]
    product = [path for path in found if role_of(path.rpartition("/")[2]) not in BESIDE_THE_PRODUCT]
    regular = [p for p in product if p.endswith(".py") or files.root.exists(join(p, "__init__.py"))]
    has_package = any(not path.endswith(".py") for path in regular)
    return (regular if has_package and not inner else product) or found
