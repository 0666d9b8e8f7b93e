"""The diagnosis of this machine, for the terminal."""

from collections.abc import Iterator

import click

from twinrun.render.text import one_line
from twinrun.runtime.diagnosis import OLDEST_GIT, Diagnosis, FoundProgram
from twinrun.runtime.sandbox.gates import PROMISES


def diagnosis_lines(found: Diagnosis) -> Iterator[str]:
    yield f"twinrun {found.version} on {found.platform}"
    yield one_line(f"state in {found.cache} and {found.data}")
    yield _title("Git")
    yield _row(found.has_git, *_described(found.git))
    if not found.has_git:
        yield f"      next: Install Git {OLDEST_GIT} or later."
    yield _title("Sandbox")
    yield from _sandbox_lines(found)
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


def _sandbox_lines(found: Diagnosis) -> Iterator[str]:
    is_usable = found.contains_own_code
    for other in found.passed_over:
        yield _row(None if is_usable else False, other.name, other.problem or "")
    for gate in found.gates:
        name, about = gate.name, PROMISES.get(gate.name, "")
        if gate.name == "backend":
            name, about = _described(found.sandbox)[0], "is the sandbox" if is_usable else "starts"
        yield _row(not gate.problem or (None if is_usable else False), name, gate.problem or about)
    remedies = [other.remedy for other in found.passed_over]
    if not is_usable:
        remedies += [gate.remedy for gate in found.gates if gate.name != "isolation"]
    elif not found.contains_untrusted_code:
        yield "      Your own changes get the whole review. A stranger's need bubblewrap, on Linux."
    for remedy in dict.fromkeys(filter(None, remedies)):
        yield f"      {'for that' if is_usable else 'next'}: {remedy}"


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
