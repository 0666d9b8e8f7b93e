"""A session in the verified sandbox, on a throw-away copy of a snapshot."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

import twinrun.guest
from twinrun.model.check import ExecutedOn
from twinrun.runtime import sandbox
from twinrun.runtime.sandbox.box import SYSTEM_PATH
from twinrun.runtime.sandbox.relocation import Relocation, files_below
from twinrun.source.git import Snapshot, Source
from twinrun.system.process import Command, Completed, Process


class SandboxedSession(Struct, frozen=True):
    box: sandbox.Box
    directory: Path
    python: Path
    variables: Mapping[str, str]

    @property
    def executed_on(self) -> ExecutedOn:
        return ExecutedOn.SANDBOX

    @property
    def root(self) -> Path:
        return self.box.root

    @property
    def scratch(self) -> Path:
        return self.box.scratch

    @property
    def cache(self) -> Path:
        return self.box.cache

    def run(self, command: Command, *, timeout: float | None) -> Completed:
        return self.box.run(self._complete(command), timeout=timeout)

    def start(self, command: Command) -> Process:
        return self.box.start(self._complete(command))

    def write(self, files: Mapping[str, bytes]) -> None:
        self.box.write(files)

    def _complete(self, command: Command) -> Command:
        cwd = self.directory / (command.cwd or ".")
        return replace(command, cwd=cwd, env={**self.variables, **command.env})


@contextlib.contextmanager
def open_sandboxed(
    snapshot: Snapshot,
    project: str,
    python: Path,
    *,
    beneath: Iterable[Path] = (),
    readable: Iterable[Path] = (),
    variables: Mapping[str, str] | None = None,
    writable: Mapping[Path, Path] | None = None,
    bytecode: Mapping[str, bytes] | None = None,
) -> Iterator[SandboxedSession]:
    """Stand on `python`'s environment, and on those of the interpreters `beneath` it.

    `variables` must come from the project's configuration, never from the host's environment.
    """
    pythons = [python, *beneath]
    repository = snapshot.source.repository
    needed = (path for each in pythons for path in sandbox.installation(each))
    mounts = sandbox.Mounts(
        readable=(
            Path(twinrun.guest.__file__).parent,
            *(path for path in (*needed, *readable) if not _shows_checkout(path, snapshot.source)),
        ),
        writable=writable or {},
        hidden=(repository.root, repository.common_dir),
    )
    variables = {
        **(variables or {}),
        "PATH": os.pathsep.join([*(str(each.parent) for each in pythons), SYSTEM_PATH]),
        "VIRTUAL_ENV": str(python.parent.parent),
    }
    needs = sandbox.ISOLATION if snapshot.source.is_untrusted else sandbox.CONTAINMENT
    with (
        _unchanged(snapshot.source),
        sandbox.open_box(sandbox.verified(needs), snapshot.root, mounts) as box,
    ):
        box.fill(snapshot.root, snapshot.files())
        box.write(bytecode or {})
        if box.root != snapshot.root:
            moved = _follow_the_copy(box, snapshot, pythons)
            python, variables = moved.path(python), {n: moved.text(v) for n, v in variables.items()}
        yield SandboxedSession(box, box.root / project, python, variables)


def _follow_the_copy(box: sandbox.Box, snapshot: Snapshot, pythons: Iterable[Path]) -> Relocation:
    """Copy the snapshot's own environments, which are thin, and lead them to the box's files."""
    prefixes = [each.parent.parent for each in pythons if each.is_relative_to(snapshot.state)]
    copies = {old: box.provided / old.relative_to(snapshot.state) for old in prefixes}
    moved = Relocation({snapshot.root: box.root, **copies})
    moved.rewrite(box.copy, snapshot.outputs)
    for old, new in copies.items():
        new.mkdir(parents=True, exist_ok=True)
        sandbox.copy_files(old, names := files_below(old), new)
        moved.rewrite(new, names)
    return moved


def _shows_checkout(path: Path, source: Source) -> bool:
    """Tell whether a mount would show the checkout, in which an environment may stand."""
    root, path = source.repository.root, path.resolve()
    return root.is_relative_to(path) or (path.parent == root and bool(source.files(path.name)))


def _unchanged(source: Source) -> contextlib.AbstractContextManager[None]:
    repository = source.repository

    def still_holds(name: str) -> bool:
        # The project's own tests, running on the host meanwhile, may rewrite a file as it was.
        with contextlib.suppress(OSError):
            return (
                repository.blob_id((repository.root / name).read_bytes()) == source.tree[name].oid
            )
        return False

    git_dirs = {repository.git_dir, repository.common_dir}
    return sandbox.unchanged(repository.root, source.tree.keys(), git_dirs, still_holds)
