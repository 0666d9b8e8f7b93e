"""Follow a selection's requirements through an installed environment."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from twinrun.project.build_inputs import has_build_step
from twinrun.project.conda import spec_name
from twinrun.project.files import ProjectFiles, normalise, table
from twinrun.project.manifest import MANIFESTS, read_manifest
from twinrun.runtime.environments import conda
from twinrun.runtime.environments.installed import Distribution
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.managers.common import holds
from twinrun.runtime.plan import Existing, Selection


def compare_with(
    environment: Environment, selection: Selection, files: ProjectFiles, *, everything: bool
) -> tuple[Existing, str | None]:
    """Compare what is installed with what is needed.

    With `everything`, all of it counts as needed.
    """
    walk = _Walk(environment, selection, files)
    problems = list(walk.problems())  # To its end, since the walk also finds the closure.
    names = walk.installed if everything or selection.wanted is None else walk.reached
    local = {
        name: folder
        for name, folder in walk.local.items()
        if name in names or folder == files.project
    }
    closure = tuple(
        (name, walk.installed[name].version, walk.installed[name].origin)
        for name in sorted(names)
        if name not in walk.local
    )
    closure += tuple(sorted(walk.conda.values()))
    is_installed = not selection.is_package or files.project in local.values()
    is_current = is_installed and all(
        _is_current(walk.installed[name], files.at(folder)) for name, folder in local.items()
    )
    found = Existing(
        str(environment.prefix), closure, tuple(local.values()), tuple(walk.local), is_current
    )
    return found, problems[0] if problems else None


class _Walk:
    def __init__(self, environment: Environment, selection: Selection, files: ProjectFiles) -> None:
        self.python = environment.interpreter
        self.selection = selection
        self.files = files
        self.installed = environment.distributions()
        self.conda = conda.packages(environment.prefix)
        checkout = files.source.repository.root
        self.local = {
            name: each.folder.relative_to(checkout).as_posix()
            for name, each in self.installed.items()
            if each.folder
            and each.folder.is_relative_to(checkout)
            and not each.folder.is_relative_to(environment.prefix.resolve())
        }
        # By name, the extras that were followed. "" stands for the package itself.
        self.reached: dict[str, set[str]] = {}

    def problems(self) -> Iterator[str]:
        selection = self.selection
        if selection.wanted is None:
            yield "cannot be compared with dependencies that only a build can tell"
        for name, each in self.installed.items():
            is_own = name == selection.name and selection.is_package
            if (is_own or name in self.local) and not (name in self.local and each.is_editable):
                yield f"holds a copy of {name} that is not this checkout"
        for spec in selection.conda:
            if not (package := self.conda.get(spec_name(spec))):
                yield f"lacks {spec_name(spec)}"
            elif not package.meets(spec):
                yield f"has {package.spec}, not {spec}"
        for line in selection.wanted or ():
            yield from self._follow(line, "", is_direct=True)
        for line in selection.constraints:
            if (limit := _parse(line)) and normalise(limit.name) in self.reached:
                yield from self._follow(line, "", is_direct=True)

    def _follow(self, line: str, extra: str, *, is_direct: bool = False) -> Iterator[str]:
        if not (wanted := _parse(line)):
            yield f"cannot be compared with `{line}`"
            return
        if not holds(str(wanted.marker or ""), self.python, extra):
            return
        name = normalise(wanted.name)
        if name == self.selection.name and name not in self.installed:
            return
        if not (found := self.installed.get(name)):
            yield f"lacks {name}"
            return
        # conda has met the needs of its packages, under other names than their metadata gives.
        if self.selection.conda and found.is_from_conda:
            if not _allows(wanted, found.version):
                yield f"has {name} {found.version}, not {wanted.specifier}"
            return
        if name not in self.local:
            yield from self._compare(wanted, found, is_direct)
        followed = self.reached.setdefault(name, set())
        for each in {"", *map(normalise, wanted.extras)} - followed:
            followed.add(each)
            for inner in self._needs(found, each):
                yield from self._follow(inner, each)

    def _compare(self, wanted: Requirement, found: Distribution, is_direct: bool) -> Iterator[str]:
        selection, has = self.selection, f"has {found.name} {found.version}"
        if selection.lock:
            locked = selection.locked.get(found.name)
            if locked is None or not _same(locked.version, found.version):
                yield f"{has}, which is not what {selection.lock} holds"
            elif (locked.origin or "") != found.origin:
                yield f"has {found.name} from another source than {selection.lock} names"
        elif wanted.url:
            if not found.origin or found.origin not in wanted.url:
                yield f"has {found.name} from a source that may not be the declared one"
        elif is_direct and found.origin:
            yield f"has {found.name} from a source that the project does not declare"
        elif not _allows(wanted, found.version):
            yield f"{has}, not {wanted.specifier}"

    def _needs(self, found: Distribution, extra: str) -> list[str]:
        """Return a package's needs. A local project's are those of its manifest as it is now."""
        if found.name in self.local:
            manifest = read_manifest(self.files.at(self.local[found.name]))
            if manifest.is_static and manifest.is_package:
                return manifest.requirements([extra])
        return found.header("Requires-Dist")


def _is_current(found: Distribution, files: ProjectFiles) -> bool:
    if not found.is_editable or has_build_step(files):
        return False
    project = table(files.toml("pyproject.toml"), "project")
    if not project:
        checkout = Path(files.source.repository.root, files.project)
        manifests = [checkout / name for name in MANIFESTS if files.digest(name)]
        times = [each.stat().st_mtime for each in manifests if each.exists()]
        return found.info.stat().st_mtime >= max(times, default=0)
    groups = [
        project.get("scripts"),
        project.get("gui-scripts"),
        *table(project, "entry-points").values(),
    ]
    declared = {
        f"{name}={target}".replace(" ", "")
        for each in groups
        for name, target in table(each).items()
    }
    installed = set(
        re.findall(r"(?m)^[^\[\n]+=.+", found.text("entry_points.txt").replace(" ", ""))
    )
    return declared == installed and _same(str(project.get("version", "")), found.version)


def _parse(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def _allows(wanted: Requirement, version: str) -> bool:
    try:
        return wanted.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def _same(declared: str, installed: str) -> bool:
    """Tell whether two versions agree. One that is left to the build matches any."""
    try:
        return not declared or Version(declared) == Version(installed)
    except InvalidVersion:
        return declared == installed
