"""A pixi manifest: its environments, each made of features."""

from msgspec import Struct

from twinrun.project import conda
from twinrun.project.files import ProjectFiles, Table, normalise, strings, table
from twinrun.project.manifest import read_manifest
from twinrun.project.pipenv import lines_of, local_paths


class PixiEnvironment(Struct, frozen=True):
    name: str
    # The tables that make it up on this platform. A later one overrides an earlier one.
    parts: tuple[Table, ...]
    # What pyproject.toml's standard tables add.
    standard: tuple[str, ...]

    def merged(self, *keys: str) -> Table:
        return {name: value for part in self.parts for name, value in table(part, *keys).items()}

    @property
    def specs(self) -> list[str]:
        """Its conda packages."""
        return [
            f"{name} {table(spec).get('version', '*') if isinstance(spec, dict) else spec}"
            for part in self.parts
            for name, spec in table(part, "dependencies").items()
        ]

    @property
    def requirements(self) -> list[str]:
        from_pypi = (line for p in self.parts for line in lines_of(table(p, "pypi-dependencies")))
        return [*map(conda.as_requirement, self.specs), *from_pypi, *self.standard]

    @property
    def runs_here(self) -> bool:
        limits = (strings(part.get("platforms")) for part in self.parts)
        return all(conda.subdir() in each for each in limits if each)


def manifest_file(files: ProjectFiles) -> str:
    return "pixi.toml" if files.has("pixi.toml") else "pyproject.toml"


def pixi_settings(files: ProjectFiles) -> Table:
    return files.toml("pixi.toml") if files.has("pixi.toml") else files.tool("pixi")


def read_environments(files: ProjectFiles) -> dict[str, PixiEnvironment]:
    if not (settings := pixi_settings(files)):
        return {}
    declared = {"default": [], **table(settings, "environments")}
    return {name: _environment(files, settings, name, each) for name, each in declared.items()}


def source_paths(files: ProjectFiles) -> list[str]:
    """Return what the environments install from the repository."""
    tables = (each.merged("pypi-dependencies") for each in read_environments(files).values())
    return list(dict.fromkeys(path for each in tables for path in local_paths(files, each)))


def workspace_of(files: ProjectFiles) -> ProjectFiles:
    """Return the folder whose manifest installs the project, or the project itself."""
    above = [] if pixi_settings(files) else files.above()[1:]
    return next((each for each in above if files.project in source_paths(each)), files)


def _environment(
    files: ProjectFiles, settings: Table, name: str, declared: object
) -> PixiEnvironment:
    features = strings(table(declared).get("features", declared))
    has_default = not table(declared).get("no-default-feature")
    # Of two features, the first one listed wins.
    own = [table(settings, "feature", each) for each in reversed(features)]
    parts = tuple(
        part
        for each in ([settings, *own] if has_default else own)
        for part in (each, *(table(each, "target", target) for target in conda.targets()))
    )
    if files.has("pixi.toml"):
        return PixiEnvironment(name, parts, ())
    manifest, names = read_manifest(files), [normalise(each) for each in features]
    standard = manifest.requirements if has_default else manifest.optional
    return PixiEnvironment(name, parts, tuple(standard(names, names)))
