"""Which rubrics a change gives nothing to judge. In any doubt, a rubric is asked."""

import ast
import re

from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange
from twinrun.source.python.roles import is_named_for_tests

# More added lines than this could be copied from elsewhere, or rebuild something.
_FEW_LINES = 20
_CREDIT = re.compile(rb"(?i)copyright|licen[sc]e|spdx|author|adapted|taken from|https?://")
_ON_CODE = ("correctness", "reuse", "api-design", "generality", "naming", "tests")
_ON_STRUCTURE = ("reuse", "api-design", "placement")


def nothing_to_judge(diff: Diff) -> dict[str, str]:
    """Return the reason for each rubric that can be passed over."""
    reasons: dict[str, str] = {}
    code = [change for change in diff if not change.path.endswith((".md", ".rst"))]
    product = [change for change in code if not is_named_for_tests(change.path)]
    if sum(len(change.added_lines) for change in diff) <= _FEW_LINES and all(map(_is_edit, diff)):
        if all(map(_keeps_structure, product)):
            reasons |= dict.fromkeys(_ON_STRUCTURE, "a few lines change inside existing functions")
        if not any(_CREDIT.search(line) for change in diff for line in _changed_lines(change)):
            reasons["attribution"] = "a few lines change, and none names a source or a licence"
        if all(_keeps_structure(change) and not _has_new_names(change) for change in product):
            reasons["naming"] = "no name is new outside the tests"
    if not code:
        reasons |= dict.fromkeys((*_ON_CODE, *reasons.keys() & {"placement"}), "only prose changes")
    return reasons


def _is_edit(change: FileChange) -> bool:
    return change.status == "modified" and b"\0" not in change.new


def _keeps_structure(change: FileChange) -> bool:
    if not change.path.endswith(".py"):
        return False
    old, new = syntax.parse(change.old), syntax.parse(change.new)
    found = syntax.differences(old, new)
    differs = (found.added, found.removed, found.headers, found.class_level, found.module_level)
    return not any(differs) and len(old.imports) == len(new.imports)


def _has_new_names(change: FileChange) -> bool:
    return bool(_bound(change.new) - _bound(change.old))


def _bound(data: bytes) -> set[str]:
    """Return the variables and attributes that a module assigns, and its parameters."""
    names = set()
    for node in ast.walk(syntax.parse(data).tree):
        match node:
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(attr=name, ctx=ast.Store())
                | ast.arg(arg=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
            ):
                names.add(name)
    return names


def _changed_lines(change: FileChange) -> list[bytes]:
    old, new = change.old.splitlines(), change.new.splitlines()
    return [*(old[n - 1] for n in change.removed_lines), *(new[n - 1] for n in change.added_lines)]
