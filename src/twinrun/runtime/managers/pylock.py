"""Projects locked in the standard format, `pylock.toml`, whichever tool wrote it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice, Failure, ManagerRecord
from twinrun.project import conventions
from twinrun.project.discovery.dependencies import groups_of
from twinrun.project.errors import PreparationError
from twinrun.project.files import (
    ProjectFiles,
    Table,
    is_inside,
    join,
    normalise,
    strings,
    table,
    tables,
)
from twinrun.project.manifest import Manifest, by_package, name_of
from twinrun.project.pdm import pdm_manifest
from twinrun.project.python import Wish
from twinrun.project.requirements import read_requirements
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment, own_uv
from twinrun.runtime.managers import common, pip
from twinrun.runtime.managers.pip_selection import MAIN_PURPOSES, is_package, select_for_pip
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.plan import Locked, Pin, Selection
from twinrun.system import store

LOCK_FILES = r"pylock(?:\.[^./]+)?\.toml"
_LOCAL = ("directory", "archive")
_AGAIN = {
    "pdm": "pdm lock --update-reuse",
    "pip": "pip lock -o {}",
    "uv": "uv pip compile -o {} ...",
}


class Pylock(Manager):
    name = "pylock"
    credentials = "Add the host that the lock names to ~/.netrc."

    def manifest(self, files: ProjectFiles) -> Manifest:
        return pdm_manifest(files)

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        name = _choose_lock(files, config).value
        needed = strings(_read(files, name).get("requires-python"))
        return None, Wish(needed, files.path(name)) if needed else None

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "pylock", "constraints")
        choice, manifest = _choose_lock(files, config), pdm_manifest(files)
        lock, document = files.path(choice.value), _read(files, choice.value)
        offered = _as_manifest(document, lock, python)
        # A lock that offers no groups leaves them to the manifest, whose versions it does not fix.
        outer = replace(
            config,
            requirements=None,
            groups=_without(config.groups, offered.groups),
            extras=_without(config.extras, offered.extras),
        )
        inner = Config(
            groups=config.groups and _without(config.groups, outer.groups or ()),
            extras=config.extras and _without(config.extras, outer.extras or ()),
        )
        defaults = [name for name in _listed(document, "default-groups") if name in offered.groups]
        parts = common.choose_parts(files, offered, inner, defaults)
        locked = locked_in(document, python, parts.extras, [*parts.groups, *_usual(document)])
        is_enough = conventions.has_runner(locked) and not (outer.groups or outer.extras)
        more = None if is_enough else select_for_pip(files, outer, python)
        further = [line for line in _named(more) if name_of(line) not in locked]
        folders = _local_paths(files, lock, document)
        digests = common.local_digests(files, [files.project, *folders])
        digests[lock] = files.digest(choice.value)
        digests |= (
            {path: digests.get(path, more.fingerprint) for path in more.inputs} if more else {}
        )
        pins = common.pins_of(((line, lock) for line in (*locked, *further)), locked, lock)
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=files.project in folders
            or (manifest.is_package and is_package(files, manifest)),
            groups=parts.groups,
            extras=parts.extras,
            further=tuple(further),
            lock=lock,
            locked=locked,
            wanted=(*locked, *further),
            requirements=_direct(files, manifest, pins, further),
            pins=common.declared_pins(manifest, files.path(manifest.file), python) | pins,
            neighbours=tuple(folder for folder in folders if folder != files.project),
            inputs=tuple(digests),
            fingerprint=store.digest(digests),
            choices=(choice, *parts.choices, *(more.choices if more and further else ())),
            stale=_stale(files, choice.value, locked, parts, python),
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        return pip.MANAGER.usual_places(checkout, selection)

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        selection = job.selection
        assert selection.lock
        target.create()
        options, variables = self.build_settings(job)
        argv = [own_uv(), "pip", "install", "--python", str(target.python), *options]
        argv += ["--preview-features=pylock", f"--requirement={job.root / selection.lock}"]
        if selection.groups:
            usual = _usual(job.files.root.toml(selection.lock))
            argv += [f"--group={name}" for name in dict.fromkeys([*usual, *selection.groups])]
        argv += [f"--extra={name}" for name in selection.extras]
        self.require(job.run(argv, variables), f"installing {selection.lock}")
        self.add_missing(job, target)
        return ManagerRecord(self.name)


def usable_locks(files: ProjectFiles) -> list[str]:
    """Return the locks that can serve the tests. One for the docs, say, cannot."""
    return [
        name
        for name in files.matching(LOCK_FILES)
        if _purpose(name) in MAIN_PURPOSES
        or conventions.is_for_tests(_purpose(name))
        or _has_runner(files, name)
    ]


def locked_in(
    lock: Table, python: Interpreter | None, extras: Iterable[str] = (), groups: Iterable[str] = ()
) -> dict[str, Locked]:
    """Return the packages that a lock installs on this Python, with some extras and groups."""
    chosen = {"extras": frozenset(extras), "dependency_groups": frozenset(groups)}
    return {
        normalise(str(each.get("name"))): Locked(str(each.get("version", "")), _origin(each))
        for each in tables(lock.get("packages"))
        if common.holds_in_lock(str(each.get("marker", "")), python, chosen)
    }


def _choose_lock(files: ProjectFiles, config: Config) -> Choice:
    if config.requirements:
        name, *others = config.requirements
        if others or not files.has(name):
            problem = (
                "only one lock can be installed" if others else f"{files.path(name)} is missing"
            )
            remedy = 'Name one that Git sees: `requirements = ["pylock.toml"]` in [tool.twinrun].'
            raise PreparationError(Capability.LOCK, problem, remedy)
        return Choice("lock", name, "selected")
    names = usable_locks(files)
    running = [name for name in names if _has_runner(files, name)]
    for_tests = [name for name in running or names if conventions.is_for_tests(_purpose(name))]
    usual = [name for name in running or names if _purpose(name) in ("", "dev")]
    found = for_tests or usual[-1:] or running or names
    if len(found) == 1:
        return Choice("lock", found[0], "holds what the tests need" if running else "the project's")
    if not found:
        raise PreparationError(
            Capability.LOCK,
            "the project has no pylock.toml",
            "Write one, or select another manager.",
        )
    raise PreparationError(
        Capability.AMBIGUOUS,
        f"several locks could serve the tests: {', '.join(found)}",
        f'Select one: `requirements = ["{found[0]}"]` in [tool.twinrun].',
        tuple(found),
    )


def _as_manifest(lock: Table, path: str, python: Interpreter | None) -> Manifest:
    """Return the groups and extras that a lock offers, each with its packages."""
    return Manifest(
        file=path,
        dependencies=tuple(locked_in(lock, python, (), _usual(lock))),
        extras={name: tuple(locked_in(lock, python, [name])) for name in _listed(lock, "extras")},
        groups={
            name: tuple(locked_in(lock, python, (), [name]))
            for name in _listed(lock, "dependency-groups")
        },
    )


def _stale(
    files: ProjectFiles,
    name: str,
    locked: dict[str, Locked],
    parts: common.Parts,
    python: Interpreter | None,
) -> Failure | None:
    """Compare the lock with what the project declares, since no program checks this format."""
    manifest, lock = pdm_manifest(files), _read(files, name)
    sources = [each for each in ("requirements.in", "requirements.txt") if files.has(each)][:1]
    listed = [line for line, _ in read_requirements(files, sources).requirements]
    needed = [*manifest.requirements(parts.extras, parts.groups), *listed]
    lines = by_package(common.applicable(needed, python))
    versions = {package: each.version for package, each in locked.items()}
    direct = (line for package, line in lines.items() if package not in common.UNLOCKED)
    if not (unmet := common.first_unmet(direct, versions)):
        return None
    error = common.stale_lock(
        files.path(name), _command(lock, name), f"The project asks for {unmet}"
    )
    return error.failure


def _direct(
    files: ProjectFiles, manifest: Manifest, pins: dict[str, Pin], further: list[str]
) -> dict[str, Pin]:
    """Return the pins of what the project names. The lock also holds what those depend on."""
    listed = (line for group in groups_of(files) for line in group.requirements)
    named = {
        *map(name_of, (*manifest.requirements(manifest.extras, manifest.groups), *listed, *further))
    }
    return {name: pin for name, pin in pins.items() if name in named or name == "pytest"}


def _local_paths(files: ProjectFiles, path: str, lock: Table) -> list[str]:
    sources = (table(each, kind) for each in tables(lock.get("packages")) for kind in _LOCAL)
    paths = (join(f"{path}/..", place) for each in sources for place in strings(each.get("path")))
    return [each for each in paths if is_inside(each)]


def _origin(package: Table) -> str | None:
    origin = table(package, "vcs").get("commit-id") or table(package, "archive").get("url")
    return str(origin) if origin else None


def _read(files: ProjectFiles, name: str) -> Table:
    return common.read_lock(files, name, _AGAIN["uv"].format(name))


def _command(lock: Table, name: str) -> str:
    return _AGAIN.get(str(lock.get("created-by")), _AGAIN["uv"]).format(name)


def _has_runner(files: ProjectFiles, name: str) -> bool:
    packages = tables((files.document(name) or {}).get("packages"))
    return conventions.has_runner(str(each.get("name")) for each in packages)


def _purpose(name: str) -> str:
    return name.removeprefix("pylock").removesuffix(".toml").strip(".")


def _listed(lock: Table, key: str) -> list[str]:
    return [normalise(name) for name in strings(lock.get(key))]


def _usual(lock: Table) -> list[str]:
    return _listed(lock, "default-groups")


def _without(names: Iterable[str] | None, known: Collection[str]) -> tuple[str, ...] | None:
    if names is None:
        return None
    return tuple(normalise(name) for name in names if normalise(name) not in known)


def _named(selection: Selection | None) -> list[str]:
    if selection is None:
        return []
    pins = (f"{name}{pin.specifier}" for name, pin in selection.requirements.items())
    return list(pins if selection.wanted is None else selection.wanted)


MANAGER = Pylock()
