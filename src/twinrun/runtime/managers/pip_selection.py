"""Choose what pip installs. A project has no one place to say it, so conventions decide."""

import posixpath
import re

from msgspec import Struct

from twinrun.model.config import Config
from twinrun.model.project import Choice, Failure
from twinrun.project import conventions
from twinrun.project.discovery.installed_in_ci import REASON, installed_in_ci
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, is_inside
from twinrun.project.manifest import Manifest, dependency_digests, extras_of, name_of, read_manifest
from twinrun.project.requirements import INCLUDE, Listing, read_requirements
from twinrun.project.setup_script import UNKNOWN, setup_arguments
from twinrun.project.tox import read_tox
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.managers import common
from twinrun.runtime.plan import Pin, Selection
from twinrun.system import store

REQUIREMENT_FILES = (
    r"(?:(?:tests?|testing|ci)/)?(?:[\w.-]*[-_.])?req(?:uirement)?s(?:[-_.][\w.-]*)?\.(?:txt|pip)"
    r"|req(?:uirement)?s(?:\.d)?/[\w.-]+\.(?:txt|pip)"
)
MAIN_PURPOSES = ("", "base", "main", "common", "default", "prod", "production")


class _Choosing(Struct):
    files: list[str] = []
    constraints: list[str] = []
    groups: list[str] = []
    extras: list[str] = []
    # Each with the file that declares it.
    further: list[tuple[str, str]] = []
    choices: list[Choice] = []

    def add(self, subject: str, name: str, reason: str) -> None:
        chosen = {"requirements": self.files, "group": self.groups, "extra": self.extras}[subject]
        if name not in chosen:
            chosen.append(name)
            self.choices.append(Choice(subject, name, reason))

    def listing(self, files: ProjectFiles) -> Listing:
        return read_requirements(files, self.files, self.constraints, self.further)

    def lines(self, files: ProjectFiles, manifest: Manifest) -> list[tuple[str, str]]:
        listing = self.listing(files)
        extras = [*self.extras, *extras_of(f"own{listing.folders.get(files.project, '')}")]
        own = manifest.requirements(extras, self.groups)
        listed = [
            (each, file) for line, file in listing.requirements for each in manifest.expand([line])
        ]
        return [*listed, *((line, files.path(manifest.file)) for line in own)]


