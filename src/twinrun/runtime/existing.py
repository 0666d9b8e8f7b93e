"""Tell whether an environment of the user's holds what a project declares. It is only read."""

import os
from pathlib import Path

from msgspec import Struct

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.project.memo import remembered
from twinrun.runtime.closure import compare_with
from twinrun.runtime.environments.interpreter import Interpreter, probe
from twinrun.runtime.environments.search import is_path, program_in
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.plan import Existing, Selection
from twinrun.source.git import Repository
from twinrun.system import store


class _Examined(Struct):
    found: Existing
    problem: str | None


def named_environment(name: str | None, checkout: Path) -> Path | None:
    """Return the folder that `environment` names, unless it is one of a manager's own names."""
    if not name:
        return None
    path = Path(os.path.abspath(checkout / os.path.expanduser(name)))
    if is_path(name) or name.startswith(".") or program_in(path):
        return path.parent.parent if path.is_file() else path
    return None


def interpreter_of(prefix: Path, repository: Repository) -> Interpreter | None:
    if not (program := program_in(prefix)):
        return None
    refuse_if_tracked(program, repository)
    return probe(program)


def refuse_if_tracked(program: Path, repository: Repository) -> None:
    """Asking such an interpreter about itself would run the repository's code."""
    real = (program_in(program) or program).resolve()
    if real.is_relative_to(repository.root) and repository.ask("ls-files", "--", str(real)):
        raise PreparationError(
            Capability.INTERPRETER,
            f"{real.relative_to(repository.root)} is in the repository, so is no installed Python",
            "Select an installed one with --python, and keep environments out of Git.",
        )


def examine(
    prefix: Path,
    python: Interpreter,
    selection: Selection,
    files: ProjectFiles,
    *,
    is_named: bool = False,
) -> tuple[Existing, str | None]:
    """Return what it holds, and the first way in which that differs from the declarations."""
    environment = Environment(prefix, python)

    def compare(asking: ProjectFiles) -> _Examined:
        return _Examined(*compare_with(environment, selection, asking, everything=is_named))

    key = ["existing", str(prefix), environment.signature(), store.digest(selection), is_named]
    examined = remembered(files, key, _Examined, compare)
    return examined.found, examined.problem
