"""Time reviews of real commits against running the same checks by hand, and against testmon.

    python benchmarks/speed.py [PROJECT...] [--edits 6] [--seed 1] [--keep FOLDER]

Each contender has a checkout and an environment of its own, and they take each commit in turn.
Python 3.11, 3.12 and 3.13 must be on PATH. CPU time is that of the whole machine, so that the
sandbox's workers count, and nothing else should run.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from support.commits import Commit, undo_commits
from support.projects import TWINRUN, Checkout, check_out, new_checkout
from support.timing import Timing, machine, peak_megabytes, timed_on_machine
from twinrun.checks import PROJECT_CHECKS
from twinrun.source import python as syntax
from twinrun.system.process.overlap import side_by_side

BY_HAND, COLD_BY_HAND = "by hand", "install, and by hand"
IGNORED = (".venv", "__pycache__", "*.egg-info", ".*_cache", ".testmondata*")


@dataclass(frozen=True)
class Project:
    version: str
    python: str
    code: str
    requirements: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    # Such a suite is run by hand only once, since its time does not depend on the commit.
    is_long: bool = False


PROJECTS = {
    # The pager tests start `less`, and are flaky under load.
    "click": Project("8.3.1", "3.12", "src/click", pytest_args=("-k", "not pager")),
    "marshmallow": Project("3.26.1", "3.11", "src/marshmallow", ("simplejson", "tzdata")),
    "jinja2": Project("3.1.6", "3.13", "src/jinja2", ("trio",)),
    "django-tables2": Project(
        "2.7.5",
        "3.11",
        "django_tables2",
        ("pytest-django", "django<5.2", "django-filter", "lxml", "pytz", "tablib[xls,xlsx,yaml]"),
        ("--ds=tests.app.settings", "--ignore=tests/columns/test_jsoncolumn.py"),
    ),
    "networkx": Project("3.4.2", "3.12", "networkx", is_long=True),
}


class Bench:
    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.project, self.scratch = name, PROJECTS[name], scratch
        self.samples: dict[str, list[Timing]] = defaultdict(list)
        self.megabytes: dict[str, float] = {}
        self.config = scratch / "twinrun.toml"
        others = PROJECT_CHECKS.keys() - {"ruff", "mypy", "pytest"}
        self.config.write_text(
            'environment = ".venv"\n[checks]\n'
            f'ruff.enabled = true\nmypy.args = ["{self.project.code}"]\n'
            f"pytest.args = {json.dumps(self.project.pytest_args)}\n"
            + "".join(f"{each}.enabled = false\n" for each in sorted(others))
        )

    def commits(self, count: int, seed: int) -> list[Commit]:
        """Return some commits, the oldest first. Checkouts start from before them."""
        project = self.project
        source = check_out(self.name, project.version, self.scratch / "source")
        self._ignore(source)
        self.install(source, "pytest-testmon")

        def failing(files: Sequence[str]) -> set[str]:
            chosen = (files or ["--collect-only"]) if project.is_long else ()
            done = source.run(".venv/bin/pytest", "-q", *project.pytest_args, *chosen, check=False)
            found = set(re.findall(r"(?m)^(?:FAILED|ERROR) ([^:\s]+)", done.stdout))
            return found or ({"the run"} if done.returncode not in (0, 5) else set())

        undone = undo_commits(source, self.name, project.version, project.code, failing, seed)
        return list(islice(undone, count))[::-1]

    def checkout(self, role: str) -> Checkout:
        ignored = shutil.ignore_patterns(".git", *IGNORED)
        shutil.copytree(self.scratch / "source", self.scratch / role, ignore=ignored)
        checkout = new_checkout(self.scratch / role)
        self._ignore(checkout)
        checkout.commit()
        checkout.run("git", "tag", f"v{self.project.version}")
        return checkout

    def install(self, checkout: Checkout, *more: str) -> None:
        checkout.run("uv", "venv", "-q", "--python", self.project.python)
        tools = ("pytest<9", "ruff", "mypy", *self.project.requirements, *more)
        checkout.run("uv", "pip", "install", "-q", "--editable=.", *tools)

    def by_hand(self, checkout: Checkout, *options: str) -> str:
        # Status 1 is for findings, and a project may have old ones.
        checkout.run(".venv/bin/ruff", "check", "--no-fix", check=False)
        checkout.run(".venv/bin/mypy", self.project.code, check=False)
        pytest = (".venv/bin/pytest", "-q", *self.project.pytest_args, *options)
        return checkout.run(*pytest, check=False).stdout.splitlines()[-1]

    def with_testmon(self, checkout: Checkout) -> str:
        return self.by_hand(checkout, "--testmon-forceselect", "--testmon")

    def review(self, checkout: Checkout, *options: str) -> str:
        argv = (TWINRUN, "review", "--json", "-v", "--project-config", self.config, *options)
        done = checkout.run(*argv, check=False)
        (self.scratch / f"{sum(map(len, self.samples.values()))}.log").write_text(done.stderr)
        report = json.loads(done.stdout)
        [tests] = (each for each in report["checks"] if each["id"] == "pytest")
        slow = (f"{e['id']} {e['seconds']:.1f}" for e in report["checks"] if e["seconds"] > 0.3)
        why = tests["why_all_tests"] or ""
        return f"{report['verdict']}; {tests['tests']} {why}; {', '.join(slow)}"

    def sample(self, row: str, work: Callable[..., str], *arguments: object) -> None:
        said = []
        timing = timed_on_machine(lambda: said.append(work(*arguments)))
        number = sum(map(len, self.samples.values()))
        self.samples[row].append(timing)
        _say(f"  {number} {row}: {timing.wall:.2f} s, {timing.cpu:.2f} s of CPU; {said[0]}")

    def sample_cold(self, row: str, work: Callable[[Checkout], str], checkout: Checkout) -> None:
        """The download caches are warm, and all else starts from nothing."""

        def from_nothing() -> str:
            self.install(checkout)
            return work(checkout)

        self.megabytes[row] = peak_megabytes(lambda: self.sample(row, from_nothing))

    def ratios(self, row: str, kind: str = "wall") -> list[float]:
        reference = self.samples[COLD_BY_HAND if "cold" in row else BY_HAND]
        usual = statistics.median(getattr(each, kind) for each in reference)
        return [getattr(each, kind) / usual for each in self.samples[row]]

    def _ignore(self, checkout: Checkout) -> None:
        (checkout.root / ".git/info/exclude").write_text("\n".join(IGNORED))


def make(commit: Commit, *checkouts: Checkout) -> None:
    """Commit what was there, and leave a new change in the working tree."""
    _say(f"{commit.label}: {', '.join(commit.files)}")
    for checkout in checkouts:
        checkout.commit()
        for path, data in commit.files.items():
            (checkout.root / path).write_bytes(data)


def repeat_a_test(checkout: Checkout, commit: Commit) -> None:
    """Add a copy of one test under a new name, in the commit's own test file if it has one."""
    own = [checkout.root / path for path in commit.files if "test" in Path(path).name]
    others = checkout.run("git", "ls-files", "*/test_*.py").stdout.split()
    for file in (*own, *(checkout.root / path for path in others)):
        module = syntax.parse(file.read_bytes())
        if test := next((d for d in module.definitions if d.node.name.startswith("test")), None):
            lines = module.text.split("\n")
            copy = "\n".join(lines[test.start - 1 : test.end])
            copy = copy.replace(f"def {test.node.name}", f"def test_added_{len(lines)}", 1)
            lines.insert(test.end, "\n" * (1 if test.parent else 2) + copy)
            file.write_text("\n".join(lines))
            return


