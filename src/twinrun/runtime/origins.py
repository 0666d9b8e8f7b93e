"""Verify that an environment imports a side's own code, and no other copy of it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, normalise
from twinrun.project.layout import import_roots_of
from twinrun.runtime.environments.interpreter import GUEST
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.failure import diagnose
from twinrun.runtime.host import activation
from twinrun.runtime.plan import ProjectPlan
from twinrun.system import process, store


def verify_origins(
    plan: ProjectPlan, environment: Environment, root: Path, folders: Sequence[str]
) -> None:
    """Raise unless each of the project's modules would be imported from `root`, this side's top."""
    names = _top_level(plan, folders)
    if not names:
        return
    key = store.digest([environment.prefix, environment.signature(), root, sorted(names)])
    proof = store.cache_dir() / "origins" / store.digest([environment.prefix, plan.project])[:24]
    if store.load_cached(proof, str) == key:
        return
    with store.scratch_dir() as scratch:
        answer = scratch / "answer.json"
        argv = [
            str(environment.python),
            "-B",
            str(GUEST / "module_origins.py"),
            str(answer),
            *names,
        ]
        command = process.Command(argv, root / plan.project, activation(plan, environment, root))
        if not (done := process.run(command, timeout=300)).ok:
            raise diagnose(done, "starting the project's Python")
        found = msgspec.json.decode(answer.read_bytes(), type=dict[str, list[str]])
    for name, places in found.items():
        if stray := _stray(plan, environment, root, names[name], list(map(Path, places))):
            raise PreparationError(
                Capability.BUILD,
                f"`{name}` would be imported from {stray}, not from the code under review",
                "Uninstall that copy from the selected environment, or let twinrun prepare one.",
            )
    store.save_cached(proof, key)


def _stray(
    plan: ProjectPlan, environment: Environment, root: Path, is_surely_own: bool, places: list[Path]
) -> Path | None:
    checkout, prefix = plan.source.repository.root, environment.prefix.resolve()
    below = [each.prefix.resolve() for each in environment.layers] or [prefix]
    installed = [place for place in places if any(map(place.is_relative_to, below))]
    rest = [place for place in places if place not in installed]
    own = [place for place in rest if place.is_relative_to(root) or place.is_relative_to(prefix)]
    other = [place for place in rest if place not in own]
    from_checkout = [place for place in other if place.is_relative_to(checkout)]
    # A namespace is shared with other packages, and a script may be named as a library is.
    shadows = [
        each for each in (*installed, *other) if is_surely_own and not own and each.is_file()
    ]
    library = os.path.realpath(environment.interpreter.prefix)
    shadows = [each for each in shadows if each in installed or not each.is_relative_to(library)]
    return next(iter(from_checkout + shadows), None)


def _top_level(plan: ProjectPlan, folders: Sequence[str]) -> dict[str, bool]:
    """Modules at the import roots, and whether each is certain to be meant for import."""
    names = {}
    own = plan.selection.name if plan.selection else None
    for folder in dict.fromkeys([plan.project, *folders]):
        files = ProjectFiles(plan.source, folder)
        for root in import_roots_of(files):
            for path in files.at(root).matching(r"[A-Za-z_]\w*(?:/\w+)?\.py"):
                name = re.split(r"[./]", path)[0]
                is_named = normalise(name) == own or (
                    root != folder and not name.startswith("test")
                )
                names[name] = folder in folders and is_named
    return names
