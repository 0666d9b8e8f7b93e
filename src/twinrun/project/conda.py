"""conda's environment files, and the specs by which conda and pixi name packages."""

import platform
import re
import sys
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from twinrun.project.files import ProjectFiles, normalise, strings, table, tables

MAIN_FILES = ("environment.yml", "environment.yaml")
ENVIRONMENT_FILES = r"(?:[\w.]+[-_.])?environment(?:[-_.][\w.]+)?\.ya?ml"

_SPEC = re.compile(r"(?:\S+::)?([\w.-]*)\s*(.*)", re.DOTALL)
_WITH_BUILD = re.compile(r"=?=?(.*?[\w*])[= ]([\w*][\w.*+]*)")
_CONDITIONAL = re.compile(r"(?m)^ *- +([^#\n]*[^#\s]) +# *\[")
_SYSTEMS = {"darwin": "osx", "win32": "win"}


class Package(NamedTuple):
    """One build of a conda package."""

    name: str
    version: str
    build: str

    @classmethod
    def of_file(cls, address: str) -> "Package":
        """Read the name of an archive, or of a record in `conda-meta`."""
        stem = re.sub(r"(?s).*/|\.(conda|tar\.bz2|json)$", "", address)
        return cls(*[*stem.rsplit("-", 2), "", ""][:3])

    @property
    def spec(self) -> str:
        return "=".join(self)

    def meets(self, spec: str) -> bool | None:
        """Tell whether a spec allows this build. None where only conda could tell."""
        wanted, build = _split(spec)[1], "*"
        if both := _WITH_BUILD.fullmatch(wanted):
            wanted, build = both.groups()
        if not fnmatchcase(self.build, build):
            return False
        if wanted.lstrip("=") in ("", "*", self.version):
            return True
        try:
            version = Version(self.version)
            options = (SpecifierSet(_specifier(each)) for each in wanted.split("|"))
            return any(each.contains(version, prereleases=True) for each in options)
        except ValueError:
            return None


class EnvironmentFile(Struct, frozen=True):
    path: str
    name: str | None
    channels: tuple[str, ...]
    specs: tuple[str, ...]
    # As in a requirements file.
    pip: tuple[str, ...]
    variables: dict[str, str]
    # The specs with a comment such as `# [win]`, which conda-lock heeds and conda does not.
    conditional: tuple[str, ...]

    @property
    def requirements(self) -> list[str]:
        return [*map(as_requirement, self.specs), *self.pip]


def read_environment_file(files: ProjectFiles, name: str) -> EnvironmentFile:
    document = files.parse(name)
    entries = document.get("dependencies")
    nested = tables(entries)
    # mamba's way to ask for a package on some systems only.
    selected = (each.get(f"sel({system})") for each in nested for system in targets())
    return EnvironmentFile(
        files.path(name),
        next(iter(strings(document.get("name"))), None),
        strings(document.get("channels")),
        (*strings(entries), *strings(list(selected))),
        tuple(line for each in nested for line in strings(each.get("pip"))),
        {str(key): str(value) for key, value in table(document, "variables").items()},
        tuple(_CONDITIONAL.findall(files.text(name))),
    )


def spec_name(spec: str) -> str:
    return _split(spec)[0]


def as_requirement(spec: str) -> str:
    """Return a spec as pip would write it, or only its name where pip has no such form."""
    name, wanted = _split(spec)
    if both := _WITH_BUILD.fullmatch(wanted):
        wanted = both[1]
    try:
        return f"{normalise(name)}{SpecifierSet(_specifier(wanted))}"
    except ValueError:
        return normalise(name)


def subdir() -> str:
    """Return conda's name for this platform, such as "linux-64"."""
    machine = platform.machine().lower()
    bits = "64" if machine in ("x86_64", "amd64") else machine
    return f"{_SYSTEMS.get(sys.platform, sys.platform)}-{bits}"


def targets() -> list[str]:
    """Return the names that select this platform, from the widest."""
    system = subdir().partition("-")[0]
    return [*(["unix"] if system != "win" else []), system, subdir()]


def _split(spec: str) -> tuple[str, str]:
    found = _SPEC.fullmatch(spec.strip())
    assert found
    return found[1].lower(), re.sub(r"(?<=[<>=,|])\s+|\s+(?=[,|])", "", found[2])


def _specifier(wanted: str) -> str:
    def part(text: str) -> str:
        if re.match(r"=[^=]|=*[\d.]+\*", text):  # To conda, "=1.2" means any 1.2.
            return f"=={text.strip('=.*')}.*"
        return f"=={text}" if text[0].isdigit() else re.sub(r"^([<>].*?)\.?\*$", r"\1", text)

    return ",".join(part(text) for text in wanted.split(",") if text.strip("=*"))