def measure(bench: Bench, count: int, seed: int) -> None:
    first, *commits = bench.commits(count + 1, seed)
    everyone = [bench.checkout(role) for role in ("hand", "testmon", "quick", "standard")]
    hand, testmon, quick, standard = everyone
    make(first, *everyone)
    bench.sample_cold(COLD_BY_HAND, bench.by_hand, hand)
    bench.sample_cold("cold `standard`", bench.review, standard)
    bench.install(quick)
    bench.install(testmon, "pytest-testmon")
    side_by_side(lambda: bench.review(quick, "--depth=quick"), lambda: bench.with_testmon(testmon))
    for commit in commits:
        make(commit, *everyone)
        if not (bench.project.is_long and bench.samples[BY_HAND]):
            bench.sample(BY_HAND, bench.by_hand, hand)
        bench.sample("ruff, mypy and testmon", bench.with_testmon, testmon)
        bench.sample("warm `quick`", bench.review, quick, "--depth=quick")
        bench.sample("the same once more", bench.review, quick, "--depth=quick")
        bench.sample("warm `standard`", bench.review, standard)
        repeat_a_test(standard, commit)
        bench.sample("`standard` after a test's edit", bench.review, standard, "--select-tests")


def print_tables(benches: list[Bench]) -> None:
    print("| project | Python | commits | by hand | memory beyond by hand, cold |")
    print("| --- " * 5 + "|")
    for bench in benches:
        seconds = statistics.median(each.wall for each in bench.samples[BY_HAND])
        by_hand, review = bench.megabytes.values()
        count, project = len(bench.samples["warm `quick`"]), bench.project
        cells = (project.python, count, f"{seconds:.1f} s", f"{review - by_hand:.0f} MB")
        print(f"| {bench.name} {project.version} | {' | '.join(map(str, cells))} |")
    print("\n| case | suite | median | slowest tenth | median in CPU time |")
    print("| --- " * 5 + "|")
    for row in (each for each in benches[0].samples if BY_HAND not in each):
        for suite in ("short", "long"):
            own = [each for each in benches if each.project.is_long == (suite == "long")]
            if wall := sorted(ratio for each in own for ratio in each.ratios(row)):
                cpu = [ratio for each in own for ratio in each.ratios(row, "cpu")]
                figures = statistics.median(wall), wall[len(wall) * 9 // 10], statistics.median(cpu)
                print(f"| {row} | {suite} | {' | '.join(f'{each:.2f}' for each in figures)} |")
    print(f"\n{machine()}")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--edits", type=int, default=6, help="commits of each project")
    parser.add_argument("--long-edits", type=int, default=3, help="commits where the suite is long")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the checkouts and the logs")
    options = parser.parse_args()
    # Warm caches include bytecode, for every contender.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    benches = []
    with (
        contextlib.nullcontext(options.keep)
        if options.keep
        else tempfile.TemporaryDirectory() as top
    ):
        for name in options.projects:
            Path(top, name).mkdir(parents=True)
            benches.append(Bench(name, Path(top, name)))
            is_long = PROJECTS[name].is_long
            measure(benches[-1], options.long_edits if is_long else options.edits, options.seed)
    print_tables(benches)


if __name__ == "__main__":
    main()
