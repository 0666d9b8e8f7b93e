"""The diagnosis of this machine, for the terminal."""

from collections.abc import Iterator

import click

from twinrun.render.text import one_line
from twinrun.runtime.diagnosis import OLDEST_GIT, Diagnosis, FoundProgram


def diagnosis_lines(found: Diagnosis) -> Iterator[str]:
    yield f"twinrun {found.version} on {found.platform}"
    yield one_line(f"state in {found.cache} and {found.data}")
    yield _title("Git")
    yield _row(found.has_git, *_described(found.git))
    if not found.has_git:
        yield f"      next: Install Git {OLDEST_GIT} or later."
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


def _described(program: FoundProgram) -> tuple[str, str]:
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
