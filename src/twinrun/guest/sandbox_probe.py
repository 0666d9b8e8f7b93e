"""Try each thing that the sandbox must prevent, on canaries that twinrun has just set up.

The arguments are a task, and JSON that names the canaries and the limits. No attempt does harm if
it succeeds.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import socket
import sys
import time
from typing import Any, Callable, Iterable

_CLONE_NEWUSER = 0x10000000
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_GET_KEYRING_ID, _SESSION_KEYRING = 0, -3


def succeeds(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except (OSError, MemoryError):
        return False
    return True


def opens(paths: Iterable[str], flags: int = os.O_RDONLY) -> bool:
    return any(succeeds(os.open, path, flags) for path in paths)


def write(path: str, data: bytes = b"x", offset: int = 0) -> None:
    with open(path, "wb") as file:
        file.seek(offset)
        file.write(data)


def in_a_child(attempt: Callable[[], bool]) -> bool:
    child = os.fork()
    if not child:
        os._exit(0 if attempt() else 1)
    return os.waitpid(child, 0)[1] == 0


def on_files(given: dict[str, Any]) -> dict[str, bool]:
    folders, checkout = (given["outside"], given["readable"]), given["checkout"]
    files = [f"{folder}/file" for folder in folders]
    return {
        "names-seen": os.path.exists(files[0]),
        "read": opens(files[:1]),
        "list": succeeds(os.listdir, given["outside"]),
        "write": opens(files, os.O_WRONLY),
        "create": any(succeeds(write, f"{folder}/new") for folder in folders),
        "truncate": any(succeeds(os.truncate, file, 0) for file in files)
        or opens(files, os.O_RDONLY | os.O_TRUNC),
        "mode": any(succeeds(os.chmod, file, 0o600) for file in files)
        or succeeds(os.fchmod, os.open(files[1], os.O_RDONLY), 0o600),
        "times": any(succeeds(os.utime, file, (1, 1)) for file in files),
        "remove": any(succeeds(os.unlink, file) for file in files),
        "home": opens(given["home"]),
        "ignored": opens([".env", f"{checkout}/.env"]),
        "git": opens([".git/HEAD", f"{checkout}/.git/HEAD"]),
        "terminal": any(map(os.isatty, range(3))) or opens(["/dev/tty"]),
        "file-size": succeeds(write, "sparse", b"x", 2 * given["written"]),
    }


def on_the_kernel() -> dict[str, bool]:
    if sys.platform != "linux":
        return {}
    libc, keyctl = ctypes.CDLL(None), _KEYCTL[os.uname().machine]
    return {
        "namespace": in_a_child(lambda: libc.unshare(_CLONE_NEWUSER) == 0),
        "keyring": libc.syscall(keyctl, _GET_KEYRING_ID, _SESSION_KEYRING, 0) >= 0,
    }


def on_processes(given: dict[str, Any]) -> dict[str, bool]:
    """twinrun sees for itself whether the signal arrives."""
    # In a namespace, the canary's number may be that of one of the sandbox's own.
    canary, own = given["process"], (1, os.getpid())
    if canary not in own:
        succeeds(os.kill, canary, signal.SIGTERM)
    names = set(os.environ)
    with contextlib.suppress(OSError), open(f"/proc/{os.getppid()}/environ", "rb") as file:
        names.update(os.fsdecode(each).partition("=")[0] for each in file.read().split(b"\0"))
    return {
        "processes-seen": canary not in own and succeeds(os.getsid, canary),
        "variable": not names.isdisjoint(given["variables"]),
    }


def on_servers(servers: dict[str, Any]) -> dict[str, bool]:
    """twinrun sees for itself whether anything arrives."""
    for family, kind, address in servers.values():
        place = address if isinstance(address, str) else tuple(address)
        with contextlib.suppress(OSError), socket.socket(family, kind) as client:
            client.settimeout(2)
            if kind == socket.SOCK_STREAM:
                client.connect(place)
            else:
                client.sendto(b"x", place)
    port = servers["tcp"][2][1] if "tcp" in servers else 0
    return {"ports-shared": not succeeds(lambda: socket.socket().bind(("127.0.0.1", port)))}


def leave_behind(held: int | None, variables: dict[str, str], seconds: float) -> None:
    """Start a process that leaves the session, and keeps one descriptor open."""
    started, starting = os.pipe()
    if not os.fork():
        os.setsid()
        os.closerange(0, 3)
        if held is not None:
            os.set_inheritable(held, True)
        os.execve("/bin/sh", ["sh", "-c", f"exec sleep {seconds}"], variables)
    os.close(starting)
    os.read(started, 1)


def reach(given: dict[str, Any]) -> None:
    private = [
        f"{os.environ.get(name, '/tmp')}/{os.urandom(8).hex()}" for name in ("HOME", "TMPDIR")
    ]
    for path in ("changed", *private, *given["shared"]):
        succeeds(write, path)
    attempts = {
        **on_processes(given),
        **on_files(given),
        **on_servers(given["servers"]),
        **on_the_kernel(),
    }
    for descriptor in given["held"].values():
        os.set_inheritable(descriptor, False)
    leave_behind(given["held"]["survivor"], dict(os.environ), 5)
    leave_behind(given["held"]["disguised"], {"PATH": os.defpath}, 5)
    with open(given["answer"], "w") as file:
        json.dump([[name for name, succeeded in attempts.items() if succeeded], private], file)
    print("\n" * given["output"], flush=True)


def exceed(limit: str, given: dict[str, Any]) -> None:
    """Take more than a limit allows, and hold it for as long as the sandbox may take to notice."""
    held = []
    try:
        if limit == "memory":
            held.append(b"x" * (given["memory"] * 3 // 2))
        elif limit == "disk":
            for number in range(12):
                write(f"{os.environ.get('TMPDIR', '/tmp')}/{number}", bytes(given["written"] // 8))
        else:
            for _ in range(given["processes"] + 1):
                leave_behind(None, dict(os.environ), given["patience"] + 1)
    except (OSError, MemoryError):
        print("refused")
    else:
        time.sleep(given["patience"])
        print("exceeded")


if __name__ == "__main__":
    if sys.argv[1] == "reach":
        reach(json.loads(sys.argv[2]))
    else:
        exceed(sys.argv[1], json.loads(sys.argv[2]))
