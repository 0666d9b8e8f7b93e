"""Ruff's linter."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from twinrun.checks.analyzers import Analyzer, Call, NothingChecked, Stopped, decode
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

    def arguments(self, call: Call) -> list[str]:
        arguments = ["--force-exclude"] if call.filters_targets else []
        if call.defaults and not call.has("--config", "--isolated"):
            return [*arguments, "--config", _over_defaults(call, call.defaults)]
        is_unconfigured = not call.section and not call.has("--config", "--isolated")
        if is_unconfigured and call.has_stray_settings(("ruff.toml", ".ruff.toml"), "ruff"):
            arguments.append("--isolated")
        return arguments

    def environment(self, call: Call) -> Mapping[str, str | None]:
        cache = {"RUFF_CACHE_DIR": str(call.session.cache / "ruff")}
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

    def arguments(self, call: Call) -> list[str]:
        output = "--output-format" if call.version >= (0, 0, 291) else "--format"
        # `fix-only` in the settings rewrites files despite `--no-fix`.
        return [*super().arguments(call), "--no-fix", "--no-fix-only", f"{output}=json"]

    def read(self, call: Call, completed: Completed) -> Iterator[Observation]:
        self.require_a_file(completed)
        for each in decode(completed, list[Diagnostic]):
            start, end = each.location, each.end_location
            rule = each.code or each.name
            severity = Severity.P1 if each.severity in ("error", "fatal") else Severity.P2
            yield call.observe(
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
                raise Stopped(f"{call.path(file)}: {problem}")
            yield call.observe(file, "E902", f"Not checked: {problem}", severity=Severity.P2)


def _over_defaults(call: Call, defaults: str) -> str:
    parent = call.scratch_file("defaults.toml", defaults.encode())
    if call.section is None:
        return parent
    name = call.section.path.rpartition("/")[2]
    text = extending(call.files.text(call.section.path), name == "pyproject.toml", parent)
    return call.scratch_file(name, text.encode())


CHECK = Ruff()
