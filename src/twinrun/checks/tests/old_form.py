"""Base's version of the tests, on head's code."""

from twinrun.checks.tests.suite import Suite
from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange, Source
from twinrun.source.python.roles import FileRoles


def with_old_tests(base: Source, head: Suite, diff: Diff) -> Suite:
    """Return head with base's tests, helpers, fixtures and data in place of its own."""
    before, after = FileRoles(base), FileRoles(head.side.source)
    files: dict[str, bytes | None] = {
        path: None for path in diff.by_new_path if after.belongs_to_tests(path)
    }
    for path, change in diff.by_old_path.items():
        if before.belongs_to_tests(path):
            files[path] = change.old
        elif path in files:
            del files[path]
    if not files:
        return head
    return head.on(head.side.variant(files))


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
