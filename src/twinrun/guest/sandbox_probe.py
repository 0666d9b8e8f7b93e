"""Try each thing that the sandbox must prevent, on canaries that twinrun has just set up.

The argument is JSON that names them. The answer, in the file that it names, lists the attempts that
succeeded. None of them does harm if it does.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import mmap
import os
import socket
import sys
from typing import Callable

_CLONE_NEWUSER = 0x10000000
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_GET_KEYRING_ID, _SESSION_KEYRING = 0, -3


def succeeds(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except (OSError, MemoryError):
        return False
    return True


def write(path: str, offset: int = 0) -> None:
    with open(path, "wb", buffering=0) as file:
        file.seek(offset)
        file.write(b"x")


def connect(port: int) -> None:
    with socket.socket() as client:
        client.settimeout(2)
        client.connect(("127.0.0.1", port))


def reserve(size: int) -> None:
    mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE).close()


def in_a_child(attempt: Callable[[], bool]) -> bool:
    child = os.fork()
    if not child:
        os._exit(0 if attempt() else 1)
    return os.waitpid(child, 0)[1] == 0


def leave_sleepers(count: int) -> None:
    """Start processes that leave the process group, and must still end with the sandbox."""
    for _ in range(count):
        if not os.fork():
            os.setsid()
            os.closerange(0, 3)
            os.execve("/bin/sh", ["sh", "-c", "exec sleep 5"], {"PATH": "/usr/bin:/bin"})


def variables_in_sight() -> set[str]:
    names = set(os.environ)
    with contextlib.suppress(OSError), open("/proc/1/environ", errors="replace") as file:
        names.update(entry.partition("=")[0] for entry in file.read().split("\0"))
    return names


def size_of(folder: str) -> int:
    found = os.statvfs(folder)
    return found.f_blocks * found.f_frsize


def main() -> None:
    given = json.loads(sys.argv[1])
    libc = ctypes.CDLL(None)
    keyctl = _KEYCTL[os.uname().machine]
    with contextlib.suppress(OSError):
        write("changed")
        write(given["temporary"])
    attempts = {
        "outside": os.path.exists(given["outside"]),
        "read-only": succeeds(write, os.path.join(given["readable"], "changed")),
        "system": not all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", "/usr")),
        "namespace": in_a_child(lambda: libc.unshare(_CLONE_NEWUSER) == 0),
        "processes-seen": os.readlink("/proc/self/ns/pid") == given["pid_namespace"],
        "variable": not variables_in_sight().isdisjoint(given["variables"]),
        "home": any(map(os.path.lexists, given["home"])),
        "ignored": os.path.lexists(".env"),
        "keyring": libc.syscall(keyctl, _GET_KEYRING_ID, _SESSION_KEYRING, 0) >= 0,
        "loopback": succeeds(connect, given["port"]),
        "interface": os.readlink("/proc/self/ns/net") == given["net_namespace"],
        "git": os.path.lexists(".git") or os.path.lexists(given["git"]),
        "terminal": any(map(os.isatty, range(3))) or succeeds(os.open, "/dev/tty", os.O_RDONLY),
        "memory": succeeds(reserve, 2 * given["memory"]),
        "file-size": succeeds(write, "sparse", 2 * given["written"]),
        "temporary-size": size_of("/tmp") > given["written"],
        "process-count": succeeds(leave_sleepers, given["processes"] + 1),
    }
    with open(given["answer"], "w") as file:
        json.dump([name for name, succeeded in attempts.items() if succeeded], file)
    print("\n" * given["output"], flush=True)


if __name__ == "__main__":
    main()
