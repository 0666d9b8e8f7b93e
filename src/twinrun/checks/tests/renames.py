"""Find a test of one side on the other, across renamed files."""

import posixpath

from twinrun.source.git import Diff


def file_on_base(path: str, diff: Diff) -> str | None:
    change = diff.by_new_path.get(path)
    return change.old_path if change else path


def id_on_base(test: str, path: str | None, diff: Diff) -> str:
    change = diff.by_new_path.get(path or "")
    return _moved(test, change.path, change.old_path) if change and change.old_path else test


def id_on_head(test: str, path: str, diff: Diff) -> str:
    change = diff.by_old_path.get(path)
    return _moved(test, path, change.new_path) if change and change.new_path else test


def _moved(test: str, here: str, there: str) -> str:
    """Rewrite the start of an id, which is a path for pytest and is dotted for unittest."""
    old, new = (posixpath.splitext(path)[0].split("/") for path in (here, there))
    for start in range(len(old)):
        for joint in "/.":
            prefix = joint.join(old[start:]) + "."
            if test.startswith(prefix):
                is_path = "::" in test or test.endswith(".py")
                return ("/" if is_path else ".").join(new[start:]) + test[len(prefix) - 1 :]
    return test
