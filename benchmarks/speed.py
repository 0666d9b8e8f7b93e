"""Time reviews against running the same checks by hand, and against other tools, in one run.

Each contender has a checkout and an environment of its own, with warm caches. An edit puts a
harmless statement into one function, chosen by a seeded rule; the contenders take it in turn.
The projects run on Python 3.12, which must be on PATH.

    python benchmarks/speed.py [--project click] [--edits 20]
"""

import argparse
import ast
import json
import os
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.projects import TWINRUN, Checkout, check_out
from support.timing import Timing, machine, spread, timed

BY_HAND, COLD_BY_HAND = "by hand", "cold: install, and by hand"
QUICK = "--depth=quick"
TESTMON = ("--testmon-forceselect", "--testmon")
# The behavior search would see that `pass` changes nothing, and not run.
STATEMENT = "_unused = None  # Edited.\n"
# The file, line and indent of the last statement of a function.
Edit = tuple[str, int, int]
# Prints the peak memory of twinrun's own process, in KiB, apart from that of its children.
MEASURE_MEMORY = """
import atexit, resource, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
from twinrun.cli import main
main()
"""


@dataclass(frozen=True)
class Project:
    version: str
    package: str
    readme: str
    install: tuple[str, ...]
    analyzers: tuple[str, ...]
    tests: tuple[str, ...]
    config: str
    # A long suite is run by hand after only every so many edits: its time does not depend on them.
    by_hand_every: int = 1
    cold_rounds: int = 5


PROJECTS = {
    "click": Project(
        version="8.3.1",
        package="src/click",
        readme="README.md",
        install=("uv sync -q --locked --python 3.12",),
        analyzers=("ruff check --no-fix", "mypy"),
        # The pager tests start `less`, and are flaky under load.
        tests=("-k", "not pager"),
        config='python = "3.12"\nchecks.pyright.enabled = false\n',
    ),
    "networkx": Project(
        version="3.4.2",
        package="networkx",
        readme="README.rst",
        install=("uv venv -q --python 3.12", "uv pip install -q -e . pytest ruff mypy"),
        analyzers=("ruff check --no-fix", "mypy -p networkx"),
        tests=("networkx",),
        config='environment = ".venv"\nchecks.mypy.args = ["-p", "networkx"]\n',
        by_hand_every=10,
        cold_rounds=1,
    ),
}


class Bench:
    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.project, self.scratch = name, PROJECTS[name], scratch
        self.samples: dict[str, list[Timing]] = defaultdict(list)
        self.peak_kib = 0
        self.config = scratch / "twinrun.toml"
        args = json.dumps(self.project.tests)
        self.config.write_text(f"{self.project.config}checks.pytest.args = {args}\n")

    def checkout(self, role: str, *extra: str, installed: bool = True) -> Checkout:
        checkout = check_out(self.name, self.project.version, self.scratch / role)
        ignored = ".venv\n__pycache__\n*.egg-info\n.*_cache\n.testmondata*\n"
        (checkout.root / ".git/info/exclude").write_text(ignored)
        if installed:
            self.install(checkout)
        if extra:
            checkout.run("uv", "pip", "install", "-q", *extra)
        return checkout

    def install(self, checkout: Checkout) -> None:
        for line in self.project.install:
            checkout.run(*line.split())

    def by_hand(self, checkout: Checkout, *pytest: str) -> None:
        for line in self.project.analyzers:
            # Status 1 is for findings, and a project may have old ones.
            checkout.run(*f".venv/bin/{line}".split(), check=False)
        # testmon exits 5 when it selects nothing.
        done = checkout.run(".venv/bin/pytest", "-q", *self.project.tests, *pytest, check=False)
        if done.returncode not in (0, 5):
            raise SystemExit(done.stdout[-3000:])

    def install_and_check(self, checkout: Checkout) -> None:
        self.install(checkout)
        self.by_hand(checkout)

    def review(self, checkout: Checkout, depth: str) -> None:
        checkout.run(TWINRUN, "review", depth, "--project-config", self.config)

    def cold_review(self, checkout: Checkout) -> None:
        if "environment" in self.project.config:
            self.install(checkout)
        review = ("review", QUICK, "--project-config", self.config)
        done = checkout.run(sys.executable, "-c", MEASURE_MEMORY, *review)
        self.peak_kib = max(self.peak_kib, int(done.stderr.split()[-1]))

    def run_hooks(self, checkout: Checkout, program: str) -> None:
        checkout.run(f".venv/bin/{program}", "run", check=False)

    def hooks(self, role: str) -> Checkout:
        checkout = self.checkout(role, role)
        entries = [*self.project.analyzers, " ".join(["pytest -q", *map(repr, self.project.tests)])]
        always = {"language": "system", "pass_filenames": False, "always_run": True}
        hooks = [
            {"id": f"h{n}", "name": f"h{n}", "entry": f".venv/bin/{entry}", **always}
            for n, entry in enumerate(entries)
        ]
        config = {"repos": [{"repo": "local", "hooks": hooks}]}
        (checkout.root / ".pre-commit-config.yaml").write_text(json.dumps(config))
        checkout.commit()
        return checkout

    def sample(self, row: str, work: Callable[..., object], *arguments: object) -> None:
        self.samples[row].append(timing := timed(lambda: work(*arguments)))
        print(
            f"  {row}: {timing.wall:.3f} s, {timing.cpu:.3f} s of CPU", file=sys.stderr, flush=True
        )


