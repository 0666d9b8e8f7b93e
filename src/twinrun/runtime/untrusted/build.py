"""Build a stranger's code in the sandbox, and take only plain files back.

The build writes to a draft of the environment, never to the real one. What the host later reads
there (its links, its interpreter, pyvenv.cfg) is therefore still what twinrun made.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from twinrun.model.project import Capability
from twinrun.project.build_inputs import inputs_of
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.project.manifest import name_of, read_manifest
from twinrun.runtime import sandbox
from twinrun.runtime.dependencies import Dependencies, manager_of
from twinrun.runtime.environments import installed
from twinrun.runtime.environments.venv import Environment, own_uv
from twinrun.runtime.failure import diagnose
from twinrun.runtime.host import confined_variables, shell
from twinrun.runtime.managers.common import holds
from twinrun.runtime.plan import ProjectPlan
from twinrun.runtime.sandboxed import SandboxedSession, open_sandboxed
from twinrun.runtime.untrusted.backends import BUILD_TIMEOUT, build_tools, make_stub_history
from twinrun.runtime.untrusted.needs import other_dependencies, unmet
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Snapshot, Source
from twinrun.system.errors import TwinrunError
from twinrun.system.process import Command

# It sorts first, so that the build tools come before the project's own packages.
_TOOLS_FILE = "!twinrun-build.pth"
_DEEPEST = 64
_MOST_FILES = 200_000
_MOST_BYTES = sandbox.Limits().written
_READ_IT = "Read the change, and review it without --untrusted once you trust it."


def install_in_sandbox(
    approved: Source,
    plan: ProjectPlan,
    workspace: Workspace,
    dependencies: Dependencies,
    environment: Environment,
) -> None:
    """Build the project in the sandbox. Whatever stops that is a failed preparation."""
    try:
        _install(approved, plan, workspace, dependencies, environment)
    except PreparationError:
        raise
    except TwinrunError as error:
        raise PreparationError(Capability.BUILD, error.message, error.remedy) from None


def _install(
    approved: Source,
    plan: ProjectPlan,
    workspace: Workspace,
    dependencies: Dependencies,
    environment: Environment,
) -> None:
    assert plan.selection
    snapshot, selection = workspace.snapshot(plan.project), plan.selection
    environment.attach_layers(
        dependencies.hidden, (workspace.source.repository.root, snapshot.root)
    )
    folders = [folder for folder in dependencies.local if workspace.source.files(folder)]
    if not (folders or selection.before_build or selection.after_build):
        return
    sandbox.verified(sandbox.ISOLATION)
    tools = build_tools(approved, folders, workspace, environment.interpreter)
    workspace.progress(f"building {selection.name or plan.project} in the sandbox")
    draft = replace(environment, prefix=snapshot.state / "draft")
    sandbox.discard(draft.prefix)
    try:
        shutil.copytree(environment.prefix, draft.prefix, symlinks=True)
        (draft.site / _TOOLS_FILE).write_text(
            f"import site; site.addsitedir({str(tools.site)!a})\n"
        )
        with open_sandboxed(
            snapshot,
            plan.project,
            environment.python,
            beneath=[each.python for each in (tools, *environment.layers)],
            readable=[Path(own_uv())],
            writable={environment.prefix: draft.prefix},
            variables=confined_variables(plan, environment, snapshot.root),
        ) as session:
            if any(inputs_of(ProjectFiles(plan.source, folder)).asks_git for folder in folders):
                make_stub_history(session, approved, plan.source)
            _build(session, plan, folders)
            _take_outputs(session.box.copy, snapshot)
        _take_installation(draft.prefix, environment)
    finally:
        sandbox.discard(draft.prefix)
    _check_metadata(plan, environment)


def _build(session: SandboxedSession, plan: ProjectPlan, folders: Sequence[str]) -> None:
    assert plan.selection

    def hooks(lines: Sequence[str]) -> list[list[str]]:
        return [shell([manager_of(plan).fill_in(line, session.directory)]) for line in lines]

    install = [own_uv(), "pip", "install", "--python", str(session.python), "--no-config"]
    install += ["--offline", "--no-index", "--no-deps", "--no-build-isolation", "--no-sources"]
    install += ["--cache-dir", str(session.cache), "--link-mode=copy"]
    install += [f"--editable={session.root / folder}" for folder in folders]
    before, after = hooks(plan.selection.before_build), hooks(plan.selection.after_build)
    steps = [*before, install, *after] if folders else [*before, *after]
    for argv in steps:
        if not (done := session.run(Command(argv), timeout=BUILD_TIMEOUT)).ok:
            failure = diagnose(done, "building the change in the sandbox").failure
            remedy = f"A build there has no network, and only the tools under /usr. {_READ_IT}"
            raise PreparationError(Capability.BUILD, failure.message, remedy, (), failure.detail)


def _take_outputs(copy: Path, snapshot: Snapshot) -> None:
    def is_new(name: str, found: os.stat_result) -> bool:
        if name not in snapshot.source.tree:
            return True
        old = (snapshot.root / name).lstat()
        same = (old.st_size, old.st_mtime_ns) == (found.st_size, found.st_mtime_ns)
        return not same and not (snapshot.root / name).is_symlink()

    names = [name for name, found in _walk(copy) if is_new(name, found)]
    sandbox.copy_files(copy, names, snapshot.root)


def _take_installation(draft: Path, environment: Environment) -> None:
    """New plain files among the packages and the programs. Nothing is replaced."""
    prefix = environment.prefix
    places = tuple(
        f"{each.relative_to(prefix)}/" for each in (environment.site, environment.programs)
    )
    names = [
        name
        for name, _ in _walk(draft)
        if name.startswith(places)
        and not name.endswith(_TOOLS_FILE)
        and not (draft / name).is_symlink()
        and not os.path.lexists(prefix / name)
    ]
    sandbox.copy_files(draft, names, prefix)


def _walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Files and links, but no `.git`: Git runs in the snapshot, and would obey its settings."""
    pending, count, size = [""], 0, 0
    while pending:
        folder = pending.pop()
        with os.scandir(top / folder) as entries:
            for entry in entries:
                found = entry.stat(follow_symlinks=False)
                count, size = count + 1, size + found.st_size
                if count > _MOST_FILES or size > _MOST_BYTES or folder.count("/") > _DEEPEST:
                    message = "the change's build wrote too many, too large or too deep files"
                    raise PreparationError(Capability.BUILD, message, _READ_IT)
                if entry.name.lower() in (".git", "__pycache__"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name, found


def _check_metadata(plan: ProjectPlan, environment: Environment) -> None:
    """Check the built metadata, which alone shows the dependencies that setup.py computes."""
    assert plan.selection
    below = installed.distributions(layer.site for layer in environment.layers)
    packages, extras = environment.packages(), ("", *plan.selection.extras)
    is_computed = (
        plan.selection.wanted is None
        or not read_manifest(ProjectFiles(plan.source, plan.project)).is_static
    )
    for name, built in installed.distributions([environment.site]).items():
        # A made-up one could choose the version of a tool, which the host would then install.
        if not built.folder or (name in below and not below[name].folder):
            message = f"the change's build installed {name[:60]}, which is not the project's own"
            raise PreparationError(Capability.BUILD, message, _READ_IT)
        parts = (line.partition(";") for line in built.header("Requires-Dist"))
        needs = [
            line
            for line, _, marker in parts
            if any(holds(marker, plan.interpreter, extra) for extra in extras)
            and name_of(line) != name
        ]
        if is_computed and (missing := list(unmet(map(_without_extras, needs), (), packages))):
            raise other_dependencies(missing)


def _without_extras(requirement: str) -> str:
    name, _, rest = requirement.partition("@")[0].partition("[")
    return name + rest.partition("]")[2]
