"""The build tools for a stranger's code, all named by the approved side."""

import contextlib
from collections.abc import Sequence

import msgspec

from twinrun.project.build_inputs import inputs_of
from twinrun.project.files import ProjectFiles, strings, table
from twinrun.runtime import sandbox
from twinrun.runtime.environments.interpreter import GUEST, Interpreter
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.sandboxed import SandboxedSession, open_sandboxed
from twinrun.runtime.untrusted.needs import other_dependencies, unmet
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.process import Command

BUILD_TIMEOUT = 1800
# What installers assume of a project that says nothing.
_DEFAULT = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
_STUB_HISTORY = """
export GIT_AUTHOR_NAME=twinrun GIT_COMMITTER_NAME=twinrun EMAIL=twinrun@localhost
export GIT_AUTHOR_DATE='2000-01-01T00:00Z' GIT_COMMITTER_DATE='2000-01-01T00:00Z'
git init -q && git add --all --force && git commit -qm tagged || exit
[ -z "$1" ] || git tag -am tagged -- "$1"
[ "$2" = exact ] || git commit -q --allow-empty -m later
"""


def build_tools(
    approved: Source, folders: Sequence[str], workspace: Workspace, python: Interpreter
) -> Environment:
    """Raises if the change's build asks for more than the approved side's does."""
    requirements = []
    for folder in folders:
        files = ProjectFiles(approved, folder)
        requirements += [*_declared(files), *_asked_for(files, workspace, python)]
    tools = workspace.toolbox.obtain(sorted(set(requirements)), python)
    wanted = (
        line for folder in folders for line in _declared(ProjectFiles(workspace.source, folder))
    )
    if missing := list(unmet(wanted, requirements, tools.packages())):
        raise other_dependencies(f"{each} to build" for each in missing)
    return tools


def make_stub_history(session: SandboxedSession, approved: Source, source: Source) -> None:
    """Make a repository in the copy, with the approved side's last tag, for a version from Git."""
    history = approved.history or "HEAD"
    tag = approved.repository.ask("describe", "--tags", "--abbrev=0", history) or ""
    tagged = tag and approved.repository.commit(f"refs/tags/{tag}")
    argv = ["sh", "-c", _STUB_HISTORY, "sh", tag, "exact" if tagged == source.commit else "later"]
    session.run(Command(argv, session.root), timeout=BUILD_TIMEOUT)


def _system(files: ProjectFiles) -> dict[str, object]:
    return _DEFAULT | table(files.toml("pyproject.toml"), "build-system")


def _declared(files: ProjectFiles) -> tuple[str, ...]:
    return strings(_system(files)["requires"])


def _asked_for(files: ProjectFiles, workspace: Workspace, python: Interpreter) -> list[str]:
    """Return what the backend adds for the approved files, as Hatchling does `editables`."""
    system, inputs = _system(files), inputs_of(files)
    file = store.cache_dir() / "build-needs" / store.digest([inputs.declared, python.identity])[:24]
    if (known := store.load_cached(file, list[str])) is not None:
        return known
    backend = workspace.toolbox.obtain(sorted(set(_declared(files))), python)
    with (
        Workspace(files.source, "approved") as approved,
        open_sandboxed(approved.snapshot("."), files.project, backend.python) as session,
    ):
        if inputs.asks_git:
            make_stub_history(session, files.source, files.source)
        argv = [str(session.python), str(GUEST / "build_needs.py"), str(session.scratch / "needs")]
        argv += [str(system["build-backend"]), *strings(system.get("backend-path"))]
        session.run(Command(argv), timeout=BUILD_TIMEOUT)
        answer = sandbox.read_file(session.scratch, "needs")
    # If the backend cannot say, the build itself will show why.
    with contextlib.suppress(msgspec.DecodeError):
        needs = msgspec.json.decode(answer or b"", type=list[str])
        store.save_cached(file, needs)
        return needs
    return []
