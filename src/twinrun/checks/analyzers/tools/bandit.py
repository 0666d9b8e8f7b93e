"""Bandit."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from twinrun.checks.analyzers import Analyzer, Launch, NothingChecked, Stopped, decode
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.project.discovery.targets import entries_with_python
from twinrun.runtime.side import Side
from twinrun.system.process import Completed


class _Issue(Struct, gc=False):
    filename: str
    test_id: str
    issue_text: str
    line_number: int
    col_offset: int = 0


class _Skipped(Struct):
    filename: str
    reason: str


class _Report(Struct):
    results: list[_Issue]
    errors: list[_Skipped]
    # By file, beside the totals.
    metrics: dict[str, Raw]


class Bandit(Analyzer):
    program = ("bandit",)
    suffixes = (".py", ".pyw", ".bandit")
    widening = "include"
    dropped = "-f --format -o --output --msg-template -v --verbose -q --quiet --silent -d --debug"

    def extras(self, side: Side, setup: Setup) -> str:
        return "[toml]" if any(path.endswith(".toml") for path in setup.paths) else ""

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        # Not the tests, where every `assert` would be a finding.
        return [] if setup.sets("targets") else setup.product_code()

    def expand(self, setup: Setup, folder: str) -> list[str]:
        # Bandit knows nothing of .gitignore, and would work through a virtual environment.
        return entries_with_python(setup.files, folder)

    def arguments(self, launch: Launch) -> list[str]:
        arguments = ["--format=json", "--quiet", "--recursive"]
        if (file := launch.settings_file) and not launch.has("-c", "--configfile", "--ini"):
            is_ini = file.endswith(".bandit") and "bandit" in launch.settings
            arguments.append(f"--ini={file}" if is_ini else f"--configfile={file}")
        return arguments

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        report = decode(completed, _Report)
        if not report.metrics.keys() - {"_totals"} and not report.errors:
            raise NothingChecked
        for each in report.results:
            column = each.col_offset + 1
            yield launch.observe(
                each.filename, each.test_id, each.issue_text, each.line_number, column
            )
        for error in report.errors:
            if not error.reason.startswith("syntax error"):
                raise Stopped(f"{launch.path(error.filename)}: {error.reason}")
            yield launch.observe(error.filename, "syntax-error", error.reason, severity=Severity.P0)


CHECK = Bandit()
