"""What the managers' selections have in common."""

import base64
import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice
from twinrun.project import conventions
from twinrun.project.discovery.installed_in_ci import REASON, installed_in_ci
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, Table, is_inside
from twinrun.project.manifest import Manifest, dependency_digests, name_of, specifier_of
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.managers.protocol import Job, Variables
from twinrun.runtime.plan import Locked, Pin
from twinrun.system import store
from twinrun.system.errors import InputError
from twinrun.system.process import Completed
from twinrun.system.redact import redact

# Tools that write locks leave these out unless told otherwise.
UNLOCKED = ("pip", "setuptools", "distribute")

_LOCK_FORMATS = {"Pipfile.lock": ".json", "pixi.lock": ".yml", "conda-lock.yml": ".yml"}
_POINTER = re.compile(
    r"@\s*(?:\{root:(?:parent:)*uri\}/|file:(?://\$\{PROJECT_ROOT\}/)?|(?=\.))([^\s;]+)"
)


class Parts(Struct, frozen=True):
    groups: tuple[str, ...]
    extras: tuple[str, ...]
    choices: tuple[Choice, ...]


def choose_parts(
    files: ProjectFiles,
    manifest: Manifest,
    config: Config,
    defaults: Collection[str],
    default_extras: Collection[str] = (),
) -> Parts:
    """Return the default groups and extras, with those selected or else those for the tests."""
    groups = conventions.checked("group", config.groups or (), manifest.groups, manifest.file)
    extras = conventions.checked("extra", config.extras or (), manifest.extras, manifest.file)
    reason = "selected"
    in_ci = installed_in_ci(files, manifest) if config.groups is config.extras is None else []
    if config.groups is None:
        options = {name: manifest.expand(lines) for name, lines in manifest.extras.items()}
        options = options if config.extras is None else {}
        options |= {name: manifest.expand(lines) for name, lines in manifest.groups.items()}
        added = conventions.for_tests(
            options, manifest.requirements([*extras, *default_extras], defaults)
        )
        groups = tuple(name for name in added if name in manifest.groups)
        extras += tuple(name for name in added if name not in manifest.groups)
        reason = "holds what the tests need"
    choices = [Choice("group", name, "installed by default") for name in defaults]
    choices += [Choice("extra", name, "installed by default") for name in default_extras]
    extras = tuple(name for name in extras if name not in default_extras)
    choices += [Choice("group", name, reason) for name in groups if name not in defaults]
    choices += [Choice("extra", name, "selected" if config.extras else reason) for name in extras]
    extras = (*default_extras, *extras)
    for kind, name in in_ci:
        if name not in (extras if kind == "extra" else (*defaults, *groups)):
            groups += (name,) if kind == "group" else ()
            extras += (name,) if kind == "extra" else ()
            choices.append(Choice(kind, name, REASON))
    return Parts(tuple(dict.fromkeys([*defaults, *groups])), extras, tuple(choices))


def pins_of(
    lines: Iterable[tuple[str, str]], locked: Mapping[str, Locked] | None = None, lock: str = ""
) -> dict[str, Pin]:
    """Return pins by name, from requirements and their files. An exact version beats a range."""
    pins: dict[str, Pin] = {}
    for line, file in lines:
        if not (name := name_of(line)) or (name in pins and pins[name].version):
            continue
        specifier = specifier_of(line)
        exact = re.fullmatch(r"===?([^,*]+)", specifier)
        if locked and name in locked:
            pins[name] = Pin(locked[name].version, specifier, lock)
        elif exact or name not in pins or not pins[name].specifier:
            pins[name] = Pin(exact[1] if exact else None, specifier, file)
    return pins


def declared_pins(
    manifest: Manifest,
    file: str,
    python: Interpreter | None,
    locked: Mapping[str, Locked] | None = None,
    lock: str | None = None,
) -> dict[str, Pin]:
    """Return every package that a manifest or its lock names for this Python, selected or not."""
    declared = manifest.requirements(manifest.extras, manifest.groups)
    lines = [*applicable(declared, python), *(locked or ())]
    return pins_of(((line, file) for line in lines), locked, lock or "")


def holds(marker: str, python: Interpreter | None, extra: str = "") -> bool:
    """Return whether an environment marker is true. One that cannot be evaluated is taken to be."""
    if not marker.strip() or python is None:
        return True
    try:
        return Marker(marker).evaluate({**python.markers, "extra": extra})
    except (ValueError, KeyError):
        return True


def holds_in_lock(
    marker: str, python: Interpreter | None, chosen: Mapping[str, frozenset[str]]
) -> bool:
    """Return the same of a marker in `pylock.toml`, which may ask for the chosen groups."""
    try:
        known: dict[str, str | frozenset[str]] = {**(python.markers if python else {}), **chosen}
        return not marker.strip() or Marker(marker).evaluate(known, "lock_file")
    except (ValueError, KeyError):
        return True


def applies(requirement: str, python: Interpreter | None) -> bool:
    return holds(requirement.partition(";")[2], python)


def applicable(lines: Iterable[str], python: Interpreter | None) -> list[str]:
    return [line for line in lines if applies(line, python)]


