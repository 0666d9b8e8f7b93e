"""One side's version of the tests, on the other side's code."""

from twinrun.checks.tests.suite import Suite
from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange, Source
from twinrun.source.python.roles import FileRoles


def with_tests_of(other: Source, suite: Suite, diff: Diff) -> Suite:
    """Return a suite with the other side's tests, helpers, fixtures and data for its own."""
    own = suite.side.source
    theirs, ours = FileRoles(other).belongs_to_tests, FileRoles(own).belongs_to_tests
    files = {
        path: other.read(path)
        for path in {*diff.by_old_path, *diff.by_new_path}
        if (theirs(path) if path in other.tree else ours(path))
    }
    return suite.on(suite.side.variant(files)) if files else suite


def edits_to_tests(base: Source, diff: Diff) -> list[FileChange]:
    """Return the changes that may have altered what an existing test expects. Additions do not."""
    roles = FileRoles(base)
    return [
        change
        for path, change in diff.by_old_path.items()
        if roles.belongs_to_tests(path) and _alters(change)
    ]


def _alters(change: FileChange) -> bool:
    if not change.path.endswith(".py"):
        return change.old != change.new or not change.new_path
    old, new = syntax.parse(change.old), syntax.parse(change.new)
    found = syntax.differences(old, new)
    if found.removed or found.changed or found.class_level:
        return True
    # New tests usually bring new imports.
    lost = {each[:4] for each in old.imports} - {each[:4] for each in new.imports}
    return found.module_level and (bool(lost) or _without_imports(old) != _without_imports(new))


def _without_imports(module: syntax.Module) -> str:
    passed_over = ("Import", "ImportFrom", "FunctionDef", "AsyncFunctionDef", "ClassDef")
    return syntax.fingerprint(n for n in module.tree.body if type(n).__name__ not in passed_over)
