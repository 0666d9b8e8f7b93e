"""mypy, through its text output: every version has it, and its summary proves a whole run."""

import json
import os
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from packaging.version import Version

from twinrun.checks.analyzers import (
    Analyzer,
    Launch,
    Needs,
    NothingChecked,
    Stopped,
    VersionRefused,
)
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.project.discovery.arguments import has_option, pairs, without
from twinrun.project.files import Table, table
from twinrun.system import store
from twinrun.system.process import Completed

_MESSAGE = re.compile(
    r"^(?P<file>.+?)(?::(?P<line>\d{1,9}))?(?::(?P<column>\d{1,9}))?(?::(?P<end>\d{1,9}):\d+)?"
    r": (?P<kind>error|note): (?P<text>.*?)(?:  \[(?P<code>[\w-]+)\])?\r?$",
    re.MULTILINE,
)
SUMMARY = re.compile(r"^Success: no issues found in|\(checked \d+ source files?\)", re.MULTILINE)
_REPORT = re.compile(r"[\w-]+[-_]report")
_REFUSED = re.compile(r"--python-version: Python ([\d.]+) is not supported")
_MOST_NOTES = 8


class Mypy(Analyzer):
    usual_seconds = 10
    program = ("mypy",)
    variables = ("MYPYPATH", "DJANGO_SETTINGS_MODULE")
    dropped = (
        "--install-types --non-interactive --cache-dir --junit-xml --pretty -O --output"
        " --python-executable --no-error-summary --color-output -v --verbose"
    )

    def needs(self, setup: Setup) -> Needs:
        return Needs.IMPORTS if setup.sets("plugins") else Needs.INTERPRETER

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        settings = _global_settings(setup.sections[0].values) if setup.sections else {}
        is_configured = settings.keys() & {"files", "packages", "modules"}
        if has_option(invocation.options, "-p", "--package", "-m", "--module") or (
            is_configured and invocation.folder == setup.files.project
        ):
            return []
        return setup.product_code()

    def batches(self, launch: Launch, targets: list[str]) -> Iterator[list[str]]:
        if len(targets) < 100:
            yield targets
        else:
            listing = os.fsencode("\n".join(targets))
            yield ["@" + launch.scratch_file(store.digest(listing), listing)]

    def arguments(self, launch: Launch) -> list[str]:
        scratch = launch.session.scratch
        # Runs with different options would keep emptying one cache.
        cache = (
            launch.session.cache
            / "mypy"
            / store.digest([launch.files.project, launch.options])[:12]
        )
        arguments = [
            *("--no-pretty", "--no-color-output", "--error-summary", "--hide-error-context"),
            *("--show-column-numbers", "--show-error-codes", f"--cache-dir={cache}"),
        ]
        if launch.version >= Version("0.910"):
            # Settings can make mypy run pip. The first flag alone is refused beside them.
            arguments += ["--no-install-types", "--interactive"]
        if not launch.has("--config-file", "--config"):
            arguments.append(f"--config-file={launch.settings_file or ''}")
        if launch.python != launch.session.python and not launch.has("--no-site-packages"):
            arguments.append(f"--python-executable={launch.python}")
        settings = _global_settings(launch.settings)
        if "junit_xml" in settings:
            arguments.append(f"--junit-xml={scratch / 'junit.xml'}")
        if launch.version.major >= 2 and (
            settings.get("num_workers") or launch.has("-n", "--num-workers")
        ):
            # Workers leave files in the source, and mypy crashes if one takes 3 s to start.
            # They imply this parser, whose messages must not change without them.
            arguments += ["--num-workers=0", "--native-parser"]
        names = [*settings, *(name.lstrip("-") for name, _ in pairs(launch.options))]
        reports = (name.replace("_", "-") for name in names if _REPORT.fullmatch(name))
        return arguments + [f"--{name}={scratch / name}" for name in reports]

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        return dict.fromkeys(("MYPY_FORCE_COLOR", "MYPY_CACHE_DIR", "MYPY_NUM_WORKERS"))

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        if "There are no .py[i] files" in completed.stderr:
            raise NothingChecked
        if refused := _REFUSED.search(completed.stderr):
            raise VersionRefused(refused[1], _for_the_installed_python(launch))
        finished = SUMMARY.search(completed.stdout[-500:]) is not None
        # What stops the run may go to either stream.
        errors = list(read_errors(launch, completed.stdout if finished else completed.output))
        if finished:
            yield from errors
            return
        if completed.exit_code != 2 or not errors:
            raise Stopped
        yield from (replace(each, prevented_run=True) for each in errors)
        last = errors[-1]  # Those before it did not stop the run.
        is_foreign = last.rule == "syntax" and last.path not in launch.files.source.tree
        remedy = _for_the_installed_python(launch) if is_foreign else None
        raise Stopped(launch.without_places(f"{last.path}: {last.message}"), remedy)


def _for_the_installed_python(launch: Launch) -> str | None:
    """Return the remedy for a configured Python that mypy or a dependency has outgrown."""
    if not launch.python_version:
        return None
    options = without(launch.options, ["--python-version"])
    args = json.dumps([*options, f"--python-version={launch.python_version}"])
    return f"Check for the Python that the packages are for: `args = {args}` under [checks.mypy]."


def read_errors(launch: Launch, output: str) -> Iterator[Observation]:
    """Yield the errors, each with the notes that follow it."""
    groups: list[tuple[re.Match[str], list[str]]] = []
    for match in _MESSAGE.finditer(output):
        if match["kind"] == "error":
            groups.append((match, []))
        elif groups and groups[-1][0].group("file", "line") == match.group("file", "line"):
            groups[-1][1].append(match["text"])
    for match, notes in groups:
        text, code = match["text"], match["code"]
        is_syntax = code == "syntax" and "type comment" not in text and "type: ignore" not in text
        yield launch.observe(
            match["file"],
            code,
            text,
            int(match["line"] or 0),
            int(match["column"] or 0),
            end_line=int(match["end"]) if match["end"] else None,
            severity=Severity.P0 if is_syntax else Severity.P1,
            detail="\n".join(notes[:_MOST_NOTES]) or None,
        )


def _global_settings(values: Table) -> Table:
    return table(values, "mypy") or table(values, "tool", "mypy") or values


CHECK = Mypy()