def path_id(path: str, algorithm: str = "sha256") -> str:
    """Return how managers tell the environments of projects with one name apart."""
    path = path.casefold() if sys.platform == "win32" else path
    digest = hashlib.new(algorithm, os.fsencode(path), usedforsecurity=False).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]


def read_lock(files: ProjectFiles, name: str, command: str) -> Table:
    try:
        return files.parse(name, _LOCK_FORMATS.get(name, ".toml"))
    except InputError as error:
        remedy = f"Resolve any conflict in it, or write it again with `{command}`."
        raise PreparationError(Capability.LOCK, error.message, remedy) from None


def stale_lock(lock: str, command: str, detail: str | None = None) -> PreparationError:
    return PreparationError(
        Capability.LOCK,
        f"{lock} does not match what the project declares",
        f"Run `{command}`, and keep the result with the change.",
        detail=detail,
    )


def not_installed(programs: str) -> PreparationError:
    return PreparationError(
        Capability.MANAGER,
        f"the project needs {programs}, which is not on PATH",
        "Install it, or select an environment with --environment PATH. "
        "If pip can install the project, pass --manager pip.",
    )


def python_spec(request: str) -> str:
    """Return the conda spec for the `python` of the configuration."""
    if not re.fullmatch(r"[\d.*<>=!~, |]+", request):
        raise PreparationError(
            Capability.INTERPRETER,
            f"the project's manager installs its own Python, so it cannot use {request}",
            "Give `python` as a version or a range, or remove it.",
        )
    return f"python{'=' * request[0].isdigit()}{request}"


def other_python(request: str, lock: str) -> PreparationError:
    return PreparationError(
        Capability.INTERPRETER,
        f"{lock} does not hold Python {request} for this platform",
        "Lock the project with that Python, or remove `python`.",
    )


def refuse_keys(config: Config, manager: str, *keys: str) -> None:
    for key in keys:
        if getattr(config, key):
            raise PreparationError(
                Capability.MANAGER,
                f"`{key}` cannot be selected in a {manager} project",
                'Remove it, or set `manager = "pip"`.',
            )


def first_unmet(lines: Iterable[str], versions: Mapping[str, str | None]) -> str | None:
    """Return a requirement that a lock's versions do not satisfy."""
    for line in lines:
        if (name := name_of(line) or "") not in versions:
            return line
        with contextlib.suppress(ValueError):
            version = versions[name]
            if version and not SpecifierSet(specifier_of(line)).contains(version, prereleases=True):
                return line
    return None


def folders_named(files: ProjectFiles, lines: Iterable[str]) -> list[str]:
    """Return what requirements such as `lib @ {root:parent:uri}/lib` point to in the repository."""
    pointers = filter(None, map(_POINTER.search, lines))
    paths = (files.path("../" * each[0].count("parent:") + each[1]) for each in pointers)
    return [path for path in paths if is_inside(path)]


def reachable(
    start: Iterable[str], files: ProjectFiles, pointed: Callable[[ProjectFiles], list[str]]
) -> list[str]:
    """Return some folders of the repository, and all that their projects point to in turn."""
    folders = list(dict.fromkeys(start))
    for folder in folders:
        folders += [
            each for each in dict.fromkeys(pointed(files.at(folder))) if each not in folders
        ]
    return folders


def local_digests(files: ProjectFiles, paths: Iterable[str]) -> dict[str, object]:
    """Return what decides the dependencies of some projects and archives of the repository."""
    digests: dict[str, object] = {}
    for path in paths:
        is_archive = files.root.has(path)
        digests |= (
            {path: files.root.digest(path)} if is_archive else dependency_digests(files.at(path))
        )
    return digests


def secret_names(addresses: Iterable[str]) -> tuple[str, ...]:
    """Return the variables that stand for credentials in some URLs."""
    found = (re.findall(r"\$\{?(\w+)(?=[^/\s]*@)|/t/\$\{?(\w+)", each) for each in addresses)
    return tuple(sorted({"".join(names) for each in found for names in each}))


def record_resolution(lock: Path, target: Environment) -> None:
    """Keep the lock that a manager wrote for an unlocked project, beside the environment."""
    if lock.exists():
        text = redact(lock.read_text(encoding="utf-8"))
        store.publish(target.prefix.parent / "resolution.lock", text.encode())


def with_pips_reason(done: Completed, job: Job, python: str, variables: Variables) -> Completed:
    """Return a failed run with the reason why pip found no package, such as a refusing index.

    Only its debugging output tells them apart, so it is asked again for that one package.
    """
    if not (missing := re.search(r"No matching distribution found for (\S+)", done.output)):
        return done
    options = (os.path.expandvars(word) for pair in job.selection.index_options for word in pair)
    argv = [python, "-I", "-m", "pip", "index", "versions", "-vv", "--no-input", "--retries=0"]
    asked = job.run([*argv, *filter(None, options), name_of(missing[1]) or missing[1]], variables)
    reasons = re.findall(r"Could not fetch URL \S+ (?!404).*", asked.output)
    return replace(done, stderr="\n".join([done.stderr, *reasons]))