def choose_edits(root: Path, package: str, count: int) -> list[Edit]:
    places = []
    for file in sorted((root / package).rglob("*.py")):
        if "tests" in file.relative_to(root).parts:
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef):
                last = node.body[-1]
                is_stub = isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant)
                own_line = last.lineno > node.lineno and not hasattr(last, "decorator_list")
                if own_line and not is_stub:
                    places.append((str(file.relative_to(root)), last.lineno, last.col_offset))
    return random.Random(0).sample(places, count)


def apply(checkout: Checkout, edit: Edit) -> Checkout:
    """Each edit is made on top of the last one, committed, as in a day's work."""
    checkout.commit()
    path, line, indent = edit
    original = checkout.run("git", "show", f"{checkout.run('git', 'tag').stdout.strip()}:{path}")
    lines = (checkout.root / path).read_text().splitlines(keepends=True)
    kept = [n for n, text in enumerate(lines) if not text.endswith(STATEMENT)]
    assert len(kept) == len(original.stdout.splitlines())
    lines.insert(kept[line - 1], " " * indent + STATEMENT)
    (checkout.root / path).write_text("".join(lines))
    checkout.run("git", "add", path)
    return checkout


def measure_cold(bench: Bench, edit: Edit) -> tuple[Checkout, Checkout]:
    """The managers' download caches are warm; everything else starts from nothing."""
    bench.checkout("downloads")
    for number in range(bench.project.cold_rounds):
        hand = apply(bench.checkout(f"hand-{number}", installed=False), edit)
        mine = apply(bench.checkout(f"twinrun-{number}", installed=False), edit)
        bench.sample(COLD_BY_HAND, bench.install_and_check, hand)
        bench.sample("cold: quick review", bench.cold_review, mine)
    return hand, mine


def measure(bench: Bench, count: int) -> None:
    project = bench.project
    source = bench.checkout("edits", installed=False).root
    first, *edits = choose_edits(source, project.package, count + 1)
    hand, mine = measure_cold(bench, first)
    testmon = bench.checkout("testmon", "pytest-testmon")
    hooks = {name: bench.hooks(name) for name in ("pre-commit", "prek")}
    bench.by_hand(testmon, *TESTMON)
    for name, checkout in hooks.items():
        if project.by_hand_every == 1:
            bench.run_hooks(checkout, name)
        else:
            # This warms the same caches, and spares a run of the long suite.
            bench.by_hand(checkout, "--collect-only")
    bench.review(mine, "--depth=standard")
    for number, edit in enumerate(edits):
        for checkout in (hand, mine, testmon, *hooks.values()):
            apply(checkout, edit)
        if number % project.by_hand_every == 0:
            bench.sample(BY_HAND, bench.by_hand, hand)
        if number % project.by_hand_every**2 == 0:
            for name, checkout in hooks.items():
                bench.sample(name, bench.run_hooks, checkout, name)
        bench.sample("analyzers + testmon", bench.by_hand, testmon, *TESTMON)
        bench.sample("quick review", bench.review, mine, QUICK)
        bench.sample("a repeat", bench.review, mine, QUICK)
        with (mine.root / project.readme).open("a") as readme:
            readme.write("More.\n")
        bench.sample("a change that no check reads", bench.review, mine, QUICK)
        # Edited once more, so that nothing of the quick review serves this one.
        bench.sample("standard review", bench.review, apply(mine, edit), "--depth=standard")
        bench.sample("twinrun --version", mine.run, TWINRUN, "--version")
        bench.sample("twinrun --help", mine.run, TWINRUN, "--help")
        bench.sample(
            "import click, msgspec", mine.run, sys.executable, "-c", "import click, msgspec"
        )


def print_table(bench: Bench) -> None:
    print(f"\n{bench.name} {bench.project.version}; {machine()}\n")
    print("| case | runs | seconds: median (quartiles) | × by hand | CPU × by hand |")
    print("| --- | --- | --- | --- | --- |")
    for row, timings in bench.samples.items():
        reference = bench.samples[COLD_BY_HAND if "cold" in row else BY_HAND]
        wall, cpu = (
            statistics.median(t[kind] for t in timings)
            / statistics.median(t[kind] for t in reference)
            for kind in (0, 1)
        )
        seconds = spread([timing.wall for timing in timings])
        print(f"| {row} | {len(timings)} | {seconds} | {wall:.3f} | {cpu:.3f} |")
    print(f"\nPeak memory of twinrun's own process, cold: {bench.peak_kib / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--project", choices=PROJECTS, action="append")
    parser.add_argument("--edits", type=int, default=20)
    options = parser.parse_args()
    # Warm caches include bytecode, for every contender.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in options.project or PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(name, Path(scratch))
            measure(bench, options.edits)
            print_table(bench)


if __name__ == "__main__":
    main()
