"""pip's requirements files: what they name and include. Installing them is left to pip."""

import contextlib
import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, is_inside
from twinrun.project.manifest import name_of
from twinrun.system.errors import InputError

INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(\S.*)")
_EDITABLE = re.compile(r"^(?:-e|--editable)[\s=]*")
_INDEX_OPTION = re.compile(r"(-i|-f|--(?:extra-)?index-url|--find-links|--no-index)\b[\s=]*(\S*)")
_LOCAL = re.compile(
    r"(?:[\w.-]+(?:\[[^\]]*\])?\s*@\s*)?(?:file:(?://)?)?([^\s\[;#:]+)(\[[^\]]*\])?"
)
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")


class Listing(Struct):
    """What requirements files hold. A requirement is a line and the path of its file."""

    requirements: list[tuple[str, str]] = []
    constraints: list[tuple[str, str]] = []
    # Projects of this repository, by folder, with the extras asked of each.
    folders: dict[str, str] = {}
    archives: list[str] = []
    files: list[str] = []
    missing: list[str] = []
    required_files: set[str] = set()
    index_options: list[tuple[str, str]] = []
    variables: set[str] = set()
    is_hashed: bool = False
    # Whether some requirement has no name, as a bare URL has none.
    has_unnamed: bool = False


def logical_lines(text: str) -> list[str]:
    lines = (
        re.sub(r"(^|\s)#.*", "", line).strip() for line in text.replace("\\\n", " ").split("\n")
    )
    return [line for line in lines if line]


def read_requirements(
    files: ProjectFiles,
    names: Iterable[str],
    constraints: Iterable[str] = (),
    lines: Iterable[tuple[str, str]] = (),
) -> Listing:
    """Read requirements files, and further `lines`, each with the file that declares it."""
    listing = Listing()
    for name in names:
        _read(files, files.path(name), listing, constrains=False)
    for name in constraints:
        _read(files, files.path(name), listing, constrains=True)
    for line, file in lines:
        _add(files, line, file, listing, constrains=False)
    if listing.missing:
        raise PreparationError(
            Capability.LOCK,
            f"the requirements file {listing.missing[0]} is missing, or ignored by Git",
            'Add it, or name the right files with `requirements = ["..."]` in [tool.twinrun].',
        )
    return listing


def direct_requirements(files: ProjectFiles, lines: Iterable[str]) -> list[str]:
    """Return what some lines ask for, with the files that they include and that can be read.

    A compiled file also pins what its packages need. Those are left out.
    """
    listing = Listing()
    for line in lines:
        with contextlib.suppress(InputError):
            _add(files, line, files.path("requirements.txt"), listing, constrains=False)
    indirect = {
        (name_of(_bare(line)), path)
        for path in listing.files
        for entry in re.split(r"\n(?=\S)", files.root.lenient_text(path))
        if "# via" in entry and not re.search(r"-r |\(\S+\.(toml|py|cfg)\b", entry)
        for line in logical_lines(entry)
    }
    return [line for line, path in listing.requirements if (name_of(line), path) not in indirect]


def _read(files: ProjectFiles, path: str, listing: Listing, *, constrains: bool) -> None:
    top = files.at(".")
    # A file that first constrains may later be required.
    if path in listing.required_files or (constrains and path in listing.files):
        return
    if not top.has(path):
        listing.missing.append(path)
        return
    if path not in listing.files:
        listing.files.append(path)
    if not constrains:
        listing.required_files.add(path)
    for line in logical_lines(top.text(path)):
        _add(files, line, path, listing, constrains=constrains)


def _add(files: ProjectFiles, line: str, file: str, listing: Listing, *, constrains: bool) -> None:
    listing.variables.update(_VARIABLE.findall(line))
    listing.is_hashed |= "--hash" in line or line == "--require-hashes"
    if include := INCLUDE.fullmatch(line):
        target = include[2].strip("\"'")
        if "://" not in target and "${" not in target:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), target))
            _read(files, path, listing, constrains="-c" in include[1])
    elif option := _INDEX_OPTION.match(line):
        listing.index_options.append((option[1], option[2]))
    elif not line.startswith("-") or _EDITABLE.match(line):
        line = _bare(line)
        if _add_local(files, line, listing):
            return
        if egg := re.search(r"[#&]egg=([\w.-]+)", line):
            line = line if name_of(line) else f"{egg[1]} @ {line}"
        listing.has_unnamed |= name_of(line) is None
        (listing.constraints if constrains else listing.requirements).append((line, file))


def _bare(line: str) -> str:
    """Return a requirement without `-e`, quotes, and its own options such as `--hash`."""
    line = re.split(r"\s--[a-z]", _EDITABLE.sub("", line))[0].strip()
    return line.strip("\"'") if line.startswith(('"', "'")) else line


def _add_local(files: ProjectFiles, line: str, listing: Listing) -> bool:
    found = _LOCAL.match(line)
    if not found or line[found.end() :].startswith(":") or not is_inside(files.path(found[1])):
        return False
    name = found[1]
    if name.endswith((".whl", ".tar.gz", ".zip")) and files.has(name):
        listing.archives.append(files.path(name))
        return True
    is_project = any(files.has(f"{name}/{each}") for each in ("pyproject.toml", "setup.py"))
    if is_project and (name.startswith(".") or "/" in name or "file:" in line):
        listing.folders[files.path(name)] = found[2] or ""
        return True
    return False
