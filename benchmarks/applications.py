"""How many planted regressions does a review show in real applications, and at what cost?

    python benchmarks/applications.py [--regressions 5] [--refactors 3] [--seed 1] [PROJECT...]

Each regression and each refactor gets a review of its own, with the tests, `behavior` and `cost`.
"""

import argparse
import ast
import json
import random
import re
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from support.planting import PlainTests, regressions, take_out
from support.projects import TWINRUN, Checkout, check_out
from support.refactors import REWRITES, rewritten
from support.timing import machine, peak_megabytes, spread, timed
from twinrun.source import python as syntax


class Project(NamedTuple):
    version: str
    code: str
    requirements: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    import_root: str = "."
    # Django settings that get a cheap password hasher, without which the tests take a minute.
    settings: str | None = None


PROJECTS = {
    "httpbin": Project("0.10.2", "httpbin/*.py", ("flask<3.1", "werkzeug<3.1")),
    "django-registration": Project(
        "5.1.0",
        "src/django_registration/**/*.py",
        ("pytest-django", "django<5.2"),
        ("--ds=tests.settings",),
        "src",
        "tests/settings.py",
    ),
    "td-watson": Project(
        "2.1.0",
        "watson/*.py",
        ("mock", "py", "pytest-datafiles<3", "pytest-mock", "click<8.2"),
        ("--ignore=tests/test_autocompletion.py",),
    ),
    "pandas-schema": Project("0.3.6", "pandas_schema/*.py", ("pandas<2", "numpy<1.24")),
    "fastapi-users": Project(
        "14.0.1",
        "fastapi_users/router/[aru]*.py",
        ("pytest-asyncio<1", "pytest-mock", "httpx-oauth", "asgi-lifespan", "redis", "bcrypt<5"),
        ("-o", "python_files=test_router_[aru]*.py"),
    ),
    "django-contrib-comments": Project(
        "2.2.0",
        "django_comments/**/*.py",
        ("pytest-django", "django<4.1"),
        ("-o", "pythonpath=tests", "-p", "runtests"),
    ),
    # Nothing was developed against the projects from here on.
    "sqlservice": Project(
        "3.0.0",
        "src/sqlservice/*.py",
        ("aiosqlite", "greenlet", "mock", "pydash", "pytest-asyncio<0.24", "sqlalchemy<2.0.30"),
        ("-o", "addopts=", "-o", "asyncio_mode=auto", "-o", "filterwarnings="),
        "src",
    ),
    "csvkit": Project(
        "2.0.1",
        "csvkit/utilities/csv[cgjs][ulrot]*.py",
        (),
        ("-o", "python_files=test_csv[cgjs][ulrot]*.py"),
    ),
    "flask-jwt-extended": Project(
        "4.6.0", "flask_jwt_extended/*.py", ("cryptography", "pyjwt<2.10", "python-dateutil")
    ),
}


@dataclass
class Tally:
    shown: list[bool] = field(default_factory=list)
    alarms: list[bool] = field(default_factory=list)
    # The replay alone, as a multiple of the plain run of the same tests.
    ratios: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)


def prepare(name: str, folder: Path) -> PlainTests:
    project = PROJECTS[name]
    checkout = check_out(name, project.version, folder / name)
    requirements = folder / f"{name}.txt"
    requirements.write_text("\n".join(["pytest<9", *project.requirements]))
    checkout.configure(requirements, project.options)
    if project.settings:
        with (checkout.root / project.settings).open("a") as file:
            file.write('PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]\n')
    checkout.commit()
    tests = PlainTests.install(checkout, requirements, project.import_root, project.options)
    failing = tests.failing()
    print(f"{name}: taking out the tests that fail unedited: {failing}", flush=True)
    if failing is None or not take_out(checkout.root, failing):
        raise SystemExit(f"the tests of {name} cannot be made to pass")
    checkout.run("git", "clean", "-xfdq")
    checkout.commit()
    return tests


def review(checkout: Checkout, *options: str) -> tuple[list[dict], dict, list[str]]:
    """Return the findings, the record of `behavior`, and the tests that it replayed."""
    done = checkout.run(TWINRUN, "review", "-vv", "--json", *options, check=False)
    report = json.loads(done.stdout)
    record = next(each for each in report["checks"] if each["id"] == "behavior")
    return report["findings"], record, re.findall(r"checks: replayed the test (.+)", done.stderr)


