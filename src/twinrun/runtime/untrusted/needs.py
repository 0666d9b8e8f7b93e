"""Whether the approved dependencies serve a change. What it declares is read, never obeyed."""

from collections.abc import Iterable, Iterator, Mapping

from packaging.requirements import InvalidRequirement, Requirement

from twinrun.model.config import Config
from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, normalise
from twinrun.project.manifest import name_of
from twinrun.runtime.dependencies import Dependencies, manager_of
from twinrun.runtime.plan import ProjectPlan, Selection
from twinrun.system.errors import InputError

_MOST_NAMED = 5
_PLACES = (
    *(("uv", key) for key in ("sources", "index", "override-dependencies")),
    *(("pdm", key) for key in ("source", "resolution")),
)


def require_same_dependencies(
    approved: ProjectPlan, head: ProjectFiles, installed: Dependencies
) -> None:
    """Raise where a run on the approved ones would say nothing about the change."""
    assert approved.selection
    base, given = ProjectFiles(approved.source, approved.project), approved.config
    config = Config(
        # A path names one of the user's environments, and none of the manager's.
        environment=approved.selection.environment,
        python=given.python,
        groups=given.groups,
        extras=given.extras,
        requirements=given.requirements,
        constraints=given.constraints,
    )
    try:
        selection = manager_of(approved).select(head, config, approved.interpreter)
    except (InputError, PreparationError) as error:
        raise other_dependencies([f"its declarations cannot be used: {error.message}"]) from None
    if scripts := approved.selection.activation:
        raise PreparationError(
            Capability.MANAGER,
            f"activating the environment would run the change's {next(iter(scripts))} on the host",
            "Move its variables to `activation.env`, or review without --untrusted once you trust "
            "the change.",
        )
    if selection.fingerprint == approved.selection.fingerprint:
        return
    packages = {name: version for name, version, _ in installed.closure}
    differences = [
        *_in_requirements(approved.selection, selection, packages),
        *_in_locks(approved.selection, selection, packages),
        *_in_sources(approved.selection, selection, base, head),
    ]
    if differences:
        raise other_dependencies(differences)


def unmet(lines: Iterable[str], known: Iterable[str], packages: Mapping[str, str]) -> Iterator[str]:
    """Yield the new requirements that what is installed does not plainly satisfy."""
    for line in sorted(set(lines) - set(known)):
        try:
            wanted = Requirement(line)
            version = packages.get(normalise(wanted.name))
            is_plain = not (wanted.url or wanted.extras)
            if version and is_plain and wanted.specifier.contains(version, prereleases=True):
                continue
        except (InvalidRequirement, ValueError):
            pass
        yield f"it requires {line.strip()[:100]}"


def other_dependencies(differences: Iterable[str]) -> PreparationError:
    listed = list(dict.fromkeys(differences))
    more = f"; and {len(listed) - _MOST_NAMED} more" if listed[_MOST_NAMED:] else ""
    return PreparationError(
        Capability.LOCK,
        f"the change needs other dependencies than base's: {'; '.join(listed[:_MOST_NAMED])}{more}",
        "Nothing that an untrusted change names is installed. Read that part and merge it first, "
        "or review without --untrusted once you trust all of it.",
    )


def _in_requirements(
    base: Selection, head: Selection, packages: Mapping[str, str]
) -> Iterator[str]:
    def lines(selection: Selection) -> Iterable[str]:
        if base.wanted is not None and head.wanted is not None:
            return selection.wanted or ()
        return (f"{name}{pin.specifier}" for name, pin in selection.requirements.items())

    yield from unmet(lines(head), lines(base), packages)
    limits = (line for line in head.constraints if name_of(line) in packages)
    yield from unmet(limits, base.constraints, packages)
    # The tests would still find it here, and so hide an import that the change left behind.
    for name in sorted(base.requirements.keys() - head.requirements.keys()):
        yield f"it drops {name}"


def _in_locks(base: Selection, head: Selection, packages: Mapping[str, str]) -> Iterator[str]:
    if base.lock and not head.lock:
        yield f"it removes {base.lock}"
        return
    for name, locked in sorted(head.locked.items()):
        if name in packages and locked != base.locked.get(name):
            if locked.origin or locked.version != packages[name] or name in base.locked:
                yield f"it locks {name} at {locked.version[:40]}"
        elif base.lock and name not in base.locked and name not in head.requirements:
            yield f"it locks {name[:100]}"


def _in_sources(
    old: Selection, new: Selection, base: ProjectFiles, head: ProjectFiles
) -> Iterator[str]:
    """Yield what may name a package by its place, so that no version tells the two apart."""
    if old.index_options != new.index_options or any(
        base.tool(tool).get(key) != head.tool(tool).get(key) for tool, key in _PLACES
    ):
        yield "it changes where packages come from"
    for spec in sorted(set(new.conda) - set(old.conda)):
        yield f"it requires {spec[:100]}"
    if old.conda and not old.lock and old.fingerprint != new.fingerprint:
        yield "it changes what conda's packages are resolved from"
    if set(old.neighbours) != set(new.neighbours):
        yield "it changes which projects of the repository are installed"
    if old.wanted is None or new.wanted is None:
        for path in new.inputs:
            is_list = path.endswith((".txt", ".in", ".pip", ".whl", ".tar.gz", ".zip"))
            if is_list and base.at(".").digest(path) != head.at(".").digest(path):
                yield f"it changes {path}"
