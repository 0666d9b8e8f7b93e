"""Ruff's formatter. A file is one finding, so one that was already unformatted stays old."""

import re
from collections.abc import Iterator

from twinrun.checks.analyzers import Launch, Stopped
from twinrun.checks.analyzers.tools.ruff import SUFFIXES, RuffTool
from twinrun.model.finding import Observation, Severity
from twinrun.system.process import Completed

_FILE_HEADER = re.compile(r"^--- (.+?)(?::cell \d+)?\n\+\+\+ .+\n(?=@@ )", re.MULTILINE)
_ERROR = re.compile(
    r"^error: Failed to (\w+) (.+?)(?::(\d{1,9}))?(?::(\d{1,9}))?(?::(\d{1,9}))?: (.+)",
    re.MULTILINE,
)
_LINES_SHOWN = 20


class RuffFormat(RuffTool):
    program = ("ruff", "format")
    suffixes = (*SUFFIXES, ".md")
    dropped = (
        "--check --diff --exit-non-zero-on-format --exit-non-zero-on-fix --output-format --color"
        " --cache-dir --force-exclude -q --quiet -s --silent -v --verbose"
    )
    finished = (0, 1, 2)

    def fixing(self, launch: Launch) -> list[str]:
        return super().arguments(launch)

    def arguments(self, launch: Launch) -> list[str]:
        # Unlike that of `--check`, this output is the same in every version.
        return [*super().arguments(launch), "--diff"]

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        self.require_a_file(completed)
        _, *parts = _FILE_HEADER.split(completed.stdout)
        for file, diff in dict(zip(parts[::2], parts[1::2], strict=True)).items():
            shown = "\n".join(diff.split("\n", _LINES_SHOWN)[:_LINES_SHOWN]).rstrip()
            yield launch.observe(file, "unformatted", "`ruff format` would change it", detail=shown)
        errors = _ERROR.findall(completed.stderr)
        for verb, file, *numbers, problem in errors:
            if verb == "read" and "valid UTF-8" in problem:
                yield launch.observe(file, "unreadable", problem)
            elif verb == "parse":
                place = [int(number) for number in numbers if number]
                *cell, line, column = place if len(place) >= 2 else (1, 1)
                yield launch.observe(
                    file,
                    "invalid-syntax",
                    problem,
                    line,
                    column,
                    cell=next(iter(cell), None),
                    severity=Severity.P0,
                )
            else:
                raise Stopped(f"{launch.path(file)}: {problem}")
        if not errors and not re.search(r"files? (would be|already|left)", completed.stderr):
            raise Stopped


CHECK = RuffFormat()
