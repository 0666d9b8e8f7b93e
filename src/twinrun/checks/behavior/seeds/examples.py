"""Doctests, and the Python in Markdown and reStructuredText, as standalone programs."""

import ast
import contextlib
import re
import textwrap
from collections.abc import Iterator

from twinrun.checks.behavior.program import statement
from twinrun.checks.behavior.seeds.flatten import flatten
from twinrun.checks.behavior.seeds.scope import SeedScope, SeedScopes
from twinrun.source import python as syntax
from twinrun.source.markdown import code_blocks
from twinrun.source.python.nodes import DEFINITIONS, parse_natively

_PROMPTED = re.compile(r"^[ \t]*>>> (.*(?:\n[ \t]*\.\.\.(?: .*)?$)*)", re.MULTILINE)
_CONTINUATION = re.compile(r"^[ \t]*\.\.\. ?", re.MULTILINE)
_INDENTED = re.compile(r"^( *)\S.*::.*\n(?:\1 +:.*\n)*\n((?:\1 +.*\n|\n)+)", re.MULTILINE)
_HEADING = re.compile(r"^(?:#+ .*|[-=~^]{4,})$", re.MULTILINE)


def docstring_programs(path: str, scopes: SeedScopes) -> Iterator[tuple[str, tuple[str, ...]]]:
    data = scopes.files.read(path)
    if not re.search(rb">>>|```|::\s*\n|code-block", data):
        return
    module = syntax.parse(data)
    # A doctest sees its module's names.
    scope = SeedScope(path)
    for each in module.imports:
        if not each.level and not each.in_function:
            target = " as ".join(filter(None, [each.name or each.module, each.alias]))
            start = f"from {each.module} " if each.name else ""
            scope.bindings[each.binds] = [f"{start}import {target}"]
    # The catalog lists only what is loaded, which need not include this module.
    for name in (each.name for each in module.tree.body if isinstance(each, DEFINITIONS)):
        if not scopes.public_home(name):
            scope.bindings[name] = [f"from {scopes.files.modules[path]} import {name}"]
    for node in [module.tree, *(each.node for each in module.definitions)]:
        if isinstance(node, (ast.Module, *DEFINITIONS)) and (text := ast.get_docstring(node)):
            for body in _examples(f"{text}\n"):
                yield from (("", lines) for lines in scopes.programs(body, scope))


def document_programs(path: str, scopes: SeedScopes) -> Iterator[tuple[str, tuple[str, ...]]]:
    scope = SeedScope(path)
    for body in _examples(scopes.files.read(path).decode(errors="replace").replace("\r", "")):
        yield from (("", lines) for lines in scopes.programs(body, scope))
        # A later example may build on this one.
        for line in body:
            for name in statement(line).binds - statement(line).reads:
                scope.bindings[name] = [line]


def _examples(text: str) -> Iterator[list[str]]:
    for section in _HEADING.split(text):
        prompts = (_CONTINUATION.sub("", each) for each in _PROMPTED.findall(section))
        if body := [line for source in prompts for line in _statements(source)]:
            yield body
    fenced = (block.text for block in code_blocks(text))
    for block in [*fenced, *(block for _, block in _INDENTED.findall(text))]:
        if body := _statements(textwrap.dedent(block)):
            yield body


def _statements(source: str) -> list[str]:
    if "(" in source or "import" in source or "=" in source or "[" in source:
        with contextlib.suppress(SyntaxError, ValueError, MemoryError):
            body = parse_natively(source).body
            return flatten(
                n for n in body if "__name__" not in syntax.unparse(n).partition("\n")[0]
            )
    return []
