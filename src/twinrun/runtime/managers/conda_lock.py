"""Read `conda-lock.yml`, so that any of conda's installers can install it."""

from twinrun.model.project import Capability, Failure
from twinrun.project import conda
from twinrun.project.conda import EnvironmentFile, Package
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, Table, normalise, table, tables
from twinrun.project.manifest import by_package
from twinrun.runtime.managers import common
from twinrun.runtime.plan import Locked

LOCK = "conda-lock.yml"


def entries(files: ProjectFiles) -> list[Table]:
    """Return what `conda-lock install` installs on this platform."""
    listed = tables(common.read_lock(files, LOCK, "conda-lock").get("package"))
    here = [each for each in listed if each.get("platform") == conda.subdir()]
    if not here:
        message = f"{files.path(LOCK)} has no packages for {conda.subdir()}"
        raise PreparationError(Capability.LOCK, message, f"Run `conda-lock -p {conda.subdir()}`.")
    usual = (each for each in here if each.get("category", "main") in ("main", "dev"))
    return list({str(each.get("url")): each for each in usual}.values())


def read(files: ProjectFiles) -> tuple[list[Package], dict[str, Locked]]:
    """Return the conda packages, and those from PyPI."""
    listed = entries(files)
    from_pypi = {
        normalise(str(each.get("name"))): Locked(str(each.get("version", "")))
        for each in listed
        if each.get("manager") == "pip"
    }
    urls = (str(each.get("url")) for each in listed if each.get("manager") == "conda")
    return list(map(Package.of_file, urls)), from_pypi


def address(entry: Table, algorithm: str) -> str:
    """Return a locked file's URL, with the hash that its installer is to check."""
    url, digest = str(entry.get("url")), table(entry, "hash").get(algorithm)
    if not digest or "#" in url or url.startswith("git+"):
        return url
    return f"{url}#{digest}" if algorithm == "md5" else f"{url}#{algorithm}={digest}"


def staleness(
    lock: str,
    chosen: list[EnvironmentFile],
    from_pip: list[str],
    packages: list[Package],
    locked: dict[str, Locked],
) -> Failure | None:
    """Return the failure for a lock that does not meet the environment file."""
    held = {each.name: each for each in packages}
    unmet = [
        spec
        for each in chosen
        for spec in each.specs
        if spec not in each.conditional
        if (found := held.get(conda.spec_name(spec))) is None or found.meets(spec) is False
    ]
    versions = {name: each.version for name, each in locked.items()}
    everywhere = (line for line in by_package(from_pip).values() if ";" not in line)
    if first := next(iter(unmet), None) or common.first_unmet(everywhere, versions):
        return common.stale_lock(lock, "conda-lock", f"The project asks for {first}").failure
    return None
