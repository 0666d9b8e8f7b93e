"""Choose the environment that an analyzer runs in."""

import contextlib
from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct
from packaging.specifiers import SpecifierSet

from twinrun.project.discovery import Declaration
from twinrun.project.manifest import by_package
from twinrun.runtime.session import Session
from twinrun.runtime.side import Side
from twinrun.system.errors import UnavailableError


class Needs(Enum):
    """What a tool must see of the project."""

    SOURCE = auto()
    # Its installed packages, which the tool can find through an option that names an interpreter.
    INTERPRETER = auto()
    # Its installed packages, importable in the tool's own process.
    IMPORTS = auto()


class Installation(Struct, frozen=True):
    # What the environment holds, by normalised name.
    packages: Mapping[str, str]
    # For a tool environment. Empty for the project's own copy.
    requirements: tuple[str, ...] = ()
    with_project: bool = False
    # Whether the tool must be told the project's interpreter.
    is_beside_project: bool = False

    def open(self, side: Side) -> contextlib.AbstractContextManager[Session]:
        if not self.requirements:
            return side.session()
        return side.tool_session(self.requirements, with_project=self.with_project)


class Wanted(Struct, frozen=True):
    package: str
    declaration: Declaration
    needs: Needs
    # Such as "[toml]", for a tool environment.
    extras: str = ""

    def is_apart_from(self, side: Side) -> bool:
        """Return whether it runs the same whatever the project's environment holds."""
        if self.package in side.plan.requirements:
            return False
        if self.needs is Needs.SOURCE:
            return self.declaration.version.startswith("==")
        # Such a hook lists all that it wants to see, and never meets the project's packages.
        return self.declaration.isolated and bool(self.declaration.companions)


def install(side: Side, wanted: Wanted) -> Installation:
    """Prepare the tool's environment, or raise UnavailableError, as for a version conflict."""
    if wanted.is_apart_from(side):
        return _tool_environment(side, wanted, _declared_version(side, wanted))
    if wanted.needs is Needs.SOURCE:
        return _for_source(side, wanted)
    return _for_imports(side, wanted)


def identify(side: Side, wanted: Wanted) -> object:
    """Return what fixes the tool and all that it sees installed, preparing as little as it can."""
    if wanted.is_apart_from(side):
        return dict(install(side, wanted).packages)
    plan = side.plan
    if wanted.package in plan.requirements or plan.existing or wanted.needs is Needs.IMPORTS:
        return side.environment.identity(), wanted.extras, _declared_version(side, wanted)
    requirement = wanted.package + wanted.extras + _declared_version(side, wanted)
    plugins = wanted.declaration.companions if wanted.needs is Needs.SOURCE else ()
    return side.environment.identity(), dict(
        side.environment.tool_packages((requirement, *plugins))
    )


def is_pinned(side: Side, wanted: Wanted, installation: Installation) -> bool:
    """Tell whether the project, the user's own environment or a date chose the tool's version."""
    is_users_own = side.plan.existing and not installation.requirements
    return bool(is_users_own or side.config.as_of or _declared_version(side, wanted)[:2] == "==")


def _for_source(side: Side, wanted: Wanted) -> Installation:
    try:
        installed = side.environment.packages()
    except UnavailableError:
        installed = {}
    version = installed.get(wanted.package)
    if version is None or not _satisfies(version, wanted.declaration.version):
        return _tool_environment(side, wanted, _declared_version(side, wanted))
    if _missing(wanted, installed):
        return _tool_environment(side, wanted, f"=={version}")
    return Installation(installed)


def _for_imports(side: Side, wanted: Wanted) -> Installation:
    installed = side.environment.packages()
    missing = _missing(wanted, installed)
    own_version = installed.get(wanted.package)
    if own_version and not wanted.extras:
        if missing:
            with contextlib.suppress(UnavailableError):
                return _with_project(side, missing)
        return Installation(installed)
    version = f"=={own_version}" if own_version else _declared_version(side, wanted)
    requirements = (wanted.package + wanted.extras + version, *missing)
    if wanted.needs is Needs.IMPORTS or missing or is_sandboxed(side):
        return _with_project(side, requirements)
    return Installation(
        side.environment.tool_packages(requirements), requirements, is_beside_project=True
    )


def is_sandboxed(side: Side) -> bool:
    return side.trust.untrusted or side.trust.sandbox_only


def _with_project(side: Side, requirements: tuple[str, ...]) -> Installation:
    packages = {
        **side.environment.packages(),
        **side.environment.tool_packages(requirements, with_project=True),
    }
    return Installation(packages, requirements, with_project=True)


def _tool_environment(side: Side, wanted: Wanted, version: str) -> Installation:
    requirements = (wanted.package + wanted.extras + version, *wanted.declaration.companions)
    return Installation(side.environment.tool_packages(requirements), requirements)


def _declared_version(side: Side, wanted: Wanted) -> str:
    declared, pin = wanted.declaration.version, side.plan.pins.get(wanted.package)
    if declared.startswith("==") or pin is None:
        return declared
    return f"=={pin.version}" if pin.version else declared or pin.specifier


def _missing(wanted: Wanted, installed: Mapping[str, str]) -> tuple[str, ...]:
    companions = by_package(wanted.declaration.companions)
    return tuple(line for name, line in companions.items() if name not in installed)


def _satisfies(version: str, specifier: str) -> bool:
    if specifier in ("", f"=={version}"):
        return True
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except ValueError:
        return True
