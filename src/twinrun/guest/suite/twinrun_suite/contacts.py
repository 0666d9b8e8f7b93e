"""Notice the processes that code starts and the services that it uses."""

from __future__ import annotations

import sys
import weakref
from os.path import basename
from typing import Any, Callable

# Libraries ask these about the machine as they are imported.
_SYSTEM_QUERIES = {"uname", "ldconfig", "file", "gcc", "cc", "ld", "objdump", "sysctl", "ver"}
# These open their connections in C, out of sight of the audit hook.
_NATIVE_CLIENTS = {
    *("psycopg2", "psycopg", "MySQLdb", "mariadb", "pyodbc", "pymssql", "cx_Oracle", "oracledb"),
    *("grpc", "confluent_kafka", "pycurl", "pylibmc", "ldap"),
}
_STARTS = ("subprocess.Popen", "os.posix_spawn", "os.system", "os.fork", "os.forkpty", "os.spawn")


class Contacts:
    """Each question covers the time since it was last asked."""

    def __init__(self) -> None:
        self._started = False
        self._children = _children_work()
        self._servers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._connections: list[weakref.ref[Any]] = []

    @property
    def handlers(self) -> dict[str, Callable[..., None]]:
        """The handler of each audit event."""
        starts: dict[str, Callable[..., None]] = dict.fromkeys(_STARTS, self._on_process)
        return {
            **starts,
            "socket.bind": self._on_bind,
            "socket.connect": self._on_connect,
            "socket.sendto": self._on_connect,
        }

    def started_process(self, *, is_importing: bool) -> bool:
        """Tell whether a process ran.

        On import only an event counts, so that system queries do not.
        """
        started, self._started = self._started, False
        children, self._children = self._children, _children_work()
        return started or (not is_importing and (children != self._children or _has_workers()))

    def used_service(self) -> bool:
        """Tell whether a connection was open. A pooled one serves later tests with no new event."""
        used = bool(self._connections)
        self._connections = [ref for ref in self._connections if _is_open(ref())]
        return used

    def _on_process(self, program: Any = "", *_: object) -> None:
        is_query = isinstance(program, str) and basename(program) in _SYSTEM_QUERIES
        self._started |= not is_query

    def _on_bind(self, socket: Any, _address: object) -> None:
        self._servers.add(socket)

    def _on_connect(self, socket: Any, address: Any) -> None:
        own = {_port(each.getsockname()) for each in self._servers if _is_open(each)}
        if _port(address) not in own:
            self._connections.append(weakref.ref(socket))


def has_native_client() -> bool:
    return not _NATIVE_CLIENTS.isdisjoint(sys.modules.copy())


def _port(address: Any) -> object:
    return address[1] if isinstance(address, tuple) else address


def _is_open(socket: Any) -> bool:
    return socket is not None and socket.fileno() != -1


def _has_workers() -> bool:
    """Tell whether `multiprocessing` has children, which it can start with no audit event."""
    return bool(getattr(sys.modules.get("multiprocessing.process"), "_children", None))


if sys.platform == "win32":

    def _children_work() -> int:
        return 0

else:
    from resource import RUSAGE_CHILDREN, getrusage

    def _children_work() -> int:
        return getrusage(RUSAGE_CHILDREN).ru_minflt
