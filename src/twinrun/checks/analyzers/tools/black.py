"""Black. A file is one finding, so one that was already unformatted stays old."""

import re
from collections.abc import Iterator, Mapping

from twinrun.checks.analyzers import Analyzer, Launch, NothingChecked, Stopped
from twinrun.model.finding import Observation, Severity
from twinrun.system.process import Completed

_UNFORMATTED = re.compile(r"^would reformat (.+?)\r?$", re.MULTILINE)
_ERROR = re.compile(r"^error: (.+)", re.MULTILINE)
# As older and newer versions word it.
_UNPARSED = (
    re.compile(r"cannot format (?P<file>.+?): Cannot parse.*?: (?P<line>\d{1,9}):\d+"),
    re.compile(r"cannot parse.*?: (?P<file>.+?):(?P<line>\d{1,9}):\d+"),
)
_SUMMARY = re.compile(r"\d files? would ")
_SOME_FILE_FAILED = 123


class Black(Analyzer):
    program = ("black",)
    suffixes = (".py", ".pyi", ".ipynb")
    widening = "include"
    dropped = "--check --diff --color --no-color -q --quiet -v --verbose"
    finished = (0, 1, _SOME_FILE_FAILED)
    from_stdin = ("--stdin-filename", "{}", "-")

    def fixing(self, launch: Launch) -> list[str]:
        return [word for word in self.arguments(launch) if word != "--check"]

    def arguments(self, launch: Launch) -> list[str]:
        # With `--diff`, black would not use its cache.
        arguments = ["--check", "--no-color"]
        if launch.settings.get("quiet"):
            arguments.append("--verbose")
        if launch.section and not launch.has("--config"):
            arguments.append(f"--config={launch.settings_file}")
        return arguments

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        return {"BLACK_CACHE_DIR": str(launch.session.cache / "black")}

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if completed.ok and "Nothing to do" in completed.stderr:
            raise NothingChecked
        for file in _UNFORMATTED.findall(completed.stderr):
            yield launch.observe(file, "unformatted", "`black` would change it")
        for error in _ERROR.findall(completed.stderr):
            if not (match := next(filter(None, (each.match(error) for each in _UNPARSED)), None)):
                raise Stopped(launch.without_places(error))
            line = int(match["line"])
            yield launch.observe(
                match["file"], "syntax-error", "Cannot parse", line, severity=Severity.P0
            )
        if not _SUMMARY.search(completed.stderr[-500:]):
            raise Stopped


CHECK = Black()
