"""What a PDM project declares beyond the standard tables."""

import re

from msgspec.structs import replace

from twinrun.project.files import ProjectFiles, is_inside, normalise, strings
from twinrun.project.manifest import Manifest, read_manifest

_EDITABLE = re.compile(r"^-e\s+")
_LOCAL = re.compile(r"(?:(?:\$\{PROJECT_ROOT\}|\{root:uri\})/|(?<![^\s@])(?=\.))([^\s;#\[]*)")


def pdm_manifest(files: ProjectFiles) -> Manifest:
    """Return the manifest, with `[tool.pdm.dev-dependencies]` among its groups."""
    manifest, settings = read_manifest(files), files.tool("pdm")
    groups = dict(manifest.groups)
    for name, lines in files.tool("pdm", "dev-dependencies").items():
        groups[normalise(name)] = (*groups.get(normalise(name), ()), *map(_named, strings(lines)))
    is_library = settings.get("package-type", "library") == "library"
    is_package = manifest.is_package and is_library and bool(settings.get("distribution", True))
    return replace(manifest, groups=groups, is_package=is_package)


def source_paths(files: ProjectFiles) -> list[str]:
    """Return what the project's requirements point to in the repository."""
    manifest = pdm_manifest(files)
    pointers = map(_LOCAL.search, manifest.requirements(manifest.extras, manifest.groups))
    paths = (files.path(each[1]) for each in pointers if each)
    return [path for path in paths if is_inside(path)]


def without_path(requirement: str) -> str:
    """Return a requirement on a local project as one on its name."""
    if not _LOCAL.search(requirement):
        return requirement
    return re.sub(r"\s*@[^;]*", " ", requirement).strip()


def _named(line: str) -> str:
    """Return a line such as `-e file:///…#egg=core` as a standard requirement."""
    line = _EDITABLE.sub("", line)
    address, _, name = line.partition("#egg=")
    return f"{name} @ {address}" if name and " @ " not in line else line