def search(checkout: Checkout, tally: Tally) -> list[dict]:
    answers = []
    checks = "--check=pytest,behavior,cost"
    tally.megabytes.append(peak_megabytes(lambda: answers.append(review(checkout, checks))))
    findings, record, _ = answers[0]
    tally.seconds.append(record["seconds"])
    print(f"  {record['summary'] or record['reason']}; {record['seconds']:.0f} s")
    for each in findings:
        print(f"  {each['check']}: {each['message']:.150}")
    return findings


def refactors(root: Path, running: dict, seed: str) -> Iterator[tuple[str, str, str]]:
    """Yield a file, its new text and a label, for functions that the tests call."""
    left = [
        (path, each)
        for path, by_line in running.items()
        for each in syntax.parse((root / path).read_bytes()).definitions
        if isinstance(each.node, ast.FunctionDef) and not by_line.keys().isdisjoint(each.lines[1:])
    ]
    chance = random.Random(seed)
    chance.shuffle(left)
    for rewrite in islice(cycle(chance.sample(REWRITES, len(REWRITES))), len(left)):
        for path, function in left:
            # Indenting a text of several lines would change it.
            if (text := rewritten(function.node, rewrite)) and not _has_long_text(function):
                left.remove((path, function))
                lines = (root / path).read_text().split("\n")
                indented = textwrap.indent(text, " " * function.node.col_offset)
                lines[function.start - 1 : function.end] = [indented]
                yield path, "\n".join(lines), f"{function.name}: {rewrite.__name__}"
                break


def _has_long_text(function: syntax.Definition) -> bool:
    return bool(function.node.col_offset and "\n" in (ast.get_docstring(function.node) or ""))


def replay_ratio(tests: PlainTests) -> float | None:
    """Time the replay without a sandbox, where nothing else is tried, against plain pytest."""
    bare = replace(tests.checkout, env={**tests.checkout.env, "TWINRUN_BWRAP": "/nonexistent"})
    _, record, replayed = review(bare, "--check=pytest,behavior", "--no-cache")
    if not replayed:
        return None
    return record["seconds"] / timed(lambda: tests.failing(*replayed)).wall


def measure(name: str, folder: Path, options: argparse.Namespace) -> Tally:
    tests, tally, seed = prepare(name, folder), Tally(), f"{name} {options.seed}"
    checkout, running = tests.checkout, tests.by_line(PROJECTS[name].code)
    if not running:
        raise SystemExit(f"the tests of {name} do not run")
    for path, text, label in islice(refactors(checkout.root, running, seed), options.refactors):
        print(f"{name}: refactor of {label}", flush=True)
        (checkout.root / path).write_text(text)
        tally.alarms.append(bool(search(checkout, tally)))
        if not tally.ratios and (ratio := replay_ratio(tests)):
            tally.ratios.append(ratio)
        checkout.restore()
    left = regressions(tests, running, seed)
    while len(tally.shown) < options.regressions and (regression := next(left, None)):
        print(f"{name}: {regression.label}", flush=True)
        take_out(checkout.root, regression.noticed_by)
        checkout.commit()
        (checkout.root / regression.path).write_bytes(regression.source)
        found = {each["check"] for each in search(checkout, tally)}
        # One that the tests still notice is not what this measures.
        if "pytest" not in found:
            tally.shown.append(bool(found))
            print("  shown" if found else "  MISSED", flush=True)
        checkout.run("git", "reset", "-q", "--hard", "HEAD^")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--regressions", type=int, default=5, help="for each project")
    parser.add_argument("--refactors", type=int, default=3, help="for each project")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tallies = {name: measure(name, Path(scratch), options) for name in options.projects}
    print("| project | shown | false alarms | replay ÷ plain | search, s | slowest, s | most MB |")
    print("| --- " * 7 + "|")
    for name, tally in tallies.items():
        cells = (
            f"{name} {PROJECTS[name].version}",
            f"{sum(tally.shown)} of {len(tally.shown)}",
            f"{sum(tally.alarms)} of {len(tally.alarms)}",
            spread(tally.ratios) if tally.ratios else "",
            spread(tally.seconds),
            f"{max(tally.seconds):.0f}",
            f"{max(tally.megabytes):.0f}",
        )
        print(f"| {' | '.join(cells)} |")
    print(machine())


if __name__ == "__main__":
    main()
