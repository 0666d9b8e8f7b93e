"""Is test selection safe? Review seeded edits of real projects with it, and run plain pytest too.

    python benchmarks/selection.py [--edits 40] [--seed 1] [PROJECT...]

Every edit starts from the index of one full run. The review and pytest must agree on whether the
edit fails, and on which tests do. Where selection itself ran every test, there is nothing to
compare. The exit status is 1 if any pair disagrees.
"""

import argparse
import ast
import copy
import json
import random
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.timing import machine


class Project(NamedTuple):
    version: str
    # From 3.12 on, tracing uses sys.monitoring, and before it the profile hook.
    python: str
    code: str | None
    data: str | None = None
    args: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()


PROJECTS = {
    "schedule": Project("1.2.2", "3.12", "schedule/*.py", requirements=("pytz",)),
    "isodate": Project("0.7.2", "3.11", "src/isodate/[a-z]*.py"),
    "tomlkit": Project(
        "0.13.2", "3.12", "tomlkit/*.py", "tests/examples/*.toml", ("tests/test_api.py",)
    ),
    "jinja2": Project("3.1.6", "3.12", "src/jinja2/*.py", requirements=("trio",)),
    "itsdangerous": Project("2.2.0", "3.12", "src/itsdangerous/*.py", requirements=("freezegun",)),
    # Django's cached loader serves its templates.
    "django-tables2": Project(
        "2.7.5",
        "3.11",
        "django_tables2/columns/*.py",
        "django_tables2/templates/**/*.html",
        ("--ds=tests.app.settings", "--ignore=tests/columns/test_jsoncolumn.py"),
        ("pytest-django", "django<5.2", "django-filter", "lxml", "pytz", "tablib[xls,xlsx,yaml]"),
    ),
    # Each database is loaded once, behind a flag.
    "pycountry": Project(
        "24.6.1",
        "3.12",
        "src/pycountry/db.py",
        "src/pycountry/databases/iso[34]*.json",
        requirements=("pytest-cov", "importlib_metadata"),
    ),
}
WEIGHTS = {
    "edit function": 4,
    "add function": 3,
    "delete function": 3,
    "edit default": 3,
    "edit constant": 3,
    "add constant": 1,
    "delete constant": 1,
    "delete import": 3,
    "edit data": 1,
    "edit a line of data": 2,
    "add data": 1,
    "delete data": 1,
}


class Edit(NamedTuple):
    path: Path
    line: int
    # None deletes the file.
    text: str | None


def code_edits(path: Path) -> Iterator[tuple[str, Edit]]:
    lines = path.read_text().splitlines(keepends=True)
    tree = ast.parse("".join(lines))

    def put(node: ast.stmt, code: str) -> Edit:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        new = [f"{' ' * node.col_offset}{line}\n" for line in code.splitlines()]
        return Edit(path, first, "".join([*lines[: first - 1], *new, *lines[node.end_lineno :]]))

    for node in tree.body:
        if isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            yield "edit constant", put(node, f"{name} = None")
            yield "add constant", put(node, f"{ast.unparse(node)}\nADDED = 1")
            yield "delete constant", put(node, "pass")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield "delete import", put(node, "pass")
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        yield "delete function", put(function, "pass")
        if function.args.defaults:
            edited = copy.deepcopy(function)
            edited.args.defaults[-1] = ast.Constant(7)
            yield "edit default", put(function, ast.unparse(edited))
        yield (
            "add function",
            put(function, f"{ast.unparse(function)}\ndef __bool__(*_): return False"),
        )
        for node in ast.walk(function):
            if isinstance(node, ast.Return) and node.value:
                yield "edit function", put(node, "return None")
            elif isinstance(node, ast.Assign):
                yield "edit function", put(node, f"{ast.unparse(node.targets[0])} = None")
            elif isinstance(node, ast.Raise):
                yield "edit function", put(node, "pass")


