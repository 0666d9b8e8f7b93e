"""Pylint, which imports what it checks and so runs among the project's packages."""

import re
from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace

from twinrun.checks.analyzers import Analyzer, Launch, Needs, NothingChecked, Stopped, decode
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.system.process import Completed

# Fatal messages, and a plugin that cannot be loaded.
_STOPPING = re.compile(r"F\d+|E0013")
# Pylint pins these on whichever module it read last.
_ACROSS_FILES = ("R0801", "R0401")
_NO_FILE = re.compile(r"^(No files to lint|Linting 0 modules)", re.MULTILINE)
_USAGE_ERROR = 32


class _Message(msgspec.Struct, gc=False):
    type: str
    path: str
    symbol: str
    message: str
    id: str = msgspec.field(name="message-id")
    line: int | None = None
    column: int | None = None
    end_line: int | None = msgspec.field(name="endLine", default=None)


class Pylint(Analyzer):
    usual_seconds = 10
    program = ("pylint",)
    variables = ("DJANGO_SETTINGS_MODULE",)
    dropped = "-f --output-format --output --msg-template -r -rn -ry --reports --persistent -v"
    # Each kind of message has a bit.
    finished = range(_USAGE_ERROR)
    from_stdin = ("--from-stdin", "{}")
    silencing = ("# pylint: disable={}", True)

    def needs(self, setup: Setup) -> Needs:
        return Needs.IMPORTS

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        return setup.product_code()

    def arguments(self, launch: Launch) -> list[str]:
        # Only when verbose does it say how many modules it found.
        arguments = ["--output-format=json", "--persistent=n", "--reports=n", "--verbose"]
        if not launch.has("--rcfile"):
            arguments.append(f"--rcfile={launch.settings_file or launch.scratch_file('pylintrc')}")
        return arguments

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        return {"PYLINTHOME": str(launch.session.cache / "pylint"), "PYLINTRC": None}

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if _NO_FILE.search(completed.stdout[:500]):
            raise NothingChecked
        messages = decode(completed, list[_Message])
        stopping = [each for each in messages if _STOPPING.fullmatch(each.id)]
        yield from (_observe(launch, each) for each in messages if each not in stopping)
        if stopping:
            raise Stopped(launch.without_places(stopping[0].message).partition("\n")[0])


def _observe(launch: Launch, each: _Message) -> Observation:
    severity = Severity.P2 if each.type == "info" else Severity.P1
    summary, _, rest = each.message.partition("\n")
    text = f"{summary} ({each.symbol})\n{rest}"
    if each.id in _ACROSS_FILES:
        modules = re.findall(r"(?<=^==)[\w.]+|(?<=\()[\w.]+(?= ->)|(?<=-> )[\w.]+", text, re.M)
        return replace(launch.observe(None, each.id, text), signature=" ".join(sorted(modules)))
    # A broken module is also reported wherever it is imported.
    is_syntax = each.id == "E0001" and not summary.startswith("Cannot import")
    return launch.observe(
        each.path,
        each.id,
        text,
        each.line,
        (each.column or 0) + 1,
        end_line=each.end_line,
        severity=Severity.P0 if is_syntax else severity,
    )


CHECK = Pylint()
