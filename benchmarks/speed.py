"""Time reviews against running the same checks by hand, and against other tools, in one run.

Each contender has a checkout and an environment of its own, with warm caches. An edit puts a
harmless statement into one function, chosen by a seeded rule; the contenders take it in turn.
The projects run on Python 3.12, which must be on PATH.

    python benchmarks/speed.py [--project click] [--edits 20] [--standard 20]
"""

import argparse
import ast
import json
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
    ),
}


class Bench:
    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.project, self.scratch = name, PROJECTS[name], scratch
        self.samples: dict[str, list[Timing]] = defaultdict(list)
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
            raise SystemExit(done.stdout)

    def review(self, checkout: Checkout, *args: str, depth: str = "quick") -> None:
        checkout.run(TWINRUN, "review", "--depth", depth, "--project-config", self.config, *args)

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

    def sample(self, row: str, work: Callable[[], object]) -> None:
        self.samples[row].append(timing := timed(work))
        print(f"  {row}: {timing.wall:.2f} s", file=sys.stderr, flush=True)


def choose_edits(root: Path, package: str, count: int) -> list[tuple[str, int, int]]:
    """Where to insert: the file, line and indent of the last statement of a function."""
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


def apply(
    checkout: Checkout, edit: tuple[str, int, int], statement: str = "_unused = None"
) -> Checkout:
    """Each edit is made on top of the last one, committed, as in a day's work."""
    checkout.commit()
    path, line, indent = edit
    original = checkout.run("git", "show", f"{checkout.run('git', 'tag').stdout.strip()}:{path}")
    lines = (checkout.root / path).read_text().splitlines(keepends=True)
    kept = [n for n, text in enumerate(lines) if not text.endswith("  # Edited.\n")]
    assert len(kept) == len(original.stdout.splitlines())
    lines.insert(kept[line - 1], " " * indent + f"{statement}  # Edited.\n")
    (checkout.root / path).write_text("".join(lines))
    checkout.run("git", "add", path)
    return checkout


def measure_cold(bench: Bench, edit: tuple[str, int, int]) -> tuple[Checkout, Checkout]:
    """The managers' download caches are warm; everything else starts from nothing."""
    bench.checkout("downloads")
    hand = apply(bench.checkout("hand", installed=False), edit)
    mine = apply(bench.checkout("twinrun", installed=False), edit)
    bench.sample("cold: install, and by hand", lambda: (bench.install(hand), bench.by_hand(hand)))

    def cold_review() -> None:
        if "environment" in bench.project.config:
            bench.install(mine)
        bench.review(mine)

    bench.sample("cold: quick review", cold_review)
    return hand, mine


def measure_warm(bench: Bench, count: int, standard: int) -> float:
    """Returns the peak memory of twinrun's own process, in MB."""
    project = bench.project
    first, *edits = choose_edits(
        bench.checkout("edits", installed=False).root, project.package, count + 1
    )
    hand, mine = measure_cold(bench, first)
    testmon = bench.checkout("testmon", "pytest-testmon")
    hooks = {name: bench.hooks(name) for name in ("pre-commit", "prek")}
    bench.by_hand(testmon, "--testmon-forceselect", "--testmon")
    for name, checkout in hooks.items():
        if project.by_hand_every == 1:
            checkout.run(f".venv/bin/{name}", "run")
    for number, edit in enumerate(edits):
        for checkout in (hand, mine, testmon, *hooks.values()):
            apply(checkout, edit)
        if number % project.by_hand_every == 0:
            bench.sample("by hand", lambda: bench.by_hand(hand))
        for name, checkout in hooks.items():
            if number % (project.by_hand_every**2) == 0:
                bench.sample(
                    name, lambda c=checkout, n=name: c.run(f".venv/bin/{n}", "run", check=False)
                )
        selecting = ("--testmon-forceselect", "--testmon")
        bench.sample("analyzers + testmon", lambda s=selecting: bench.by_hand(testmon, *s))
        bench.sample("quick review", lambda: bench.review(mine))
        bench.sample("a repeat", lambda: bench.review(mine))
        with (mine.root / project.readme).open("a") as readme:
            readme.write("More.\n")
        bench.sample("a change that no check reads", lambda: bench.review(mine))
        bench.sample("twinrun --version", lambda: mine.run(TWINRUN, "--version"))
        bench.sample("twinrun --help", lambda: mine.run(TWINRUN, "--help"))
        bench.sample(
            "import click, msgspec", lambda: mine.run(sys.executable, "-c", "import click, msgspec")
        )
    review = ("review", "--depth=quick", "--no-cache", "--project-config", bench.config)
    peak = int(mine.run(sys.executable, "-c", MEASURE_MEMORY, *review).stderr.split()[-1])
    if standard:
        deeper = bench.checkout("standard")
        bench.review(apply(deeper, first), depth="standard")
        for edit in edits[:standard]:
            # The behavior search would see that `pass` changes nothing, and not run.
            apply(deeper, edit, "_unused = None")
            bench.sample("standard review", lambda: bench.review(deeper, depth="standard"))
    return peak / 1024


def print_table(bench: Bench, peak: float) -> None:
    print(f"\n{bench.name} {bench.project.version}; {machine()}\n")
    print("| case | runs | seconds: median (quartiles) | × by hand | CPU × by hand |")
    print("| --- | --- | --- | --- | --- |")
    for row, timings in bench.samples.items():
        reference = bench.samples["cold: install, and by hand" if "cold" in row else "by hand"]
        wall, cpu = (
            statistics.median(t[kind] for t in timings)
            / statistics.median(t[kind] for t in reference)
            for kind in (0, 1)
        )
        seconds = spread([timing.wall for timing in timings])
        print(f"| {row} | {len(timings)} | {seconds} | {wall:.3f} | {cpu:.3f} |")
    print(f"\nPeak memory of twinrun's own process: {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--project", choices=PROJECTS, action="append")
    parser.add_argument("--edits", type=int, default=20)
    parser.add_argument("--standard", type=int, default=20, help="edits to review at that depth")
    options = parser.parse_args()
    for name in options.project or PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(name, Path(scratch))
            print_table(bench, measure_warm(bench, options.edits, options.standard))


if __name__ == "__main__":
    main()
