"""A command and its result, as data."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from twinrun.system import folders
from twinrun.system.redact import redact
from twinrun.system.scrub import relative_paths

OUTPUT_LIMIT = 2**20

# Left by a Git hook or by another project, these would point a child at the wrong files.
_MISLEADING = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|INDEX_VERSION|PREFIX|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE"
    r"|ALTERNATE_OBJECT_DIRECTORIES|CONFIG|CONFIG_PARAMETERS|GRAFT_FILE|SHALLOW_FILE|EDITOR"
    r"|REPLACE_REF_BASE|QUARANTINE_PATH|IMPLICIT_WORK_TREE|REFLOG_ACTION|AUTHOR_DATE|\w+_PATHSPECS)"
    r"|GITHEAD_\w+|PYTHON(PATH|HOME|STARTUP|INSPECT|OPTIMIZE|SAFEPATH|EXECUTABLE)"
    r"|VIRTUAL_ENV(_PROMPT)?"
    r"|PYTEST_(ADDOPTS|CURRENT_TEST|VERSION|XDIST_WORKER\w*|XDIST_TESTRUNUID)|__PYVENV_LAUNCHER__"
)
# The token that twinrun posts with is for twinrun alone.
_FORGE_TOKENS = {"GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
# Set anew by each shell, terminal or login, and read by no check.
_FLEETING = re.compile(
    r"_|OLDPWD|PWD|SHLVL|COLUMNS|LINES|WINDOWID|TMUX(_PANE)?|STY|GPG_TTY|SSH_(CLIENT|CONNECTION|TTY)"
    r"|\w*_(SESSION|WINDOW)(_ID)?|VSCODE_\w+|TWINRUN_PROCESS_\w+"
)


def without_site_packages(output: str) -> str:
    """Remove the place of the environment, which must not tell the sides apart."""
    return relative_paths(output)


def inherited_environment() -> dict[str, str]:
    """Return the user's variables, as every child receives them."""
    passed_on = {name: value for name, value in os.environ.items() if _is_passed_on(name)}
    return passed_on | folders.moved_caches(passed_on)


@functools.cache
def _is_passed_on(name: str) -> bool:
    return name not in _FORGE_TOKENS and not _MISLEADING.fullmatch(name)


def lasting_environment() -> dict[str, str]:
    """Return the inherited variables on which a stored result may depend."""
    return {n: v for n, v in inherited_environment().items() if not _FLEETING.fullmatch(n)}


class Command(Struct, frozen=True):
    argv: Sequence[str]
    cwd: Path | None = None
    # Overrides; None removes a variable.
    env: Mapping[str, str | None] = {}
    # When false, `env` is the whole environment.
    inherit: bool = True
    stdin: bytes | None = None
    # Bytes kept of each stream: its beginning and its end.
    output_limit: int = OUTPUT_LIMIT
    pass_fds: tuple[int, ...] = ()

    def environment(self) -> dict[str, str]:
        merged = {**(inherited_environment() if self.inherit else {}), **self.env}
        return {name: value for name, value in merged.items() if value is not None}


class Completed(Struct, frozen=True):
    """`stdout` and `stderr` are raw, for parsing. Show or store only `excerpt`."""

    exit_code: int
    stdout: str
    stderr: str
    seconds: float = 0.0
    timed_out: bool = False
    truncated: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stdout.rstrip(), self.stderr.rstrip())))

    def excerpt(self, lines: int = 20) -> str:
        """Return the end of the output, redacted."""
        return "\n".join(line[:400] for line in redact(self.output).splitlines()[-lines:])
