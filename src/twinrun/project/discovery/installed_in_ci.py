"""Read which extras and groups CI installs for the tests."""

import re
from collections.abc import Iterator
from itertools import groupby

from twinrun.project.discovery.arguments import values_of
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.discovery.workflows import workflow_steps
from twinrun.project.files import ProjectFiles, normalise
from twinrun.project.manifest import Manifest
from twinrun.project.shell import ShellCommand, commands_in

REASON = "CI installs it for the tests"


def installed_in_ci(files: ProjectFiles, manifest: Manifest) -> list[tuple[str, str]]:
    """Return each "extra" or "group", with its name, of the first job that runs the tests."""
    own = (step for step in workflow_steps(files) if step.folder == files.project)
    for _, group in groupby(own, lambda step: (step.source, step.job)):
        steps = list(group)
        if any(each.tool not in (*ANALYZERS, "hatch") for s in steps for each in s.mentions()):
            commands = [command for step in steps for command in commands_in(step.script)]
            # What needs the system's packages may not build here.
            if any("apt" in word for each in commands for word in (each.program, *each.args[:1])):
                return []
            return list(dict.fromkeys(part for each in commands for part in _parts(each, manifest)))
    return []


def _parts(command: ShellCommand, manifest: Manifest) -> Iterator[tuple[str, str]]:
    is_installer = command.program in ("uv", "poetry", "pdm", "pip", "pip3")
    words = (*command.prefix, *(command.args if is_installer else ()))
    bracketed = (found[1] for word in words if (found := re.fullmatch(r"(?:-e)?\.\[(.*)\]", word)))
    extras = [*values_of(words, ("--extra", "--extras", "-E")), *bracketed]
    groups = values_of(
        words, ("--group", "--with") if command.program == "poetry" else ("--group",)
    )
    if command.program == "pdm":  # To PDM, an extra is a group too.
        groups = extras = values_of(words, ("-G", "--group", "--with"))
        extras = [*extras, *manifest.extras] if ":all" in groups else extras
    if "--all-extras" in words and "--no-extra" not in words:
        extras += manifest.extras
    for kind, values, known in (
        ("extra", extras, manifest.extras),
        ("group", groups, manifest.groups),
    ):
        names = map(normalise, re.findall(r"[\w.-]+", " ".join(values)))
        yield from ((kind, name) for name in names if name in known)
