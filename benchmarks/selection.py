"""Is test selection safe? Review seeded edits of real projects with it, and with --all-tests.

usage: python benchmarks/selection.py [--edits N] [--seed N] [PROJECT...]

Every edit starts from the knowledge of one full run. The two reviews must agree on the verdict
and on the set of newly failing tests. Where selection itself ran every test, there is nothing to
compare. The exit status is 1 if any pair disagrees.
"""

import argparse
import ast
import json
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.timing import machine


class Project(NamedTuple):
    version: str
    # From 3.12 on, tracing uses sys.monitoring, and before it the profile hook.
    python: str
    code: str
    data: str | None = None
    args: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()


PROJECTS = {
    "schedule": Project("1.2.2", "3.12", "schedule/*.py", requirements=("pytz",)),
    "isodate": Project("0.7.2", "3.11", "src/isodate/[a-z]*.py"),
    "tomli": Project("2.2.1", "3.12", "src/tomli/*.py", "tests/data/**/*.toml"),
    "itsdangerous": Project("2.2.0", "3.12", "src/itsdangerous/*.py", requirements=("freezegun",)),
}
# Most edits are to function bodies, where selection leaves out the most.
WEIGHTS = {
    "edit function": 14,
    "add function": 1,
    "delete function": 1,
    "edit constant": 1,
    "add constant": 1,
    "delete constant": 1,
    "edit data": 3,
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
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        yield "delete function", put(function, "pass")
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
    yield "add data", Edit(path.with_stem(f"{path.stem}_copy"), 1, text)
    yield "delete data", Edit(path, 1, None)


def seeded_edits(root: Path, project: Project, seed: str, count: int) -> list[tuple[str, Edit]]:
    by_kind = defaultdict(list)
    for pattern, edits in ((project.code, code_edits), (project.data, data_edits)):
        for path in sorted(root.glob(pattern)) if pattern else ():
            for kind, edit in edits(path):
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
        f"[checks.pytest]\ntimeout = 120\nargs = {json.dumps(['-o', 'addopts=', *project.args])}\n"
    )
    checkout.commit()
    return checkout


def review(checkout: Checkout, *args: str) -> tuple[tuple[str, set[str]], dict]:
    argv = (TWINRUN, "review", "--json", "--check", "pytest", *args)
    report = json.loads(checkout.run(*argv, check=False).stdout)
    failing = {f.get("symbol") or "" for f in report["findings"] if f["change"] == "introduced"}
    return (report["verdict"], failing), report["checks"][0].get("tests") or {}


def trials(name: str, folder: Path, seed: int, count: int) -> Iterator[dict]:
    checkout = prepare(name, folder)
    (verdict, _), _ = review(checkout, "--scope", "full")
    if verdict != "pass":
        raise SystemExit(f"the tests of {name} do not pass unedited")
    state = Path(checkout.env["TWINRUN_HOME"])
    learned = {path: path.read_bytes() for path in state.glob("cache/repositories/*/tests/*")}
    for kind, edit in seeded_edits(checkout.root, PROJECTS[name], f"{name} {seed}", count):
        edit.path.unlink() if edit.text is None else edit.path.write_text(edit.text)
        selected, counts = review(checkout)
        is_partial = counts.get("selected", 0) < counts.get("total", 0)
        whole = review(checkout, "--all-tests", "--no-cache")[0] if is_partial else selected
        yield {
            "edit": f"{kind} {edit.path.relative_to(checkout.root)}:{edit.line}",
            "verdict": whole[0],
            "share": counts["selected"] / counts["total"] if is_partial else 1,
            "same verdict": selected[0] == whole[0],
            "same tests": selected[1] == whole[1],
        }
        checkout.restore()
        checkout.run("git", "clean", "-fdq")
        for path, data in learned.items():
            path.write_bytes(data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--edits", type=int, default=50, help="for each project")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rows, all_agree = [], True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.projects:
            results = []
            for result in trials(name, Path(scratch), options.seed, options.edits):
                print(name, json.dumps(result), file=sys.stderr, flush=True)
                results.append(result)
            shares = [each["share"] for each in results]
            verdicts, tests = (
                sum(not r[key] for r in results) for key in ("same verdict", "same tests")
            )
            all_agree &= not verdicts and not tests
            cells = (
                f"{name} {PROJECTS[name].version}",
                len(results),
                sum(each["verdict"] != "pass" for each in results),
                sum(share < 1 for share in shares),
                f"{statistics.median(shares):.0%}",
                verdicts,
                tests,
            )
            rows.append(f"| {' | '.join(map(str, cells))} |")
    print(
        "| project | edits | not passing | partial | median share | other verdict | other tests |"
    )
    print("| --- " * 7 + "|", *rows, machine(), sep="\n")
    return int(not all_agree)


if __name__ == "__main__":
    raise SystemExit(main())
