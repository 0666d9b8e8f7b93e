"""The behavior check's recall on faults that a project's tests miss, and its false alarms.

.venv/bin/python benchmarks/behavior.py [--mutants N] [--refactors N] [--together N] [PROJECT...]
"""

import argparse
import ast
import json
import random
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.refactors import REWRITES, rewritten
from support.timing import machine, timed
from twinrun.checks.tests.mutants import mutants_of
from twinrun.checks.tests.statements import statements_of
from twinrun.source import python as syntax


class Project(NamedTuple):
    version: str
    # The folder to import from, and the files to change.
    root: str
    files: tuple[str, ...]
    tests: tuple[str, ...]


PROJECTS = {
    "isodate": Project(
        "0.7.2",
        "src",
        tuple(f"src/isodate/{name}.py" for name in ("duration", "isodates", "isostrf", "tzinfo")),
        ("tests",),
    ),
    "parse": Project("1.20.2", ".", ("parse.py",), ("tests",)),
    "tabulate": Project("0.9.0", ".", ("tabulate/__init__.py",), ("test", "-k", "not cli")),
}


class Edit(NamedTuple):
    path: str
    function: syntax.Definition
    # The function's lines as they become.
    lines: list[str]
    label: str


def functions(checkout: Checkout, project: Project) -> list[tuple[str, syntax.Definition]]:
    found = [
        (path, each)
        for path in project.files
        for each in syntax.parse((checkout.root / path).read_bytes()).definitions
        if isinstance(each.node, ast.FunctionDef)
        and each.node.col_offset <= 4 * each.name.count(".")
    ]
    # A command line's entry point reads `sys.argv`, and is no part of the library.
    return [(path, each) for path, each in found if not each.name.endswith("main")]


def missed_mutants(checkout: Checkout, project: Project) -> Iterator[Edit]:
    """In a seeded random order, one for each function at most."""
    candidates = []
    for path, function in functions(checkout, project):
        data = (checkout.root / path).read_bytes()
        inside = (s for s in statements_of(syntax.parse(data)) if s.lines[0] in function.lines[1:])
        candidates += [(path, function, data, each) for each in inside]
    chance = random.Random(0)
    chance.shuffle(candidates)
    used = set()
    for path, function, data, statement in candidates:
        mutants = (
            [] if function.name in used else list(mutants_of(data, statement, statement.lines))
        )
        if not mutants:
            continue
        mutant = chance.choice(mutants)
        lines = mutant.source.decode().split("\n")
        end = function.lines[-1] + len(lines) - len(data.split(b"\n"))
        label = f"{path}:{mutant.line} {mutant.before} → {mutant.after}"
        edit = Edit(path, function, lines[function.lines[0] - 1 : end], label)
        if tests_pass(checkout, project, [edit]):
            used.add(function.name)
            yield edit


def refactors(checkout: Checkout, project: Project) -> Iterator[Edit]:
    left = functions(checkout, project)
    random.Random(0).shuffle(left)
    for rewrite, _ in zip(cycle(REWRITES), range(len(left)), strict=False):
        for path, function in left:
            if text := rewritten(function.node, rewrite):
                left.remove((path, function))
                lines = textwrap.indent(text, " " * function.node.col_offset).split("\n")
                yield Edit(path, function, lines, f"{function.name}: {rewrite.__name__}")
                break


def apply(checkout: Checkout, edits: list[Edit]) -> None:
    for edit in sorted(edits, key=lambda each: -each.function.lines[0]):
        file, span = checkout.root / edit.path, edit.function.lines
        lines = file.read_text().split("\n")
        file.write_text("\n".join([*lines[: span[0] - 1], *edit.lines, *lines[span[-1] :]]))


def tests_pass(checkout: Checkout, project: Project, edits: list[Edit]) -> bool:
    apply(checkout, edits)
    options = ("-qx", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "-o", "addopts=")
    try:
        return not subprocess.run(
            [sys.executable, "-B", "-m", "pytest", *options, *project.tests],
            cwd=checkout.root,
            env={**checkout.env, "PYTHONPATH": project.root, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            timeout=60,
        ).returncode
    except subprocess.TimeoutExpired:
        return False
    finally:
        checkout.restore()


def review(checkout: Checkout, config: Path, edits: list[Edit]) -> list[dict]:
    apply(checkout, edits)
    command = (TWINRUN, "review", "--json", "--check", "behavior", "--project-config", config)
    reports = []
    timing = timed(lambda: reports.append(json.loads(checkout.run(*command, check=False).stdout)))
    checkout.restore()
    [check] = reports[0]["checks"]
    if check["status"] != "completed":
        raise SystemExit(f"the check did not complete: {check['reason']}")
    print(f"  {check['summary']}; {timing.wall:.0f} s", flush=True)
    return reports[0]["findings"]


def measure(name: str, scratch: Path, options: argparse.Namespace) -> Counter[str]:
    project = PROJECTS[name]
    checkout = check_out(name, project.version, scratch / name)
    (scratch / "requirements.txt").write_text("pytest\n")
    config = scratch / "review.toml"
    config.write_text(
        f'manager = "pip"\npython = "{Path(sys.executable).resolve()}"\n'
        f'requirements = ["{scratch / "requirements.txt"}"]\n'
        f"[checks.pytest]\nargs = {json.dumps(project.tests)}\n"
    )
    if not tests_pass(checkout, project, []):
        raise SystemExit(f"{name}'s tests fail as they are")
    # As in daily use, an earlier review has shown which tests call what.
    checkout.run(
        TWINRUN, "review", "--scope=full", "--check=pytest", "--project-config", config, check=False
    )
    tally: Counter[str] = Counter()
    for kind, source in (("refactors", refactors), ("mutants", missed_mutants)):
        wanted = range(getattr(options, kind))
        edits = [edit for _, edit in zip(wanted, source(checkout, project), strict=False)]
        tally[kind] = len(edits)
        for start in range(0, len(edits), options.together):
            batch = edits[start : start + options.together]
            findings = review(checkout, config, batch)
            if kind == "refactors":
                tally["alarms"] += len(findings)
                for finding in findings:
                    print(
                        f"  false alarm: {finding['message']}\n{finding['reproduction']['script']}"
                    )
                continue
            for edit in batch:
                is_found = any(f["symbol"].endswith(f".{edit.function.name}") for f in findings)
                tally["found"] += is_found
                print(f"  {'found ' if is_found else 'missed'} {edit.label}", flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--mutants", type=int, default=8, help="for each project")
    parser.add_argument("--refactors", type=int, default=8, help="for each project")
    parser.add_argument("--together", type=int, default=1, help="edits in one review")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for name in options.projects or PROJECTS:
        print(name, PROJECTS[name].version, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            total += measure(name, Path(scratch), options)
    print(f"found {total['found']} of {total['mutants']} mutants that the tests miss (target: 70%)")
    print(f"{total['alarms']} false alarms on {total['refactors']} refactors (target: none)")
    print(machine())


if __name__ == "__main__":
    main()
