"""A filter for the system calls that namespaces do not confine."""

import errno
import os
import struct

from twinrun.system.errors import UnavailableError

# By machine: the kernel's tag for its calling convention, and its column below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_REFUSED = {
    # The session's keyring is inherited, and may hold the user's tickets.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # With these a command could take over the process that ends the sandbox.
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    # Memory that belongs to no process, so that no limit would count it.
    "shmget": (29, 194),
    # A ring opens sockets without passing through this filter.
    "io_uring_setup": (425, 425),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "syslog": (103, 116),
}
_SOCKET = (41, 198)
# It leads from a virtual machine to its host, whatever the network namespace.
_AF_VSOCK = 40
_X32_CALLS = 0x40000000

# Classic BPF over `struct seccomp_data`.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _CONVENTION, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def seccomp_filter() -> bytes:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise UnavailableError(
            f"there is no system-call filter for {machine}", "Run twinrun on x86-64 or 64-bit Arm."
        )
    convention, column = _MACHINES[machine]
    refuse = _step(_RETURN, _REFUSE)
    return b"".join(
        [
            _step(_LOAD, _CONVENTION),
            _step(_IF_EQUAL, convention, then_skip=1) + refuse,
            _step(_LOAD, _NUMBER),
            _step(_IF_AT_LEAST, _X32_CALLS, else_skip=1) + refuse,
            *(_step(_IF_EQUAL, call[column], else_skip=1) + refuse for call in _REFUSED.values()),
            _step(_IF_EQUAL, _SOCKET[column], else_skip=3),
            _step(_LOAD, _FIRST_ARGUMENT),
            _step(_IF_EQUAL, _AF_VSOCK, else_skip=1) + refuse,
            _step(_RETURN, _ALLOW),
        ]
    )


def _step(operation: int, value: int, then_skip: int = 0, else_skip: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, then_skip, else_skip, value)
