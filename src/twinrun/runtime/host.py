"""A session on the host, which keeps bytecode and the tools' caches out of the source."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.check import ExecutedOn
from twinrun.runtime import managers
from twinrun.runtime.dotenv import loaded_variables
from twinrun.runtime.environments import conda
from twinrun.runtime.environments.bytecode import link_existing_bytecode, repair_after
from twinrun.runtime.environments.shared import bytecode_home, bytecode_of
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.runtime.plan import ProjectPlan
from twinrun.source.git import Source
from twinrun.system import process, store
from twinrun.system.process import Command, Completed, Process

# By path: the content's id, its size and its time in whole seconds.
_Seen = dict[bytes, tuple[str, int, int]]


class HostSession(Struct, frozen=True):
    executed_on: ExecutedOn
    root: Path
    directory: Path
    python: Path
    scratch: Path
    cache: Path
    variables: Mapping[str, str | None]

    def run(self, command: Command, *, timeout: float | None) -> Completed:
        done = process.run(self.complete(command), timeout=timeout)
        if not done.ok:
            repair_after(done, self.python)
        return done

    def start(self, command: Command) -> Process:
        return process.start(self.complete(command))

    def write(self, files: Mapping[str, bytes]) -> None:
        raise RuntimeError("only a sandbox session has a copy to write to")

    def complete(self, command: Command) -> Command:
        """Return the command with this session's folder and variables."""
        env, argv = {**self.variables, **command.env}, command.argv
        if WINDOWS:  # There, a child's PATH plays no part in finding its program.
            argv = [shutil.which(argv[0], path=env.get("PATH")) or argv[0], *argv[1:]]
        return replace(command, argv=argv, cwd=self.directory / (command.cwd or "."), env=env)


@contextlib.contextmanager
def open_on_host(
    plan: ProjectPlan, environment: Environment, root: Path, cache: Path, executed_on: ExecutedOn
) -> Iterator[HostSession]:
    link_existing_bytecode(environment)
    cache.mkdir(parents=True, exist_ok=True)
    with store.scratch_dir() as scratch:
        elsewhere = {
            "PYTHONPYCACHEPREFIX": bytecode_home(),
            "COVERAGE_FILE": scratch / ".coverage",
            "HYPOTHESIS_STORAGE_DIRECTORY": scratch / "hypothesis",
            "RUFF_CACHE_DIR": cache / "ruff",
            "MYPY_CACHE_DIR": cache / "mypy",
            "BLACK_CACHE_DIR": cache / "black",
            "PYLINTHOME": cache / "pylint",
            "NUMBA_CACHE_DIR": scratch / "numba",
            # A script that calls `uv run` must use this environment as it is.
            "UV_PROJECT_ENVIRONMENT": environment.prefix,
            "UV_NO_SYNC": 1,
        }
        variables = activation(plan, environment, root) | {k: str(v) for k, v in elsewhere.items()}
        own = f'-o "cache_dir={(scratch / "pytest").as_posix()}"'
        variables["PYTEST_ADDOPTS"] = f"{variables.get('PYTEST_ADDOPTS') or ''} {own}".strip()
        # Bytecode goes to the prefix, and without it every run would compile every module anew.
        unset = {"PYTHONDONTWRITEBYTECODE": None}
        directory = root / plan.project
        yield HostSession(
            executed_on, root, directory, environment.python, scratch, cache, unset | variables
        )


def declared_variables(
    plan: ProjectPlan, root: Path, inherited: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables that the manager sets. They may refer to `inherited` ones."""
    if not (plan.selection and plan.selection.variables):
        return {}
    manager, directory = managers.load(plan.selection.manager), root / plan.project
    templates = plan.selection.variables.items()
    return {name: manager.fill_in(text, directory, inherited=inherited) for name, text in templates}


def visible_variables(plan: ProjectPlan) -> dict[str, str]:
    """Return the user's variables that the manager lets into the environment."""
    inherited = process.inherited_environment().items()
    return {
        name: value
        for name, value in inherited
        if not plan.selection or plan.selection.admits(name)
    }


def activation(plan: ProjectPlan, environment: Environment, root: Path) -> dict[str, str | None]:
    """Return the variables to override for a command. None removes one."""
    inherited, own = process.inherited_environment(), environment.variables
    withheld = dict.fromkeys(inherited.keys() - visible_variables(plan).keys())
    own |= conda_variables(plan, environment, root)
    own |= loaded_variables(plan.selection, plan.source, inherited | own, on_host=True)
    return {**withheld, **own, **declared_variables(plan, root, inherited | own)}


def confined_variables(plan: ProjectPlan, environment: Environment, root: Path) -> dict[str, str]:
    """Return the variables for the sandbox, none of which comes from the user's own."""
    own = conda_variables(plan, environment, root)
    own |= loaded_variables(plan.selection, plan.source, {}, on_host=False)
    return own | declared_variables(plan, root, own)


def conda_variables(plan: ProjectPlan, environment: Environment, root: Path) -> dict[str, str]:
    """Return what activating a conda environment exports."""
    if not (plan.selection and (prefix := environment.conda_prefix)):
        return {}
    own = {"CONDA_PREFIX": str(prefix)}
    declared = declared_variables(plan, root, own)
    # A stranger's scripts never run on the host.
    trusted = {} if plan.source.is_untrusted else plan.selection.activation
    scripts = {root / path: digest for path, digest in trusted.items()}
    found = conda.activate(prefix, declared | own, root / plan.project, scripts)
    return {name: value for name, value in found.items() if name not in declared}


def shell(lines: Sequence[str]) -> list[str]:
    """Return a command that runs lines until one fails, unless that one begins with "- "."""
    if WINDOWS:
        steps = (
            f"({line[2:]} || ver >nul)" if line.startswith("- ") else f"({line})" for line in lines
        )
        return ["cmd", "/d", "/c", " && ".join(steps)]
    if len(lines) == 1 and not lines[0].startswith("- "):
        return ["sh", "-c", lines[0]]
    steps = (
        f"({line[2:]}\n) || :" if line.startswith("- ") else f"({line}\n) || exit" for line in lines
    )
    return ["sh", "-c", "\n".join(steps)]


def guard_checkout_caches(source: Source, cache: Path) -> None:
    """Drop what was cached of an edited file, since bytecode and mypy trust its size and time."""
    root, record = source.repository.root, cache.with_name(f"{cache.name}.seen")
    before = store.load_cached(record, _Seen) or {}
    now: _Seen = {}
    for path, entry in source.tree.items():
        if path.endswith((".py", ".pyi")):
            with contextlib.suppress(OSError):
                found = os.stat(f"{root}/{path}")
                now[os.fsencode(path)] = entry.oid, found.st_size, int(found.st_mtime)
    if now == before:
        return
    edited = [name for name, seen in now.items() if before.get(name, seen)[0] != seen[0]]
    if any(now[name][1:] == before[name][1:] for name in edited):
        store.remove(cache)
    for name in edited:
        file = root / os.fsdecode(name)
        for compiled in bytecode_of(file.parent).glob("*.pyc"):
            if compiled.name.startswith(f"{file.stem}."):
                compiled.unlink(missing_ok=True)
    store.save_cached(record, now)
