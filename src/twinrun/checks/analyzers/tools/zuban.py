"""Zuban, which prints its findings as mypy does."""

from collections.abc import Iterator

from twinrun.checks.analyzers import Analyzer, Launch, Needs, NothingChecked, Stopped
from twinrun.checks.analyzers.setup import Setup
from twinrun.checks.analyzers.tools.mypy import SUMMARY, read_errors
from twinrun.model.finding import Observation
from twinrun.project.discovery import Invocation
from twinrun.system.process import Completed


class Zuban(Analyzer):
    program = ("zuban", "check")
    # It reads mypy's settings too.
    suffixes = (".py", ".pyi", "mypy.ini", "setup.cfg")
    variables = ("MYPYPATH",)
    dropped = "--pretty --python-executable --no-error-summary --hide-error-codes"

    def needs(self, setup: Setup) -> Needs:
        return Needs.INTERPRETER

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        return [] if invocation.folder == setup.files.project else [setup.files.project]

    def arguments(self, launch: Launch) -> list[str]:
        form = ("--no-pretty", "--show-column-numbers", "--show-error-codes")
        return [
            *(each for each in form if not launch.has(each)),
            f"--python-executable={launch.python}",
        ]

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if "No Python files found" in completed.output:
            raise NothingChecked
        yield from read_errors(launch, completed.stdout)
        if not SUMMARY.search(completed.stdout[-500:]):
            raise Stopped


CHECK = Zuban()
