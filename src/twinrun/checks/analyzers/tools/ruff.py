"""Ruff's linter."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct
from packaging.version import Version

from twinrun.checks.analyzers import Analyzer, Launch, NothingChecked, Stopped, decode
from twinrun.checks.analyzers.hatch import extending
from twinrun.model.finding import Observation, Severity
from twinrun.system.process import Completed

SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb", "pyproject.toml", "ruff.toml")

_SYNTAX_RULES = (None, "invalid-syntax", "E999")
_UNREAD = re.compile(r"^warning: Failed to lint (.+?): (.+)", re.MULTILINE)


class _Position(Struct, gc=False):
    row: int
    column: int


class Diagnostic(Struct, gc=False):
    filename: str
    message: str
    code: str | None = None
    name: str | None = None
    severity: str = "error"
    location: _Position | None = None
    end_location: _Position | None = None
    cell: int | None = None


class RuffTool(Analyzer):
    """What the linter and the formatter share."""

    widening = "(extend-)?include|extension"
    from_stdin = ("--stdin-filename", "{}", "-")

    def arguments(self, launch: Launch) -> list[str]:
        arguments = ["--force-exclude"] if launch.filters_targets else []
        if launch.defaults and not launch.has("--config", "--isolated"):
            return [*arguments, "--config", _over_defaults(launch, launch.defaults)]
        is_unconfigured = not launch.section and not launch.has("--config", "--isolated")
        if is_unconfigured and launch.has_stray_settings(("ruff.toml", ".ruff.toml"), "ruff"):
            arguments.append("--isolated")
        return arguments

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        cache = {"RUFF_CACHE_DIR": str(launch.session.cache / "ruff")}
        return {**cache, "RUFF_OUTPUT_FILE": None, "RUFF_OUTPUT_FORMAT": None}

    def require_a_file(self, completed: Completed) -> None:
        if completed.ok and "No Python files found" in completed.stderr:
            raise NothingChecked


class Ruff(RuffTool):
    program = ("ruff", "check")
    suffixes = SUFFIXES
    dropped = (
        "--fix --fix-only --no-fix --no-fix-only --unsafe-fixes --show-fixes --diff --statistics"
        " --exit-non-zero-on-fix --output-format --format -o --output-file --cache-dir -w --watch"
        " --add-noqa --add-ignore --show-source --show-files --show-settings --force-exclude"
        " -q --quiet -s --silent -v --verbose --color"
    )
    silencing = ("# ruff: noqa: {}", True)

    def fixing(self, launch: Launch) -> list[str]:
        return [*super().arguments(launch), "--fix", "--exit-zero"]

    def arguments(self, launch: Launch) -> list[str]:
        output = "--output-format" if launch.version >= Version("0.0.291") else "--format"
        # `fix-only` in the settings rewrites files despite `--no-fix`.
        return [*super().arguments(launch), "--no-fix", "--no-fix-only", f"{output}=json"]

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        self.require_a_file(completed)
        for each in decode(completed, list[Diagnostic]):
            start, end = each.location, each.end_location
            rule = each.code or each.name
            severity = Severity.P1 if each.severity in ("error", "fatal") else Severity.P2
            yield launch.observe(
                each.filename,
                rule or "invalid-syntax",
                each.message,
                start.row if start else None,
                start.column if start else None,
                end_line=end.row if end else None,
                cell=each.cell,
                severity=Severity.P0 if rule in _SYNTAX_RULES else severity,
            )
        for file, problem in _UNREAD.findall(completed.stderr):
            # Python reads other encodings, so such a file is no fault, but it went unchecked.
            if "valid UTF-8" not in problem:
                raise Stopped(f"{launch.path(file)}: {problem}")
            yield launch.observe(file, "E902", f"Not checked: {problem}", severity=Severity.P2)


def _over_defaults(launch: Launch, defaults: str) -> str:
    parent = launch.scratch_file("defaults.toml", defaults.encode())
    if launch.section is None:
        return parent
    name = launch.section.path.rpartition("/")[2]
    text = extending(
        launch.files.root.lenient_text(launch.section.path), name == "pyproject.toml", parent
    )
    return launch.scratch_file(name, text.encode())


CHECK = Ruff()
