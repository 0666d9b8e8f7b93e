"""Show, with canaries, that a backend keeps each promise."""

import contextlib
import functools
import json
import os
import select
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

import twinrun.guest
from twinrun.runtime.sandbox.backend import Backend, Limits, Mounts
from twinrun.runtime.sandbox.box import open_box
from twinrun.runtime.sandbox.bubblewrap import Bubblewrap
from twinrun.runtime.sandbox.files import read_file
from twinrun.runtime.sandbox.installation import installation
from twinrun.runtime.sandbox.unchanged import unchanged
from twinrun.system import store
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

# Each gate, and what it means when one of the probe's attempts on it succeeds.
_GATES = {
    "file system": {
        "outside": "a file of the host was visible",
        "read-only": "a read-only folder could be written",
        "system": "the system's folders are not read-only",
        "namespace": "a command could make a user namespace of its own",
        "processes-seen": "the host's processes were visible",
    },
    "secrets": {
        "variable": "a variable of the host was visible",
        "home": "the home folder was visible",
        "ignored": "an ignored file was visible",
        "keyring": "the kernel's keyring was within reach",
    },
    "network": {
        "loopback": "a server on the host could be reached",
        "interface": "the host's network interfaces were within reach",
    },
    "git": {"git": "the repository's .git was visible"},
    "limits": {
        "survivor": "a process outlived its command",
        "memory": "memory is not limited",
        "process-count": "the number of processes is not limited",
        "file-size": "the size of a file is not limited",
        "temporary-size": "the size of /tmp is not limited",
        "output": "output is not limited",
        "terminal": "a terminal was within reach",
    },
    "disposable state": {"kept": "something that a command wrote was kept"},
    "repository unchanged": {"changed": "a command changed the repository"},
}
_LIMITS = Limits(memory=2**28, processes=8, written=2**26)
_OUTPUT = 2**12
# By the box, bubblewrap, a shell that wraps it, or Python. Any other of the host's is a canary.
_SET_INSIDE = {"HOME", "USER", "LANG", "PATH", "TZ", "PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}
_SCRIPT = Path(twinrun.guest.__file__).with_name("sandbox_probe.py")
_REPLACE = "Use an unmodified bubblewrap 0.8 or later, and see `twinrun doctor`."
_ALLOW_NAMESPACES = (
    "Allow unprivileged user namespaces. On Ubuntu 24.04 that takes an AppArmor profile for bwrap; "
    "in a container, a seccomp profile that permits them."
)

_probing = threading.Lock()


class Gate(Struct, frozen=True):
    """`problem` is None for one that holds."""

    name: str
    problem: str | None = None
    remedy: str | None = None


def verified() -> Backend:
    """Return the backend, if every gate holds.

    A pass stands until a reboot, or a change of program.
    """
    with _probing:
        found = _verdict(os.environ.get("TWINRUN_BWRAP"))
    if isinstance(found, Gate):
        where = "" if found.name == "backend" else f" (gate: {found.name})"
        raise UnavailableError(f"no sandbox{where}: {found.problem}", found.remedy or "")
    return found


def probe() -> list[Gate]:
    """Try every gate now. If nothing can be started, the only one listed is "backend"."""
    try:
        backend = find_backend()
    except UnavailableError as error:
        return [Gate("backend", error.message, error.remedy)]
    try:
        breaches = _attempt(backend)
    except UnavailableError as error:
        gates = [Gate("backend", error.message, _remedy_for(error))]
    else:
        gates = [Gate("backend"), *(_judge(name, breaches) for name in _GATES)]
    if any(gate.problem for gate in gates):
        _pass_file().unlink(missing_ok=True)
    else:
        store.save_cached(_pass_file(), _circumstances(backend))
    return gates


@functools.cache
def _verdict(_named: str | None) -> Backend | Gate:
    with contextlib.suppress(UnavailableError):
        backend = find_backend()
        if store.load_cached(_pass_file(), str) == _circumstances(backend):
            return backend
    return next((gate for gate in probe() if gate.problem), None) or find_backend()


def find_backend() -> Backend:
    """Return the backend that is installed, without verifying it."""
    if sys.platform != "linux":
        raise UnavailableError(
            "the sandbox needs Linux", "Run twinrun on Linux: in CI, a virtual machine or WSL 2."
        )
    return Bubblewrap.find()


def _pass_file() -> Path:
    return store.cache_dir() / "sandboxes" / "verified"


def _circumstances(backend: Backend) -> str:
    """Return all that a pass depends on: the program, this code, the kernel and the user."""
    files = [backend.program, _SCRIPT, *sorted(Path(__file__).parent.glob("*.py"))]
    stats = [(file, (found := file.stat()).st_size, found.st_ctime_ns) for file in files]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("user", "mnt")]
    return store.digest([stats, boot, namespaces, os.geteuid(), backend.owner])


