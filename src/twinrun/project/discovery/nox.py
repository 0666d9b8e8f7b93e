"""The commands that a noxfile spells out. It is read, never run."""

import ast
import re
from collections.abc import Iterator

from twinrun.project.discovery.commands import recognise
from twinrun.project.discovery.declaration import Mention
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.files import ProjectFiles
from twinrun.project.requirements import direct_requirements
from twinrun.project.shell import UNKNOWN, command_of
from twinrun.source import python as syntax

_NAMES_A_TOOL = re.compile(rf"[\"']({'|'.join(ANALYZERS)})[\"']")


def nox_mentions(files: ProjectFiles) -> Iterator[Mention]:
    path = files.path("noxfile.py")
    if not _NAMES_A_TOOL.search(files.root.lenient_text(path)):
        return
    module = syntax.parse(files.root.read(path) or b"")
    constants = {
        syntax.dotted(node.targets[0]): node.value
        for node in module.tree.body
        if isinstance(node, ast.Assign)
    }
    for session in module.definitions:
        calls = [node for node in ast.walk(session.node) if isinstance(node, ast.Call)]
        methods = [(syntax.dotted(call), _words(call.args, constants)) for call in calls]
        installed = " ".join(
            w for name, words in methods if name == "session.install" for w in words
        )
        lines = re.findall(r"(?:-[rce] )?\S+", installed)
        for name, words in methods:
            run = recognise(command_of(words)) if name == "session.run" else None
            if run and run.tool in ANALYZERS:
                place = f"the nox session `{session.name}`"
                yield run.mention(path, place, files.project, direct_requirements(files, lines))


def _words(nodes: list[ast.expr], constants: dict[str, ast.expr]) -> list[str]:
    words = []
    for node in nodes:
        value = node.value if isinstance(node, ast.Starred) else node
        if isinstance(value, ast.Name):
            value = constants.get(value.id, value)
        if isinstance(value, ast.List | ast.Tuple):
            words += _words(value.elts, {})
        elif isinstance(value, ast.Constant):
            words.append(str(value.value))
        elif isinstance(value, ast.JoinedStr):
            words.append("".join(_words(value.values, {})))
        elif not (isinstance(value, ast.Attribute) and value.attr == "posargs"):
            words.append(UNKNOWN)
    return words
