"""Cut the changes between a project's releases into commits.

A commit is what one release did to one module, with the test files that notice and a few lines of
the changelog. Commits are undone one after another from the last release, and kept where the tests
then pass. Made again in the opposite order, they are a day's work.
"""

import difflib
import random
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from support.projects import Checkout, releases, unpack

MOST_RELEASES = 5
MOST_CHANGED_LINES = 80
LINES_OF_CHANGELOG = 3

# Runs the tests, of some files or as it sees fit, and returns the files in which some fail.
Failing = Callable[[Sequence[str]], set[str]]


class Commit(NamedTuple):
    label: str
    # The content of each file after it.
    files: dict[str, bytes]


class _Step(NamedTuple):
    """The folders of two adjacent releases."""

    old: Path
    new: Path

    def edited(self, pattern: str) -> list[str]:
        paths = (file.relative_to(self.new).as_posix() for file in sorted(self.new.glob(pattern)))
        return [p for p in paths if _read(self.old / p) != _read(self.new / p)]

    def size(self, path: str) -> int:
        old, new = (_read(each / path).decode().splitlines() for each in self)
        return sum(line[0] in "+-" for line in difflib.unified_diff(old, new, n=0)) - 2

    def undo(self, root: Path, path: str) -> bool:
        """Take this release's edits out of a file, unless later ones are in the way."""
        if not (root / path).exists() or not (self.old / path).exists():
            (root / path).unlink(missing_ok=True)
            return True
        files = (root / path, self.new / path, self.old / path)
        merged = subprocess.run(["git", "merge-file", "-p", *files], capture_output=True)
        if merged.returncode == 0:
            (root / path).write_bytes(merged.stdout)
        return merged.returncode == 0


def undo_commits(
    checkout: Checkout, package: str, version: str, code: str, failing: Failing, seed: int
) -> Iterator[Commit]:
    """Undo one commit after another in a checkout of a release, and yield each."""
    versions = list(releases(package))
    folders = []
    for each in versions[: versions.index(version) + 1][-MOST_RELEASES - 1 :]:
        folders.append(checkout.root.with_name(f"{package}-{each}"))
        unpack(package, each, folders[-1])
    changes = [
        (step, path)
        for step in map(_Step._make, pairwise(folders))
        for path in step.edited(f"{code}/**/*.py")
        if "test" not in path and (step.old / path).exists()
        if step.size(path) <= MOST_CHANGED_LINES and b"__version__ =" not in _read(step.new / path)
    ]
    random.Random(f"{package} {seed}").shuffle(changes)
    for step, path in changes:
        if _undo(checkout, step, path, failing):
            _shorten_changelog(checkout.root)
            paths = checkout.run("git", "diff", "--name-only").stdout.split()
            after = {p: subprocess.check_output(_show(checkout, p)) for p in paths}
            checkout.commit()
            yield Commit(f"{step.new.name} {path}", after)
        checkout.restore()


def _undo(checkout: Checkout, step: _Step, path: str, failing: Failing) -> bool:
    root = checkout.root
    if not step.undo(root, path) or not checkout.run("git", "diff", "--name-only").stdout:
        return False
    tests = [each for each in step.edited("**/test*.py") if (root / each).exists()]
    named = [each for each in tests if Path(each).stem == f"test_{Path(path).stem.strip('_')}"]
    noticing = failing([each for each in tests if Path(path).parent in Path(each).parents])
    if not noticing <= set(tests) or not all(step.undo(root, t) for t in {*noticing, *named}):
        return False
    left = [each for each in {*noticing, *named} if (root / each).exists()]
    return not (left and failing(left))


def _shorten_changelog(root: Path) -> None:
    for file in sorted(root.iterdir()):
        if re.match(r"CHANGE|README", file.name):
            lines = file.read_bytes().splitlines(keepends=True)
            file.write_bytes(b"".join(lines[:10] + lines[10 + LINES_OF_CHANGELOG :]))
            return


def _show(checkout: Checkout, path: str) -> list[str]:
    return ["git", "-C", str(checkout.root), "show", f"HEAD:{path}"]


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
