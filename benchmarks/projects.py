"""Review real projects with no configuration: first a harmless edit, then a planted bug.

Each project starts with no environment and no twinrun state. The harmless edit adds a comment to
one function. The bug makes that function return None at once, and counts as caught only when one
of the project's own tests is reported as newly failing. Where that does not succeed, both
reviews are repeated with the remedy that the report named.
"""

import argparse
import ast
import json
import shlex
import tempfile
import tomllib
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.timing import machine, timed

TARGET = 0.9
TEST_CHECKS = ("pytest", "unittest")
HARMLESS, BUG = "# Nothing changes here.", "return None"


class Project(NamedTuple):
    package: str
    version: str
    day: date
    file: str
    function: str


class Result(NamedTuple):
    harmless: dict
    bug: dict
    cpu: float

    @property
    def succeeded(self) -> bool:
        return self.harmless["verdict"] == "pass" and self.bug["complete"] and self.is_caught

    @property
    def is_caught(self) -> bool:
        return any(finding["check"] in TEST_CHECKS for finding in introduced(self.bug))

    @property
    def remedies(self) -> list[str]:
        """Why a review was incomplete, with what it said to do."""
        found = []
        for report in (self.harmless, self.bug):
            failures = (each["failure"] for each in report["projects"] if each["failure"])
            found += [
                f"{each['message']}. {each['remedy']}" for each in (*failures, *report["gaps"])
            ]
            found += [
                f"{check['id']}: {check['reason']}. {check['remedy']}"
                for check in report["checks"]
                if check["required"] and check["status"] not in ("completed", "not_applicable")
            ]
        return list(dict.fromkeys(found))


class Measured(NamedTuple):
    project: Project
    result: Result
    remedy: str | None = None
    remedied: Result | None = None

    @property
    def is_remedied(self) -> bool:
        return self.remedied is not None and self.remedied.succeeded


def introduced(report: dict) -> list[dict]:
    return [finding for finding in report["findings"] if finding["change"] == "introduced"]


def insert(checkout: Checkout, project: Project, line: str) -> None:
    """Put a line before the function's first statement, after its docstring."""
    checkout.restore()
    file = checkout.root / project.file
    lines = file.read_bytes().splitlines(keepends=True)
    definitions = (n for n in ast.walk(ast.parse(b"".join(lines))) if type(n) is ast.FunctionDef)
    named = (node for node in definitions if node.name == project.function)
    function = next(n for n in named if "overload" not in "".join(map(ast.dump, n.decorator_list)))
    first = function.body[1 if ast.get_docstring(function) else 0]
    lines.insert(first.lineno - 1, f"{' ' * first.col_offset}{line}\n".encode())
    file.write_bytes(b"".join(lines))


def review_both(checkout: Checkout, project: Project, depth: str, remedy: str = "") -> Result:
    words = shlex.split(remedy)
    options, command = (words, []) if remedy.startswith("--") else ([], words)
    reports = []

    def run() -> None:
        for name, line in (("harmless", HARMLESS), ("bug", BUG)):
            insert(checkout, project, line)
            if command:
                checkout.run(*command)
            done = checkout.run(
                TWINRUN, "review", "--json", f"--depth={depth}", *options, check=False
            )
            stage = f"{name}-remedied" if remedy else name
            checkout.root.with_name(f"{project.package}-{stage}.json").write_text(done.stdout)
            reports.append(json.loads(done.stdout) if done.stdout else crashed(done.stderr))

    cpu = timed(run).cpu
    return Result(*reports, cpu)


def measure(project: Project, folder: Path, depth: str, remedy: str | None) -> Measured:
    checkout = check_out(project.package, project.version, folder / project.package, project.day)
    result = review_both(checkout, project, depth)
    if result.succeeded or not any(f"`{remedy}`" in each for each in result.remedies):
        return Measured(project, result)
    # pip takes a file from a local folder whatever its age, so this machine's are hidden.
    nowhere = dict.fromkeys(("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"), folder.resolve().as_uri())
    checkout = replace(checkout, env={**checkout.env, **nowhere})
    return Measured(project, result, remedy, review_both(checkout, project, depth, remedy))


def crashed(error: str) -> dict:
    gap = {"message": " ".join(error.split()), "remedy": ""}
    empty = {key: [] for key in ("projects", "checks", "findings")}
    return {"verdict": "error", "complete": False, "gaps": [gap], **empty}


def row(measured: Measured) -> str:
    project, result = measured.project, measured.result
    managers = {each["manager"]["name"] for each in result.bug["projects"] if each["manager"]}
    ran = [
        check["id"]
        for check in result.harmless["checks"]
        if check["origin"] == "project" and check["status"] == "completed"
    ]
    harmless = result.harmless["verdict"]
    if blamed := len(introduced(result.harmless)):
        harmless += f", {blamed} blamed"
    remedy = "" if result.succeeded else "none known"
    if measured.remedy:
        remedy = f"`{measured.remedy}` {'works' if measured.is_remedied else 'fails'}"
    cells = (
        f"{project.package} {project.version}",
        ", ".join(sorted(managers)),
        ", ".join(ran),
        harmless,
        "caught" if result.is_caught else f"missed ({result.bug['verdict']})",
        remedy,
        f"{result.cpu:.0f}",
    )
    return f"| {' | '.join(cells)} |"


def summarise(measured: list[Measured], depth: str) -> bool:
    """Whether every target is met."""
    rest = [each for each in measured if not each.result.succeeded]
    for each in rest:
        for remedy in each.result.remedies:
            print(f"\n{each.project.package}: {remedy}")
    results = [result for each in measured for result in (each.result, each.remedied) if result]
    good, remedied = len(measured) - len(rest), sum(each.is_remedied for each in rest)
    passed = sum(each.bug["verdict"] == "pass" for each in results)
    blamed = sum(bool(introduced(each.harmless)) for each in results)
    print(
        f"\n{good} of {len(measured)} complete and catch the bug; {passed} falsely pass; "
        f"{blamed} blame the harmless edit; {remedied} of the other {len(rest)} name a remedy that "
        f"works. Depth {depth}; {machine()}."
    )
    return good >= TARGET * len(measured) and remedied == len(rest) and not (passed or blamed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="only these, in this order")
    parser.add_argument("--depth", default="standard")
    parser.add_argument("--keep", type=Path, help="an empty folder for the checkouts and reports")
    arguments = parser.parse_args()
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    projects = {each[0]: Project(*each) for each in listed["projects"]}
    if unknown := set(arguments.packages) - projects.keys():
        parser.error(f"not on the list: {', '.join(sorted(unknown))}")
    print("| project | manager | its own checks | harmless edit | bug | remedy | CPU s |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    measured = []
    for name in arguments.packages or projects:
        with tempfile.TemporaryDirectory() as scratch:
            folder, remedy = arguments.keep or Path(scratch), listed["remedies"].get(name)
            measured.append(measure(projects[name], folder, arguments.depth, remedy))
        print(row(measured[-1]), flush=True)
    return 0 if summarise(measured, arguments.depth) else 1


if __name__ == "__main__":
    raise SystemExit(main())
