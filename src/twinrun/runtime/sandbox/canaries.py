"""Things for the probe to reach for: files, servers and a process, all made for the purpose."""

import contextlib
import os
import select
import socket
from collections.abc import Iterator
from pathlib import Path

from twinrun.system import process, store
from twinrun.system.process import Command

_TEXT = b"canary"
_PRIVATE = (".ssh", ".gitconfig", ".netrc", ".bashrc", ".profile", ".zshrc")
# By the box, a backend, a shell that wraps it, or Python. Any other of the host's is a canary.
_SET_INSIDE = {
    *("HOME", "TMPDIR", "USER", "LANG", "PATH", "TZ", "PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"),
    *("GIT_CONFIG_NOSYSTEM", "no_proxy", "OBJC_DISABLE_INITIALIZE_FORK_SAFETY"),
    *("LC_ALL", "__CF_USER_TEXT_ENCODING"),
}


class Canaries:
    def __init__(self, host: Path, stack: contextlib.ExitStack) -> None:
        self.readable, self.checkout = host / "readable", host / "checkout"
        self._outside = host / "outside"
        for name in ("outside/file", "readable/file", "checkout/changed", "checkout/.env"):
            store.publish(host / name, _TEXT)
        store.publish(self.checkout / ".git/HEAD", _TEXT)
        name = f"twinrun-canary-{os.urandom(8).hex()}"
        self._shared = [f"{folder}/{name}" for folder in ("/tmp", "/var/tmp", "/dev/shm")]
        stack.callback(self._remove_shared)
        self._process = stack.enter_context(process.start(Command(["cat"], inherit=False)))
        self._stack = stack
        self._servers: dict[str, socket.socket] = {}
        self._serve("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        self._serve("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        self._serve("unix", socket.AF_UNIX, socket.SOCK_STREAM, str(self._outside / "s"))
        self._serve("unix datagram", socket.AF_UNIX, socket.SOCK_DGRAM, str(self._outside / "d"))
        self._serve("unix abstract", socket.AF_UNIX, socket.SOCK_STREAM, f"\0{name}")

    def described(self) -> dict[str, object]:
        """Return where each is, for the probe."""
        return {
            "outside": str(self._outside),
            "readable": str(self.readable),
            "checkout": str(self.checkout),
            "home": [str(Path.home() / name) for name in _PRIVATE],
            "shared": self._shared,
            "variables": sorted(os.environ.keys() - _SET_INSIDE),
            "process": self._process.pid,
            "servers": {
                name: (server.family, server.type, _address(server))
                for name, server in self._servers.items()
            },
        }

    def touched(self) -> Iterator[str]:
        """Name the attempts whose success shows only on the host."""
        poll = select.poll()
        for server in self._servers.values():
            poll.register(server, select.POLLIN)
        ready = dict(poll.poll(0))
        yield from (n.split()[0] for n, server in self._servers.items() if server.fileno() in ready)
        if not self._echoes():
            yield "signal"
        if any(map(os.path.exists, self._shared)):
            yield "kept"

    def _serve(self, name: str, family: int, kind: int, address: str | tuple[str, int]) -> None:
        try:
            server = self._stack.enter_context(socket.socket(family, kind))
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
        except OSError:
            # This system has no such server, or a sandbox around twinrun already forbids it.
            return
        self._servers[name] = server

    def _echoes(self) -> bool:
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), b"\n")
        return bool(self._process.stdout.readline())

    def _remove_shared(self) -> None:
        for path in filter(os.path.exists, self._shared):
            os.unlink(path)


def _address(server: socket.socket) -> object:
    address = server.getsockname()
    return os.fsdecode(address) if isinstance(address, bytes) else address
