"""ty."""

import re
from collections.abc import Iterator, Mapping

from twinrun.checks.analyzers import Analyzer, Launch, Needs, NothingChecked, Stopped
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.project.files import table
from twinrun.system.process import Completed

_LOCATION = r"(?P<file>.+?)(?::cell (?P<cell>\d{1,9}))?(?::(?P<line>\d{1,9}):(?P<column>\d{1,9}))?"
_KIND = r"(?P<kind>error|warning|fatal)\[(?P<rule>[\w:-]+)\]"
# As newer and older versions word it.
_MESSAGES = (
    re.compile(rf"{_LOCATION}: {_KIND} (?P<text>.*)"),
    re.compile(rf"{_KIND} {_LOCATION}: (?P<text>.*)"),
)
_SUMMARY = re.compile(r"^(Found \d+ diagnostics?|All checks passed)", re.MULTILINE)


class Ty(Analyzer):
    program = ("ty", "check")
    suffixes = (".py", ".pyi", ".ipynb")
    dropped = (
        "--fix --add-ignore --update-baseline --python --venv --output-format --color -W --watch"
        " -q -qq --quiet -v --verbose"
    )

    def needs(self, setup: Setup) -> Needs:
        return Needs.INTERPRETER

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        return [] if invocation.folder == setup.files.project else [setup.files.project]

    def arguments(self, launch: Launch) -> list[str]:
        arguments = ["--output-format=concise", "--color=never", f"--python={launch.python}"]
        is_unconfigured = not launch.section and not launch.has("--config-file")
        if is_unconfigured and launch.has_stray_settings(("ty.toml",), "ty"):
            arguments.append(f"--config-file={launch.scratch_file('ty.toml')}")
        return arguments

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        return {"TY_CONFIG_FILE": None, "TY_OUTPUT_FORMAT": None}

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if "No python files found" in completed.stderr:
            raise NothingChecked
        lines = completed.stdout.splitlines()
        matches = [
            m for line in lines if (m := _MESSAGES[0].match(line) or _MESSAGES[1].match(line))
        ]
        # The default has changed between versions. With no error, the exit status tells.
        fails_on_warnings = (
            launch.has("--error-on-warning")
            or table(launch.settings, "terminal").get("error-on-warning")
            or all(match["kind"] == "warning" for match in matches)
        )
        for match in matches:
            is_blocking = match["kind"] != "warning" or fails_on_warnings
            severity = Severity.P1 if is_blocking else Severity.P2
            yield launch.observe(
                match["file"],
                match["rule"],
                match["text"],
                int(match["line"] or 0),
                int(match["column"] or 0),
                cell=int(match["cell"] or 0),
                severity=Severity.P0 if match["rule"] == "invalid-syntax" else severity,
            )
        if not _SUMMARY.search(completed.output):
            raise Stopped


CHECK = Ty()
