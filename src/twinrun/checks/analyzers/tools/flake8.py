"""flake8, with the project's plugins."""

import re
from collections.abc import Iterator

from twinrun.checks.analyzers import Analyzer, Launch, NothingChecked, Stopped
from twinrun.checks.analyzers.setup import Setup
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery.targets import entries_with_python
from twinrun.system.process import Completed

_FORMAT = "::%(code)s::%(row)d::%(col)d::%(path)s::%(text)s"
_MESSAGE = re.compile(r"^::(.+?)::(\d{1,9})::(-?\d{1,9})::(.+?)::(.*)", re.MULTILINE)
_FILES = re.compile(r"^(\d+) +total files processed", re.MULTILINE)


class Flake8(Analyzer):
    program = ("flake8",)
    # Plugins read the settings of other tools.
    suffixes = (".py", ".pyi", "setup.cfg", "tox.ini", ".isort.cfg")
    widening = "filename"
    dropped = (
        "--format --output-file --tee --show-source --statistics --count --benchmark --color"
        " -q --quiet -v --verbose --diff"
    )
    from_stdin = ("--stdin-display-name", "{}", "-")
    silencing = ("# noqa: {}", False)

    def expand(self, setup: Setup, folder: str) -> list[str]:
        # flake8 knows nothing of .gitignore, and would work through a virtual environment.
        if setup.sets("filename") or "flake8-pyi" in "".join(setup.declaration.companions):
            return [folder]
        return entries_with_python(setup.files, folder)

    def arguments(self, launch: Launch) -> list[str]:
        # The benchmark comes last, and counts the files.
        arguments = [f"--format={_FORMAT}", "--output-file=", "--benchmark"]
        if launch.has("--config", "--isolated", "--toml-config"):
            return arguments
        if not (file := launch.settings_file):
            return [*arguments, "--isolated"]
        return arguments if file.endswith(".toml") else [*arguments, f"--config={file}"]

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        for code, line, column, file, text in _MESSAGE.findall(completed.stdout):
            is_syntax = code == "E999" or (code == "E902" and text.startswith("TokenError"))
            severity = Severity.P0 if is_syntax else Severity.P1
            yield launch.observe(file, code, text, int(line), int(column), severity=severity)
        if not (count := _FILES.search(completed.stdout[-2000:])):
            raise Stopped
        if count[1] == "0":
            raise NothingChecked


CHECK = Flake8()
