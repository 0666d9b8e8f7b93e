"""`twinrun doctor`."""

import platform
import shutil
from collections.abc import Iterator

import click
from msgspec import Struct

from twinrun import __version__
from twinrun.cli.options import json_option
from twinrun.cli.output import wants_colour
from twinrun.model.project import PythonRecord
from twinrun.render.json import to_json
from twinrun.render.text import one_line
from twinrun.runtime.environments.interpreter import probe
from twinrun.runtime.environments.search import installed_pythons
from twinrun.runtime.managers import MANAGERS
from twinrun.runtime.managers.protocol import version_of
from twinrun.runtime.sandbox import Gate, find_backend
from twinrun.runtime.sandbox import probe as probe_sandbox
from twinrun.system import store
from twinrun.system.errors import UnavailableError
from twinrun.system.redact import redact
from twinrun.system.versions import release_of

EXAMPLES = "Exit status: 0 all is well, 3 Git or the sandbox is missing or unfit."

_OLDEST_GIT = (2, 31)


class Program(Struct, frozen=True):
    name: str
    path: str | None = None
    version: str | None = None


class Diagnosis(Struct, frozen=True, kw_only=True):
    schema_version: str = "1.0"
    version: str = __version__
    platform: str
    cache: str
    data: str
    git: Program
    sandbox: Program
    gates: list[Gate]
    managers: list[Program]
    interpreters: list[PythonRecord]

    @property
    def has_git(self) -> bool:
        return release_of(self.git.version or "") >= _OLDEST_GIT


@click.command(epilog=EXAMPLES)
@json_option
def command(*, as_json: bool) -> int:
    """Try each gate of the sandbox, and list Git, the managers and the interpreters."""
    found = redact(_diagnose())
    click.echo(to_json(found) if as_json else "\n".join(_lines(found)), color=wants_colour())
    return 0 if found.has_git and not any(gate.problem for gate in found.gates) else 3


def _diagnose() -> Diagnosis:
    pythons = {each.executable: each.record for each in map(probe, installed_pythons()) if each}
    try:
        backend = _program("bubblewrap", str(find_backend().program))
    except UnavailableError:
        backend = Program("bubblewrap")
    return Diagnosis(
        platform=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        cache=str(store.cache_dir()),
        data=str(store.data_dir()),
        git=_program("git", shutil.which("git")),
        sandbox=backend,
        gates=probe_sandbox(),
        managers=[_program(name, shutil.which(name)) for name in sorted(MANAGERS)],
        interpreters=sorted(pythons.values(), key=lambda p: release_of(p.version), reverse=True),
    )


def _program(name: str, path: str | None) -> Program:
    try:
        return Program(name, path, version_of(path) if path else None)
    except UnavailableError:
        return Program(name, path)


def _lines(found: Diagnosis) -> Iterator[str]:
    yield f"twinrun {found.version} on {found.platform}"
    yield one_line(f"state in {found.cache} and {found.data}")
    yield _title("Git")
    yield _row(found.has_git, *_described(found.git))
    if not found.has_git:
        yield "      next: Install Git {}.{} or later.".format(*_OLDEST_GIT)
    yield _title("Sandbox")
    for gate in found.gates:
        name, about = _described(found.sandbox) if gate.name == "backend" else (gate.name, "")
        yield _row(not gate.problem, name, gate.problem or about)
    for remedy in dict.fromkeys(gate.remedy for gate in found.gates if gate.remedy):
        yield f"      next: {remedy}"
    yield _title("Managers")
    for manager in found.managers:
        name, about = _described(manager)
        if manager.version:
            yield _row(True, name, about)
        else:
            yield _row(None, name, f"{about}; twinrun gets its own copy if a project needs one")
    yield _title("Interpreters")
    for python in found.interpreters:
        yield _row(True, f"{python.implementation} {python.version}", python.executable or "")
    if not found.interpreters:
        yield _row(None, "none found", "install the Python that your project asks for")


def _described(program: Program) -> tuple[str, str]:
    if not program.path:
        return program.name, "not on PATH"
    if not program.version:
        return program.name, f"{program.path} does not run"
    return f"{program.name} {program.version}", program.path


def _title(text: str) -> str:
    return "\n" + click.style(text, bold=True)


def _row(is_well: bool | None, name: str, about: str) -> str:
    mark, colour = {True: ("✓", "green"), False: ("✗", "red"), None: ("–", None)}[is_well]
    return f"  {click.style(mark, fg=colour)} {one_line(name):22}{one_line(about)}".rstrip()