def data_edits(path: Path) -> Iterator[tuple[str, Edit]]:
    text = path.read_text()
    yield "edit data", Edit(path, 1, f"?{text}")
    yield "edit data", Edit(path, 1, text[: len(text) // 2])
    lines = text.splitlines(keepends=True)
    for number in range(0, len(lines), len(lines) // 50 + 1):
        line = re.sub(r"\w+(?=\W*$)", "edited", lines[number])
        yield (
            "edit a line of data",
            Edit(path, number + 1, "".join([*lines[:number], line, *lines[number + 1 :]])),
        )
    yield "add data", Edit(path.with_stem(f"{path.stem}_copy"), 1, text)
    yield "delete data", Edit(path, 1, None)


def seeded_edits(root: Path, project: Project, seed: str, count: int) -> list[tuple[str, Edit]]:
    by_kind = defaultdict(list)
    for pattern, edits in ((project.code, code_edits), (project.data, data_edits)):
        for path in sorted(root.glob(pattern)) if pattern else ():
            for kind, edit in edits(path):
                if edit.text != path.read_text() or edit.path != path:
                    by_kind[kind].append(edit)
    chance = random.Random(seed)
    chosen = []
    for _ in range(count):
        left = [kind for kind in WEIGHTS if by_kind[kind]]
        [kind] = chance.choices(left, [WEIGHTS[each] for each in left])
        chosen.append((kind, by_kind[kind].pop(chance.randrange(len(by_kind[kind])))))
    return chosen


def prepare(name: str, folder: Path) -> Checkout:
    project = PROJECTS[name]
    checkout = check_out(name, project.version, folder / name)
    requirements = folder / f"{name}.txt"
    requirements.write_text("\n".join(["pytest", *project.requirements]))
    (checkout.root / "twinrun.toml").write_text(
        f'manager = "pip"\npython = "{project.python}"\n'
        f'requirements = ["{requirements}"]\ngroups = []\nextras = []\n'
        f"[checks.pytest]\ntimeout = 60\nargs = {json.dumps(['-o', 'addopts=', *project.args])}\n"
    )
    checkout.commit()
    # An edit to a generated file that Git ignores could not be undone.
    checkout.run("git", "clean", "-xfdq")
    return checkout


def review(checkout: Checkout, *args: str) -> tuple[tuple[str, set[str]], dict]:
    argv = (TWINRUN, "review", "--json", "--check", "pytest", "--select-tests", *args)
    report = json.loads(checkout.run(*argv, check=False).stdout)
    new = (f for f in report["findings"] if f["change"] == "introduced" and f["severity"] != "P2")
    failing = {each["symbol"] or "" for each in new}
    return (report["verdict"], failing), report["checks"][0].get("tests") or {}


class Trial(NamedTuple):
    # Of the tests, how many selection chose.
    share: float
    # Whether the whole suite fails. None where selection chose all of it.
    fails: bool | None = None
    same_verdict: bool = True
    same_tests: bool = True


def plain_pytest(checkout: Checkout, project: Project) -> tuple[bool, set[str]]:
    """Return whether the whole suite fails, and the tests that do. twinrun only installs it."""
    pytest = ("python", "-m", "pytest", "-o", "addopts=", "-rfE", "--tb=no", *project.args)
    done = checkout.run(TWINRUN, "runtime", "exec", "--", "env", "COLUMNS=1", *pytest, check=False)
    return done.returncode != 0, set(
        re.findall(r"(?m)^(?:FAILED|ERROR) (.+?)(?: - .*)?$", done.stdout)
    )


def by_reviews(checkout: Checkout, project: Project) -> Callable[[], Trial]:
    if review(checkout, "--scope", "full")[0][0] != "pass":
        raise SystemExit(f"the tests of {checkout.root.name} do not pass unedited")
    state = Path(checkout.env["TWINRUN_HOME"])
    learned = {path: path.read_bytes() for path in state.glob("cache/repositories/*/tests/*/*")}

    def trial() -> Trial:
        for path, data in learned.items():
            path.write_bytes(data)
        chosen, counts = review(checkout)
        if counts.get("selected", 0) >= counts.get("total", 0):
            return Trial(1)
        fails, failing = plain_pytest(checkout, project)
        share = counts["selected"] / counts["total"]
        return Trial(share, fails, (chosen[0] != "pass") == fails, chosen[1] == failing)

    return trial


def trials(name: str, folder: Path, options: argparse.Namespace) -> Iterator[Trial]:
    checkout = prepare(name, folder)
    edits = seeded_edits(checkout.root, PROJECTS[name], f"{name} {options.seed}", options.edits)
    trial = by_reviews(checkout, PROJECTS[name])
    for kind, edit in edits:
        edit.path.unlink() if edit.text is None else edit.path.write_text(edit.text)
        result = trial()
        print(name, kind, f"{edit.path.name}:{edit.line}", result, file=sys.stderr, flush=True)
        yield result
        checkout.restore()
        checkout.run("git", "clean", "-fdq")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--edits", type=int, default=40, help="for each project")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    all_agree = True
    print("| project | edits | partial | failing | median share | other verdict | other tests |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.projects:
            results = list(trials(name, Path(scratch), options))
            all_agree &= all(each.same_verdict and each.same_tests for each in results)
            cells = (
                f"{name} {PROJECTS[name].version}",
                len(results),
                sum(each.share < 1 for each in results),
                sum(bool(each.fails) for each in results),
                f"{statistics.median(each.share for each in results):.0%}",
                sum(not each.same_verdict for each in results),
                sum(not each.same_tests for each in results),
            )
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(machine())
    return int(not all_agree)


if __name__ == "__main__":
    raise SystemExit(main())
