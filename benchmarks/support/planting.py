"""Plant regressions that a project's tests miss, and that are sure to be real.

A mutant that a few tests notice is a regression with a known answer. Taking those tests out of both
sides leaves one that the suite misses.
"""

import ast
import random
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import coverage

from support.projects import Checkout
from twinrun.checks.tests.mutants import mutants_of
from twinrun.checks.tests.statements import statements_of
from twinrun.source import python as syntax

MOST_TESTS_TAKEN_OUT = 3


class Regression(NamedTuple):
    path: str
    source: bytes
    label: str
    # The tests that notice it, and so have to go.
    noticed_by: set[str]


@dataclass(frozen=True)
class PlainTests:
    """A project's tests, run by hand in an environment of their own."""

    checkout: Checkout
    python: Path
    import_root: str
    options: Sequence[str]

    @classmethod
    def install(
        cls, checkout: Checkout, requirements: Path, import_root: str, options: Sequence[str]
    ) -> "PlainTests":
        folder = checkout.root.with_name(f"{checkout.root.name}-env")
        checkout.run("uv", "venv", "-q", "--python", sys.executable, folder)
        install = ("uv", "pip", "install", "-q", "--python", folder, "-r", requirements)
        checkout.run(*install, ".", "pytest-cov")
        checkout.run("git", "clean", "-xfdq")
        return cls(checkout, folder / "bin" / "python", import_root, options)

    def failing(self, *arguments: str) -> set[str] | None:
        """Run pytest and return the tests that fail, or None if it hangs."""
        command = (self.python, "-B", "-m", "pytest", "-p", "no:cacheprovider", "-rfE", "--tb=no")
        try:
            done = subprocess.run(
                [*command, *self.options, *arguments],
                cwd=self.checkout.root,
                env={**self.checkout.env, "PYTHONPATH": self.import_root, "COLUMNS": "1"},
                capture_output=True,
                text=True,
                timeout=30 if arguments and "--cov" not in arguments else 180,
            )
        except subprocess.TimeoutExpired:
            return None
        return set(re.findall(r"(?m)^(?:FAILED|ERROR) ([^\s\[]+)", done.stdout))

    def by_line(self, pattern: str) -> dict[str, dict[int, set[str]]]:
        """Return the tests that run each line of some files."""
        self.failing("--cov", "--cov-config=/dev/null", "--cov-context=test", "--cov-report=")
        data = coverage.CoverageData(self.checkout.root / ".coverage")
        data.read()
        found: dict[str, dict[int, set[str]]] = defaultdict(dict)
        for file in sorted(self.checkout.root.glob(pattern)):
            for line, contexts in data.contexts_by_lineno(str(file)).items():
                if tests := {re.split(r"[\[|]", each)[0] for each in contexts if each}:
                    found[str(file.relative_to(self.checkout.root))][line] = tests
        self.checkout.run("git", "clean", "-xfdq")
        return found


def take_out(root: Path, tests: Collection[str]) -> bool:
    """Delete some tests' functions. Return False if one is not where its id says."""
    for test in tests:
        path, *names = test.split("::")
        module = syntax.parse((root / path).read_bytes() if names else b"")
        if not (own := module.definition(".".join(names))):
            return False
        lines = module.text.split("\n")
        lines[own.start - 1 : own.end] = [" " * own.node.col_offset + "pass"]
        (root / path).write_text("\n".join(lines))
    return True


def regressions(
    tests: PlainTests, running: dict[str, dict[int, set[str]]], seed: str
) -> Iterator[Regression]:
    """Yield one for each function at most, which a test that is left still calls."""
    root, chance, used = tests.checkout.root, random.Random(seed), set()
    candidates = list(_statements(root, running))
    chance.shuffle(candidates)
    for path, data, function, statement in candidates:
        by_line = running[path]
        callers = set().union(*(by_line.get(line, ()) for line in syntax.span(function)))
        mutants = list(mutants_of(data, statement, statement.lines))
        if (path, function.lineno) in used or len(callers) < 2 or not mutants:
            continue
        mutant = chance.choice(mutants)
        (root / path).write_bytes(mutant.source)
        noticed_by = tests.failing(*sorted(by_line[statement.lines[0]]))
        is_subtle = noticed_by and len(noticed_by) <= MOST_TESTS_TAKEN_OUT and callers - noticed_by
        can_go = is_subtle and take_out(root, noticed_by)
        tests.checkout.restore()
        if can_go:
            used.add((path, function.lineno))
            label = f"{path}:{mutant.line} {mutant.before:.60} → {mutant.after:.60}"
            yield Regression(path, mutant.source, label, noticed_by)


def _statements(root: Path, running: dict[str, dict[int, set[str]]]) -> Iterator[tuple]:
    """Yield each statement that a test runs, after its file and its innermost function."""
    for path, by_line in running.items():
        data = (root / path).read_bytes()
        module = syntax.parse(data)
        kinds = ast.FunctionDef | ast.AsyncFunctionDef
        functions = [node for node in ast.walk(module.tree) if isinstance(node, kinds)]
        for statement in statements_of(module):
            line = statement.lines[0]
            around = [each for each in functions if each.body[0].lineno <= line <= each.end_lineno]
            if around and line in by_line:
                yield path, data, around[-1], statement