def select_for_pip(files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
    manifest = read_manifest(files)
    chosen = _choose(files, config, manifest, python)
    listing = chosen.listing(files)
    lines = [each for each in chosen.lines(files, manifest) if common.applies(each[0], python)]
    limits = [each for each in listing.constraints if common.applies(each[0], python)]
    top = files.at(".")
    digests: dict[str, object] = {p: top.digest(p) for p in (*listing.files, *listing.archives)}
    for folder in (files.project, *listing.folders):
        digests |= dependency_digests(files.at(folder))
    digests |= {
        file: [line for line, _ in chosen.further]
        for _, file in chosen.further
        if file not in digests
    }
    pins = common.pins_of([*lines, *limits])
    named = {name_of(line) for line, _ in lines}
    is_known = (
        not listing.has_unnamed and not listing.archives and not _is_computed(files, manifest)
    )
    neighbours = [folder for folder in listing.folders if folder != files.project]
    local = [f"{read_manifest(files.at(f)).name}{listing.folders[f]}" for f in neighbours]
    return Selection(
        manager="pip",
        name=manifest.name,
        is_package=is_package(files, manifest) or files.project in listing.folders,
        groups=tuple(chosen.groups),
        extras=tuple(chosen.extras),
        requirement_files=tuple(files.path(name) for name in chosen.files),
        constraint_files=tuple(files.path(name) for name in chosen.constraints),
        further=tuple(line for line, _ in chosen.further),
        index_options=tuple(listing.index_options),
        secret_names=tuple(sorted(listing.variables)),
        wanted=(*(line for line, _ in lines), *local) if is_known else None,
        constraints=tuple(line for line, _ in limits),
        requirements={name: pin for name, pin in pins.items() if name in named},
        pins=_other_pins(files, manifest, python) | pins,
        neighbours=tuple(neighbours),
        inputs=tuple(digests),
        # A file outside the repository counts by its content, wherever it lies.
        fingerprint=store.digest(
            [[path if is_inside(path) else "", v] for path, v in digests.items()]
        ),
        choices=tuple(chosen.choices),
        stale=_stale_compiled(files, listing, python),
    )


def _choose(
    files: ProjectFiles, config: Config, manifest: Manifest, python: Interpreter | None
) -> _Choosing:
    chosen = _Choosing(constraints=list(config.constraints or ()))
    for name in conventions.checked("group", config.groups or (), manifest.groups, manifest.file):
        chosen.add("group", name, "selected")
    known = manifest.extras if manifest.is_static else config.extras or ()
    for name in conventions.checked("extra", config.extras or (), known, manifest.file):
        chosen.add("extra", name, "selected")
    for name in config.requirements or ():
        chosen.add("requirements", name, "selected")
    if config.requirements is not None:
        return chosen
    by_purpose = _requirement_files(files)
    if main := next(
        (by_purpose[purpose] for purpose in MAIN_PURPOSES if purpose in by_purpose), None
    ):
        chosen.add("requirements", main, "the project's requirements")
    if config.groups is None:
        _add_for_tests(chosen, files, manifest, by_purpose, python)
    for kind, name in (
        installed_in_ci(files, manifest) if config.groups is config.extras is None else ()
    ):
        chosen.add(kind, name, REASON)
    return chosen


def _add_for_tests(
    chosen: _Choosing,
    files: ProjectFiles,
    manifest: Manifest,
    by_purpose: dict[str, str],
    python: Interpreter | None,
) -> None:
    """Add what is named for tests; else what tox installs; else what is named for development."""
    options = {
        name: ("extra", name, manifest.expand(lines)) for name, lines in manifest.extras.items()
    }
    for purpose, name in by_purpose.items():
        if purpose not in MAIN_PURPOSES and (lines := _lines_of(files, name)) is not None:
            options[purpose] = ("requirements", name, lines)
    options |= {
        name: ("group", name, manifest.expand(lines)) for name, lines in manifest.groups.items()
    }

    def given() -> list[str]:
        # A plugin depends on pytest, which says nothing of what its own tests need.
        own = manifest.requirements((), ())
        return [line for line, _ in chosen.lines(files, manifest) if line not in own]

    def add(names: list[str], reason: str) -> None:
        for name in names:
            chosen.add(*options[name][:2], reason)

    named = [name for name in options if conventions.is_for_tests(name)]
    add(named, "named for the tests")
    if not conventions.has_runner(given()) and python:
        _add_tox(chosen, files, manifest, python)
    if not conventions.has_runner(given()) and manifest.tests_require:
        chosen.further += [(line, files.path(manifest.file)) for line in manifest.tests_require]
        chosen.choices.append(Choice("deps", ", ".join(manifest.tests_require), "tests_require"))
    if not conventions.has_runner(given()):
        rest = conventions.for_tests({name: option[2] for name, option in options.items()})
        has_some = bool(named or chosen.further)
        useful = [name for name in rest if conventions.has_runner(options[name][2]) or not has_some]
        add(useful, "holds what the tests need")


def _add_tox(
    chosen: _Choosing, files: ProjectFiles, manifest: Manifest, python: Interpreter
) -> None:
    if not (config := read_tox(files)):
        return
    tox, reason = config.for_tests(python.minor), f"the test environment of {config.path}"
    for name in tox.extras:
        if name in manifest.extras or not manifest.is_static:
            chosen.add("extra", name, reason)
    for name in tox.groups:
        if name in manifest.groups:
            chosen.add("group", name, reason)
    plain = []
    for line in tox.deps:
        if not (include := INCLUDE.fullmatch(line)):
            plain.append(line)
        elif "-c" in include[1] and files.has(include[2]):
            chosen.constraints.append(include[2])
        elif files.has(include[2]):
            chosen.add("requirements", posixpath.normpath(include[2]), reason)
    if plain:
        chosen.further += [(line, config.path) for line in plain]
        chosen.choices.append(Choice("deps", ", ".join(plain), reason))


def _requirement_files(files: ProjectFiles) -> dict[str, str]:
    """Return the files by purpose: "" for requirements.txt, "dev" for dev-requirements.txt."""
    by_purpose: dict[str, str] = {}
    for name in sorted(files.matching(REQUIREMENT_FILES), key=lambda name: name.count("/")):
        words = re.split(r"[-_./]+", posixpath.splitext(name)[0].lower())
        kept = (word for word in words if word not in ("requirements", "reqs", "d"))
        by_purpose.setdefault("-".join(dict.fromkeys(kept)), name)
    return by_purpose


def _lines_of(files: ProjectFiles, name: str) -> list[str] | None:
    try:
        return [line for line, _ in read_requirements(files, [name]).requirements]
    except PreparationError:
        return None


def _other_pins(
    files: ProjectFiles, manifest: Manifest, python: Interpreter | None
) -> dict[str, Pin]:
    lines = [
        (line, files.path(name))
        for name in files.matching(REQUIREMENT_FILES)
        for line in common.applicable(_lines_of(files, name) or (), python)
    ]
    declared = common.declared_pins(manifest, files.path(manifest.file), python)
    return declared | common.pins_of(lines)


def is_package(files: ProjectFiles, manifest: Manifest) -> bool:
    """Return whether the project can be built. An application may have a `[project]` table too."""
    document = files.toml("pyproject.toml")
    if "project" not in document or "build-system" in document or files.has("setup.py"):
        return manifest.is_package
    module = (manifest.name or "").replace("-", "_")
    return bool(
        files.tool("setuptools") or files.matching(rf"(?i:src/.+\.py|{module}/__init__\.py)")
    )


def _is_computed(files: ProjectFiles, manifest: Manifest) -> bool:
    """Return whether setup.py may add dependencies that reading it does not show."""
    if manifest.is_static or not (script := files.read("setup.py")):
        return False
    arguments = setup_arguments(script)
    needed = arguments.get("install_requires", [])
    hidden = "**" in arguments or needed is UNKNOWN or (type(needed) is list and UNKNOWN in needed)
    return hidden and not files.has("requirements.txt")


def _stale_compiled(
    files: ProjectFiles, listing: Listing, python: Interpreter | None
) -> Failure | None:
    """Return the failure for a compiled file that no longer fits its source."""
    top = files.at(".")
    for path in listing.files:
        source = f"{posixpath.splitext(path)[0]}.in"
        if source == path or not top.has(source) or not is_inside(path):
            continue
        listed = read_requirements(top, [path]).requirements
        compiled = common.pins_of(each for each in listed if common.applies(each[0], python))
        direct = [
            line
            for line, file in read_requirements(top, [source]).requirements
            if file == source and name_of(line) not in (None, *common.UNLOCKED)
            # One with a marker may have been compiled on another platform.
            if name_of(line) in compiled or ";" not in line
        ]
        versions = {name: pin.version for name, pin in compiled.items()}
        if unmet := common.first_unmet(common.applicable(direct, python), versions):
            detail = f"{source} asks for {unmet}"
            return common.stale_lock(path, f"pip-compile {source}", detail).failure
    return None
