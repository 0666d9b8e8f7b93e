"""Review real projects with no configuration: first a harmless edit, then a planted bug.

Each project starts with no environment and no twinrun state. The harmless edit adds a comment to
one function. The bug makes that function return None at once, and counts as caught only when one
of the project's own tests is reported as newly failing.
"""

import argparse
import ast
import json
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.timing import machine, timed

TEST_CHECKS = ("pytest", "unittest")
HARMLESS, BUG = "# Nothing changes here.", "return None"


class Project(NamedTuple):
    package: str
    version: str
    file: str
    function: str


class Result(NamedTuple):
    harmless: dict
    bug: dict
    cpu: float

    @property
    def is_complete(self) -> bool:
        return self.harmless["complete"] and self.bug["complete"]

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


def measure(project: Project, folder: Path, options: list[str]) -> Result:
    checkout = check_out(project.package, project.version, folder / project.package)
    reports = []

    def review_both() -> None:
        for name, line in (("harmless", HARMLESS), ("bug", BUG)):
            insert(checkout, project, line)
            done = checkout.run(TWINRUN, "review", "--json", *options, check=False)
            (folder / f"{project.package}-{name}.json").write_text(done.stdout)
            reports.append(json.loads(done.stdout) if done.stdout else crashed(done.stderr))

    cpu = timed(review_both).cpu
    return Result(*reports, cpu)


def crashed(error: str) -> dict:
    gap = {"message": " ".join(error.split()), "remedy": ""}
    empty = {key: [] for key in ("projects", "checks", "findings")}
    return {"verdict": "error", "complete": False, "gaps": [gap], **empty}


def row(project: Project, result: Result) -> str:
    managers = {each["manager"]["name"] for each in result.bug["projects"] if each["manager"]}
    ran = [
        check["id"]
        for check in result.harmless["checks"]
        if check["origin"] == "project" and check["status"] == "completed"
    ]
    blamed = len(introduced(result.harmless))
    cells = (
        f"{project.package} {project.version}",
        ", ".join(sorted(managers)),
        ", ".join(ran),
        result.harmless["verdict"] + f", {blamed} blamed" * bool(blamed),
        "caught" if result.is_caught else f"missed ({result.bug['verdict']})",
        f"{result.cpu:.0f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="only these")
    parser.add_argument("--depth", default="standard")
    parser.add_argument("--keep", type=Path, help="an empty folder for the checkouts and reports")
    arguments = parser.parse_args()
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["projects"]
    projects = [Project(*each) for each in listed if each[0] in (arguments.packages or each)]
    print("| project | manager | its own checks | harmless edit | bug | CPU s |")
    print("| --- | --- | --- | --- | --- | --- |")
    results = {}
    for project in projects:
        with tempfile.TemporaryDirectory() as scratch:
            folder = arguments.keep or Path(scratch)
            results[project] = measure(project, folder, ["--depth", arguments.depth])
        print(row(project, results[project]), flush=True)
    for project, result in results.items():
        print(*(f"\n{project.package}: {remedy}" for remedy in result.remedies), sep="", end="")
    good = sum(each.is_complete and each.is_caught for each in results.values())
    passed = sum(each.bug["verdict"] == "pass" for each in results.values())
    blamed = sum(bool(introduced(each.harmless)) for each in results.values())
    print(
        f"\n{good} of {len(results)} complete and catch the bug; {passed} falsely pass; "
        f"{blamed} blame the harmless edit. Depth {arguments.depth}; {machine()}."
    )
    return int(bool(passed or blamed) or good < 0.9 * len(results))


if __name__ == "__main__":
    raise SystemExit(main())
