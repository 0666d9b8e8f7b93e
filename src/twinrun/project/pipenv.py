"""A Pipfile, read as a manifest."""

from msgspec.structs import replace

from twinrun.project.files import ProjectFiles, Table, is_inside, normalise, strings, table
from twinrun.project.manifest import Lines, Manifest, read_manifest, with_marker

_SETTINGS = ("source", "requires", "scripts", "pipfile", "pipenv")
_MARKERS = ("os_name", "sys_platform", "platform_system", "platform_machine", "python_version")


def categories(files: ProjectFiles) -> dict[str, Table]:
    """Return the tables of packages, by the names that the Pipfile gives them."""
    declared = files.toml("Pipfile").items()
    return {name: table(packages) for name, packages in declared if name not in _SETTINGS}


def group_of(category: str) -> str:
    return "dev" if category == "dev-packages" else normalise(category)


def pipenv_manifest(files: ProjectFiles) -> Manifest:
    """Return `[packages]` as the dependencies, and every other category as a group."""
    groups = {group_of(name): lines_of(each) for name, each in categories(files).items()}
    dependencies = groups.pop("packages", ())
    return replace(read_manifest(files), file="Pipfile", dependencies=dependencies, groups=groups)


def local_paths(files: ProjectFiles, packages: Table) -> list[str]:
    """Return what some packages point to in the repository."""
    paths = (files.path(path) for each in packages.values() if (path := _path(table(each))))
    return [path for path in paths if is_inside(path)]


def source_paths(files: ProjectFiles) -> list[str]:
    return [path for each in categories(files).values() for path in local_paths(files, each)]


def lines_of(packages: Table) -> Lines:
    """Return requirements, from a table in which a package has a version or a table of its own."""
    return tuple(_line(name, spec) for name, spec in packages.items())


def _line(name: str, spec: object) -> str:
    settings = table(spec) or {"version": spec}
    extras = ",".join(strings(settings.get("extras")))
    version = next(iter(strings(settings.get("version"))), "*")
    markers = [f"{key} {settings[key]}" for key in _MARKERS if key in settings]
    marker = " and ".join(f"({each})" for each in (*strings(settings.get("markers")), *markers))
    return with_marker(f"{name}{extras and f'[{extras}]'}{version * (version != '*')}", marker)


def _path(spec: Table) -> str | None:
    place = str(spec.get("path") or spec.get("file") or "")
    return place.removeprefix("file:") if place and "://" not in place else None
