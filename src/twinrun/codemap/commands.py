"""The commands that a Python file defines, under the names that a user types."""

import ast
import re
from collections.abc import Iterator

from twinrun.codemap import paths
from twinrun.codemap.facts import Fact
from twinrun.codemap.signatures import first_line
from twinrun.source import python as syntax
from twinrun.source.python import Definition, Module, dotted

COMMAND = "command"
# A program that is called one of these takes its real name from elsewhere.
_PLACEHOLDERS = ("app", "cli", "command", "main")


def commands_in(path: str, module: Module) -> Iterator[Fact]:
    """Yield the commands of Click, Typer and argparse. Each name starts with its groups'."""
    program = program_name(path)
    names = {
        name: program
        for node in module.tree.body
        if dotted(getattr(node, "value", node)).endswith(("Typer", "Group"))
        for name in syntax.assigned_names(node)
    }
    for each in module.definitions:
        for decorator in each.node.decorator_list:
            owner, _, verb = dotted(decorator).rpartition(".")
            if verb in ("command", "group"):
                name = _argument(decorator, "name") or _default_name(each)
                if owner in names:
                    name = f"{names[owner]} {name}"
                elif name in _PLACEHOLDERS:
                    name = program
                names[each.name] = name
                yield Fact("entry-point", name, each.line, COMMAND, "", first_line(each.docstring))
    for node in ast.walk(module.tree) if "add_parser(" in module.text else ():
        if not (isinstance(node, ast.Call) and dotted(node).endswith(".add_parser")):
            continue
        if word := _argument(node, "name"):
            purpose = first_line(_keyword(node, "help"))
            yield Fact("entry-point", f"{program} {word}", node.lineno, COMMAND, "", purpose)


def program_name(path: str) -> str:
    """Return the name that stands for a file's top command, where no manifest gives one."""
    return paths.name_of(re.sub(r"(/(__init__|__main__|main|commands))?\.pyi?$", "", path))


def _default_name(function: Definition) -> str:
    name = re.sub(r"_(command|cmd|group|grp)$", "", function.node.name.lower())
    return name.replace("_", "-")


def _argument(call: ast.expr, keyword: str) -> str | None:
    match call:
        case ast.Call(args=[ast.Constant(value=str(first)), *_]):
            return first
    return _keyword(call, keyword)


def _keyword(call: ast.expr, keyword: str) -> str | None:
    for each in getattr(call, "keywords", ()):
        match each:
            case ast.keyword(value=ast.Constant(value=str(text))) if each.arg == keyword:
                return text
    return None
