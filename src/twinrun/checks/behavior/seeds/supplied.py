"""The caller's own calls and tests, as programs."""

import ast
import copy
import posixpath
from collections.abc import Iterator, Mapping, Sequence

from twinrun.checks.behavior.program import Program, Statement, statement
from twinrun.checks.behavior.seeds.flatten import flatten
from twinrun.checks.behavior.seeds.scope import SeedScope, SeedScopes
from twinrun.checks.behavior.seeds.tests import programs_in_tests
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.wire import PublicCallable
from twinrun.model.check import Unchecked
from twinrun.source.python.nodes import DEFINITIONS, FUNCTIONS

_CAUSE = "seed not used"
_REMEDY = "Have it call public names that it imports, with no mock, thread or subprocess."


def supplied_programs(
    seeds: Mapping[str, str], head: SideFiles, catalog: Sequence[PublicCallable]
) -> tuple[list[Program], list[Unchecked]]:
    """Return the programs, and each call or test that could not become one."""
    scopes = SeedScopes(head, catalog)
    programs: list[Program] = []
    unused: list[Unchecked] = []
    # Beside the project's tests, whose fixtures and helpers it may then use.
    folder = posixpath.dirname(min(head.tests, key=lambda path: path.count("/"), default=""))
    for number, (name, text) in enumerate(seeds.items()):
        path = posixpath.join(folder, f"supplied seed {number}.py")
        scope = scopes.module(path, text.encode(errors="replace"))
        by_line = dict(_calls(scope, scopes))
        tests = list(programs_in_tests(path, scopes))
        for node in ast.walk(scope.tree):
            if isinstance(node, FUNCTIONS) and node.name.startswith("test"):
                by_line[node.lineno] = [lines for test, lines in tests if test == node.name]
        programs += (Program(lines) for found in by_line.values() for lines in found)
        names = [f"{name}:{line}" for line, found in by_line.items() if not found]
        unused += (Unchecked(each, _CAUSE, _REMEDY) for each in (names if by_line else [name]))
    return list(dict.fromkeys(programs)), unused


def _calls(scope: SeedScope, scopes: SeedScopes) -> Iterator[tuple[int, list[tuple[str, ...]]]]:
    """Yield programs for each statement that runs something, so that no error hides the next."""
    earlier: list[str] = []
    for node in _top_level(scope.tree.body):
        found: list[tuple[str, ...]] = []
        is_run = False
        for text in flatten([copy.deepcopy(node)]):
            earlier.append(text)
            if _runs_something(statement(text)):
                body = Program(tuple(earlier)).slice(len(earlier) - 1).lines
                found += (lines for lines in scopes.programs(body, scope) if lines[-1] == text)
                is_run = True
        if is_run:
            yield node.lineno, found


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield a script's statements, with those under its `__main__` guard and without its tests."""
    for node in body:
        if isinstance(node, ast.If) and "'__main__'" in ast.dump(node.test):
            yield from node.body
        elif not (isinstance(node, DEFINITIONS) and node.name.lower().startswith("test")):
            yield node


def _runs_something(each: Statement) -> bool:
    if isinstance(each.node, DEFINITIONS):
        return False
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(each.node))
    return has_call or (each.is_expression and bool(each.reads))
