"""Run a provider's own program with a private home, and with nothing else of the user's."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import ClassVar, TypeVar

import msgspec
from msgspec import Struct

from twinrun.advise.providers.credentials import Credential
from twinrun.advise.providers.protocol import Access, Price, ProviderAnswer, ProviderCall, timed_out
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


class AgentProgram(Struct, frozen=True):
    """A provider that is a command-line agent on the user's PATH."""

    default_model: str
    price: Price

    name: ClassVar[str]
    how_to_install: ClassVar[str]
    credential: ClassVar[Credential | None] = None

    def check(self, access: Access) -> None:
        self._find()
        if self.credential:
            self.credential.check(access)

    def read(self, done: process.Completed) -> ProviderAnswer:
        """Parse the output of a program that ended in time."""
        raise NotImplementedError

    def run(
        self, call: ProviderCall, flags: Sequence[str], env: Mapping[str, str]
    ) -> ProviderAnswer:
        argv = [self._find(), *flags]
        with ExitStack() as stack:
            login = stack.enter_context(self.credential.provided(call)) if self.credential else {}
            done = _run_privately(call, argv, {**env, **login})
        return timed_out(call) if done.timed_out else self.read(done)

    def _find(self) -> str:
        if found := shutil.which(self.name, path=_search_path()):
            return found
        raise UnavailableError(f"`{self.name}` was not found on PATH", self.how_to_install)


def _run_privately(
    call: ProviderCall, argv: Sequence[str], env: Mapping[str, str]
) -> process.Completed:
    """Run the program with the prompt on stdin. Its process group ends when this does."""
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
    """Yield the lines of output that are JSON of this shape."""
    for line in done.stdout.split("\n"):
        try:
            yield msgspec.json.decode(line, type=shape)
        except (msgspec.DecodeError, RecursionError):
            continue


def unanswered(done: process.Completed) -> ProviderAnswer:
    """Return the failure of a program that gave no answer, with its last error line."""
    lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
    complaints = [line for line in lines if line.lower().startswith("error")] or lines
    said = f": {complaints[-1]}" if complaints else ""
    return ProviderAnswer(failure=f"the program exited with {done.exit_code} and no answer{said}")


def _search_path() -> str:
    """Return PATH without relative entries, which would find the files under review."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
