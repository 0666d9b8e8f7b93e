"""Map Django's source tree, beside a plain `ast.parse` of the same files.

.venv/bin/python benchmarks/map.py [--rounds N]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from support.projects import TWINRUN, Checkout, check_out
from support.timing import machine, spread

DJANGO = "5.2.7"
# Nearly every module of Django is within reach of this one.
CHANGED = "django/utils/functional.py"
BOOTSTRAP_TARGET, IMPACT_TARGET, MEGABYTES_TARGET = 3, 0.1, 500

# Only the parsing is timed: not the start of Python, nor the reading of the files.
PLAIN_PARSE = """
import ast, contextlib, pathlib, time
sources = [file.read_bytes() for file in pathlib.Path().rglob("*.py")]
wall, cpu = time.perf_counter(), time.process_time()
for source in sources:
    with contextlib.suppress(SyntaxError):
        ast.parse(source)
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float = 0


def twinrun_map(checkout: Checkout, *args: str) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(
        [TWINRUN, "map", *args], cwd=checkout.root, env=checkout.env, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"twinrun map {args[0]} failed")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)


def start_afresh(checkout: Checkout) -> None:
    checkout.restore()
    for folder in (checkout.env["TWINRUN_HOME"], checkout.root / "docs/codebase"):
        shutil.rmtree(folder, ignore_errors=True)


def one_round(checkout: Checkout) -> dict[str, Cost]:
    start_afresh(checkout)
    wall, cpu = checkout.run(sys.executable, "-c", PLAIN_PARSE).stdout.split()
    costs = {"ast.parse": Cost(float(wall), float(cpu))}
    costs["impact, cold"] = twinrun_map(checkout, "impact", CHANGED)
    start_afresh(checkout)
    costs["bootstrap, in a worktree"] = twinrun_map(checkout, "bootstrap")
    start_afresh(checkout)
    costs["bootstrap, in place"] = twinrun_map(checkout, "bootstrap", "--write-mode", "local")
    with (checkout.root / CHANGED).open("a") as file:
        file.write("\nimport django.utils.text\n")
    costs["impact, warm"] = twinrun_map(checkout, "impact", CHANGED)
    costs["update"] = twinrun_map(checkout, "update")
    return costs


def report(rounds: list[dict[str, Cost]]) -> bool:
    """Whether every target was met."""
    print("| command | seconds | × parse, wall | × parse, CPU | peak MB |\n" + "| --- " * 5 + "|")
    met = True
    for name in rounds[0]:
        wall = [each[name].wall / each["ast.parse"].wall for each in rounds]
        cpu = [each[name].cpu / each["ast.parse"].cpu for each in rounds]
        peak = max(each[name].megabytes for each in rounds)
        seconds = spread([each[name].wall for each in rounds])
        shown_peak = f"{peak:.0f}" if peak else ""
        print(f"| {name} | {seconds} | {spread(wall)} | {spread(cpu)} | {shown_peak} |")
        if name.startswith("bootstrap"):
            met &= statistics.median(wall) <= BOOTSTRAP_TARGET and peak < MEGABYTES_TARGET
        elif name == "impact, warm":
            met &= statistics.median(wall) <= IMPACT_TARGET
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    count = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        checkout = check_out("django", DJANGO, Path(scratch, "django"))
        files = sum(1 for _ in checkout.root.rglob("*.py"))
        met = report([one_round(checkout) for _ in range(count)])
    print(f"\nDjango {DJANGO}, {files:,} Python files; medians of {count}; {machine()}")
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
