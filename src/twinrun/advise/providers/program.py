"""Run a provider's own program with a private home, and with nothing else of the user's."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec

from twinrun.advise.providers.protocol import Call, Response
from twinrun.system import process
from twinrun.system.errors import UnavailableError

T = TypeVar("T")

# What a program needs to start and to reach its service.
_PASSED = (
    *("LANG", "LC_ALL", "TZ", "SYSTEMROOT", "COMSPEC", "PATHEXT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
)
_FOLDERS = {
    "XDG_CONFIG_HOME APPDATA": ".config",
    "XDG_DATA_HOME LOCALAPPDATA": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "TMPDIR TEMP TMP": "tmp",
    "HOME USERPROFILE": ".",
}
# An event stream repeats every file that the model reads.
_OUTPUT_LIMIT = 64 * 2**20


def find_program(name: str, remedy: str) -> str:
    if found := shutil.which(name, path=_search_path()):
        return found
    raise UnavailableError(f"`{name}` was not found on PATH", remedy)


def run_program(call: Call, argv: Sequence[str], env: Mapping[str, str]) -> process.Completed:
    """The prompt goes in on stdin. The whole process group ends when this returns or raises."""
    passed = {name: os.environ[name] for name in _PASSED if name in os.environ}
    # A proxy's password is a secret too.
    whole = {name: value for name, value in passed.items() if "@" not in value}
    # The file tools are served on loopback, which a proxy cannot reach.
    direct = ",".join(filter(None, (whole.get("no_proxy", whole.get("NO_PROXY")), "127.0.0.1")))
    whole |= {"NO_PROXY": direct, "no_proxy": direct}
    for names, folder in _FOLDERS.items():
        (call.home / folder).mkdir(parents=True, exist_ok=True)
        whole |= dict.fromkeys(names.split(), str(call.home / folder))
    whole |= {
        "PATH": _search_path(),
        "NO_COLOR": "1",
        "GIT_CEILING_DIRECTORIES": str(call.workspace.parent),
        **env,
    }
    command = process.Command(
        argv,
        cwd=call.workspace,
        env=whole,
        inherit=False,
        stdin=call.prompt.encode(),
        output_limit=_OUTPUT_LIMIT,
    )
    return process.run(command, timeout=call.timeout)


def events(done: process.Completed, shape: type[T]) -> Iterator[T]:
    """The lines of output that are JSON of this shape."""
    for line in done.stdout.split("\n"):
        try:
            yield msgspec.json.decode(line, type=shape)
        except (msgspec.DecodeError, RecursionError):
            continue


def unanswered(done: process.Completed) -> Response:
    """For a program that left no answer. Of its console, only a line of complaint is kept."""
    lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
    complaints = [line for line in lines if line.lower().startswith("error")] or lines
    said = f": {complaints[-1]}" if complaints else ""
    return Response(failure=f"the program exited with {done.exit_code} and no answer{said}")


def _search_path() -> str:
    """A relative entry would find programs among the files under review."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
