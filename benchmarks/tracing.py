"""What tracing adds to a run of click's tests, against plain pytest in the same environment.

python benchmarks/tracing.py [--rounds 5] [PYTHON...]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from support.projects import check_out
from support.timing import machine, spread, timed
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.traces import TraceIndex, learn
from twinrun.checks.tests.suite import Suite
from twinrun.model.config import CheckConfig, Config
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source
from twinrun.source.python import parse
from twinrun.system.process import Command

ARGS = ("-k", "not pager")
# Some lines of a function that most tests call.
LINES = {"src/click/core.py": tuple(range(1200, 1220))}


def measure(side: Side, rounds: int) -> list[str]:
    """Ratios of CPU time to that of the plain run of the same round."""
    suite = Suite.of(side, "pytest")
    with side.session() as session:

        def plain() -> None:
            command = Command((str(session.python), "-m", "pytest", *ARGS))
            assert session.run(command, timeout=None).ok

        run = suite.run_in(session, RunPlan(trace=True))
        ratios = []
        for _ in range(rounds):
            unit = timed(plain).cpu
            plans = (RunPlan(trace=True), RunPlan(trace=True, lines=LINES))
            costs = [timed(lambda plan=plan: suite.run_in(session, plan)).cpu for plan in plans]
            parse.cache_clear()
            started = time.process_time()
            learn(run, side.source, {}, TraceIndex(), collected=None, outlined={})
            ratios.append([cost / unit for cost in (*costs, time.process_time() - started)])
    return [spread(column) for column in zip(*ratios, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=["3.12", "3.11"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Python | traced | with changed lines | first analysis |", "| --- " * 4 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        checkout = check_out("click", "8.3.1", Path(scratch, "click"))
        os.environ.update(checkout.env)
        source = Source.of_working_tree(Repository.find(checkout.root))
        for python in options.pythons:
            config = Config(python=python, checks={"pytest": CheckConfig(args=ARGS)})
            with Workspace(source, "head") as workspace:
                cells = measure(Side(workspace, ".", config), options.rounds)
            print(f"| {python} | {' | '.join(cells)} |", flush=True)
    print(machine())


if __name__ == "__main__":
    main()
