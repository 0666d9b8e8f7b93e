"""Pyrefly."""

from collections.abc import Iterator

from msgspec import Struct

from twinrun.checks.analyzers import Analyzer, Launch, Needs, NothingChecked
from twinrun.checks.analyzers.launch import decode
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.system.process import Completed


class _Error(Struct):
    path: str
    line: int
    column: int
    name: str
    description: str
    stop_line: int | None = None
    severity: str = "error"


class _Answer(Struct):
    errors: list[_Error]


class Pyrefly(Analyzer):
    program = ("pyrefly", "check")
    # With no settings of its own, it takes over those of mypy or pyright.
    suffixes = (".py", ".pyi", ".ipynb", "mypy.ini", "pyrightconfig.json")
    dropped = (
        "--suppress-errors --remove-unused-ignores --update-baseline --prune-baseline --watch"
        " -o --output --output-format --python-interpreter-path --relative-to --color -v --verbose"
        " --summarize-errors --count-errors"
    )

    def needs(self, setup: Setup) -> Needs:
        return Needs.INTERPRETER

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        return [] if invocation.folder == setup.files.project else [setup.files.project]

    def arguments(self, launch: Launch) -> list[str]:
        return ["--output-format=json", f"--python-interpreter-path={launch.python}"]

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if "No Python files matched" in completed.stderr:
            raise NothingChecked
        for error in decode(completed, _Answer).errors:
            severity = Severity.P1 if error.severity == "error" else Severity.P2
            yield launch.observe(
                error.path,
                error.name,
                # The rest lists the folders that were searched, which differ between the sides.
                error.description.partition("\n  Looked in these locations")[0],
                error.line,
                error.column,
                end_line=error.stop_line,
                severity=Severity.P0 if error.name == "parse-error" else severity,
            )


CHECK = Pyrefly()