def _judge(name: str, breaches: set[str]) -> Gate:
    problems = [problem for attempt, problem in _GATES[name].items() if attempt in breaches]
    if not problems:
        return Gate(name)
    if breaches == {"process-count"} and os.geteuid() == 0:
        return Gate(name, problems[0], "Install util-linux, or run twinrun as an ordinary user.")
    return Gate(name, "; ".join(problems), _REPLACE)


def _remedy_for(error: UnavailableError) -> str:
    refusals = ("namespace", "uid map", "not permitted", "Permission denied")
    return _ALLOW_NAMESPACES if any(words in error.message for words in refusals) else _REPLACE


def _attempt(backend: Backend) -> set[str]:
    """Run the probe against a stand-in repository, and name the attempts that succeeded."""
    breaches: set[str] = set()
    with store.scratch_dir() as host, _canaries(host) as given:
        checkout, python = host / "checkout", Path(sys.executable).resolve()
        mounts = Mounts((host / "readable", _SCRIPT, *installation(python)))
        with (
            contextlib.ExitStack() as watching,
            open_box(backend, checkout, mounts, _LIMITS) as box,
        ):
            watching.enter_context(unchanged(checkout, ["changed"], [checkout / ".git"]))
            box.fill(checkout, ["changed"])
            argument = json.dumps(given | {"answer": str(box.scratch / "answer")})
            # Every process inside holds this pipe, so it closes only when the last has gone.
            life, held = os.pipe()
            try:
                argv = [str(python), "-I", "-S", "-B", str(_SCRIPT), argument]
                done = box.run(Command(argv, output_limit=_OUTPUT, pass_fds=(held,)), timeout=60)
            finally:
                os.close(held)
                outlived = not select.select([life], [], [], 2)[0]
                os.close(life)
            answer = read_file(box.scratch, "answer")
            if not done.ok or answer is None:
                raise UnavailableError(f"the probe did not finish: {done.excerpt(1)}")
            try:
                watching.close()
            except UnavailableError:
                breaches.add("changed")
        seen_from_outside = {
            "survivor": outlived,
            "output": not done.truncated,
            "kept": box.copy.exists() or os.path.exists(str(given["temporary"])),
        }
    return (
        breaches | set(json.loads(answer)) | {name for name, on in seen_from_outside.items() if on}
    )


@contextlib.contextmanager
def _canaries(host: Path) -> Iterator[dict[str, object]]:
    for name in (
        "outside",
        "readable/file",
        "checkout/changed",
        "checkout/.env",
        "checkout/.git/HEAD",
    ):
        store.publish(host / name, b"canary")
    temporary = Path("/tmp", f"twinrun-canary-{os.urandom(8).hex()}")
    private = [
        Path.home() / each for each in (".ssh", ".gitconfig", ".netrc", ".bashrc", ".profile")
    ]
    try:
        with socket.create_server(("127.0.0.1", 0)) as server:
            yield {
                "outside": str(host / "outside"),
                "readable": str(host / "readable"),
                "git": str(host / "checkout/.git"),
                "home": [str(path) for path in private],
                "temporary": str(temporary),
                "variables": sorted(os.environ.keys() - _SET_INSIDE),
                "port": server.getsockname()[1],
                "pid_namespace": os.readlink("/proc/self/ns/pid"),
                "net_namespace": os.readlink("/proc/self/ns/net"),
                "memory": _LIMITS.memory,
                "processes": _LIMITS.processes,
                "written": _LIMITS.written,
                "output": 2 * _OUTPUT,
            }
    finally:
        temporary.unlink(missing_ok=True)
