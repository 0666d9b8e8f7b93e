"""Let a command reach the servers that it has started itself, and no other."""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import os
import socket
import struct

from .files import HERE, Files
from .request import Request, as_int, refusal

# The kernel hands out ports from here up. Below, the other side or the host may want the same one.
_FIRST_FREE_PORT = 32768
_LISTENING = "0A"
_CONNECT_SECONDS = 5
_LONGEST_ADDRESS = 128


class Sockets:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._own: set[int] = set()

    def create(self, request: Request, family: int, kind: int) -> int:
        with _tcp_socket(as_int(family)) as made:
            made.setblocking(not kind & os.O_NONBLOCK)
            self._own.add(os.fstat(made.fileno()).st_ino)
            return request.give(made.fileno(), kind)

    def bind(self, request: Request, address: int, size: int) -> None:
        family, rest = _read_address(request, address, size)
        if family == socket.AF_UNIX:
            # Landlock judges a path. A name that is none would be shared with the host.
            is_refused = not rest[0]
        else:
            is_refused = 0 < int.from_bytes(rest[:2], "big") < _FIRST_FREE_PORT
        if is_refused:
            raise refusal(errno.EACCES)

    def connect(self, request: Request, descriptor: int, address: int, size: int) -> int:
        """Connect a new socket in place of the caller's, which could still change the address."""
        family, rest = _read_address(request, address, size)
        flags = request.flags_of(as_int(descriptor))
        with contextlib.ExitStack() as stack:
            target: str | tuple[str, int]
            if family == socket.AF_UNIX:
                if not (name := os.fsdecode(rest.partition(b"\0")[0])):
                    raise refusal(errno.ECONNREFUSED)
                target = stack.enter_context(self._files.held(request, HERE, name))
                made = stack.enter_context(socket.socket(family))
            else:
                target = self._own_server(family, rest)
                made = stack.enter_context(_tcp_socket(family))
            made.settimeout(_CONNECT_SECONDS)
            made.connect(target)
            made.setblocking(not flags & os.O_NONBLOCK)
            request.give(made.fileno(), flags, as_int(descriptor))
        return 0

    def _own_server(self, family: int, rest: bytes) -> tuple[str, int]:
        if family not in (socket.AF_INET, socket.AF_INET6):
            raise refusal(errno.EAFNOSUPPORT)
        host = ipaddress.ip_address(rest[2:6] if family == socket.AF_INET else rest[6:22])
        plain = getattr(host, "ipv4_mapped", None) or host
        if not (plain.is_loopback or plain.is_unspecified):
            raise refusal(errno.ENETUNREACH)
        port = int.from_bytes(rest[:2], "big")
        listeners = _listeners(port)
        if not listeners or not listeners <= self._own:
            raise refusal(errno.ECONNREFUSED)
        return str(host), port


def _tcp_socket(family: int) -> socket.socket:
    """Return a socket that is tied to the loopback interface, which takes a privilege to undo."""
    made = socket.socket(family)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return made


def _read_address(request: Request, address: int, size: int) -> tuple[int, bytes]:
    data = request.read(address, min(size % 2**32, _LONGEST_ADDRESS)).ljust(_LONGEST_ADDRESS, b"\0")
    return struct.unpack_from("H", data)[0], data[2:]


def _listeners(port: int) -> set[int]:
    """Return the inode of each socket that listens on a port."""
    found = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[3] == _LISTENING and row[1].endswith(f":{port:04X}"):
                    found.add(int(row[9]))
    return found
