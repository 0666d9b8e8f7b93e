"""Filters of system calls, compiled from rules."""

import errno
import os
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from twinrun.runtime.sandbox.system_calls import NUMBERS
from twinrun.system.errors import UnavailableError

# By machine: the kernel's tag for its calling convention, and its column in `NUMBERS`.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
# The calls of the x32 convention are numbered from here.
_X32_CALLS = 0x40000000
# It leads from a virtual machine to its host, whatever the network namespace.
_AF_VSOCK = 40

# Classic BPF over `struct seccomp_data`.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _CONVENTION, _ARGUMENTS = 0, 4, 16
_STEP = struct.Struct("=HBBI")

ALLOW, ASK = 0x7FFF0000, 0x7FC00000


def refuse(code: int) -> int:
    return 0x00050000 | code


ABSENT = refuse(errno.ENOSYS)


class Argument(NamedTuple):
    """Holds when these bits of the argument's lower half have this value."""

    position: int
    value: int
    bits: int = 0xFFFFFFFF


class Rule(NamedTuple):
    action: int
    conditions: Sequence[Argument] = ()


# By call. The first rule whose conditions all hold decides, and with none the call is allowed.
Rules = Mapping[str, Sequence[Rule]]


def always(action: int, calls: Iterable[str]) -> dict[str, Sequence[Rule]]:
    return dict.fromkeys(calls, (Rule(action),))


# What neither namespaces nor Landlock confine.
EVERYWHERE: Rules = {
    # The session's keyring is inherited, and may hold the user's tickets.
    **always(ABSENT, ("add_key", "request_key", "keyctl")),
    # With these a command could take over the process that ends the sandbox.
    **always(ABSENT, ("ptrace", "process_vm_writev")),
    # Memory that belongs to no process, so that no limit would count it.
    **always(ABSENT, ("shmget",)),
    # A ring opens sockets without passing through this filter.
    **always(ABSENT, ("io_uring_setup",)),
    **always(ABSENT, ("bpf", "perf_event_open", "userfaultfd", "syslog")),
    "socket": [Rule(ABSENT, [Argument(0, _AF_VSOCK)])],
}


def numbers(calls: Iterable[str]) -> dict[str, int]:
    """Return the number of each of these calls that this machine has."""
    column = _machine()[1]
    return {name: number for name in calls if (number := NUMBERS[name][column]) is not None}


def compile_filter(rules: Rules, absent_from: int = _X32_CALLS) -> bytes:
    absent = _step(_RETURN, ABSENT)
    program = _step(_LOAD, _CONVENTION) + _step(_IF_EQUAL, _machine()[0], then_skip=1) + absent
    program += _step(_LOAD, _NUMBER) + _step(_IF_AT_LEAST, absent_from, else_skip=1) + absent
    for name, number in numbers(rules).items():
        body = b"".join(map(_compile_rule, rules[name])) + _step(_RETURN, ALLOW)
        program += _only_if_equal(number, body)
    return program + _step(_RETURN, ALLOW)


def _compile_rule(rule: Rule) -> bytes:
    code = _step(_RETURN, rule.action)
    for position, value, bits in rule.conditions:
        load = _step(_LOAD, _ARGUMENTS + 8 * position) + _step(_AND, bits)
        code = load + _only_if_equal(value, code)
    return code


def _only_if_equal(value: int, body: bytes) -> bytes:
    return _step(_IF_EQUAL, value, else_skip=len(body) // _STEP.size) + body


def _step(operation: int, value: int, then_skip: int = 0, else_skip: int = 0) -> bytes:
    return _STEP.pack(operation, then_skip, else_skip, value)


def _machine() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise UnavailableError(
            f"there is no system-call filter for {machine}", "Run twinrun on x86-64 or 64-bit Arm."
        )
    return _MACHINES[machine]
