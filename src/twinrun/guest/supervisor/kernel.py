"""The calls by which a process confines itself, none of which Python offers."""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import stat
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# By version, how many rights over files Landlock knows. Later ones add none that is used here.
_RIGHTS = {1: 13, 2: 14, 3: 15}
_SCOPES_FROM, _SCOPE_SIGNALS = 6, 2

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_CAPABILITIES_3, _DAC_OVERRIDE = 0x20080522, 2
SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def landlock_version() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, 1)


def give_up_privileges() -> None:
    """Keep only root's right to ignore a file's owner, which does not override Landlock."""
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header, held = struct.pack("Ii", _CAPABILITIES_3, 0), ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _DAC_OVERRIDE
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def adopt_orphans() -> None:
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def install_filter(seccomp: int, program: bytes) -> int:
    """Filter this thread's system calls, and return the descriptor on which it asks about some."""
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    try:
        return call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, described)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # Before Linux 5.19, a signal can interrupt a call that is being answered.
    return call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER, described)


def prepare_child(limits: dict[int, int]) -> None:
    """Set the limits, end with the supervisor, and heed the signals that Python ignores."""
    for kind, most in limits.items():
        resource.setrlimit(kind, (most, most))
    call("prctl", _SET_PARENT_DEATH_SIGNAL, SIGKILL, 0, 0, 0)
    for signal in (_SIGPIPE, _SIGXFSZ):
        _libc.signal(signal, None)


def restrict(version: int, readable: list[str], writable: list[str]) -> None:
    """Refuse this process and its descendants every file but these, and those beneath them."""
    known = (1 << _RIGHTS[min(version, max(_RIGHTS))]) - 1
    handled = struct.pack("QQQ", known, 0, _SCOPE_SIGNALS if version >= _SCOPES_FROM else 0)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for path in readable:
        _allow(ruleset, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in writable:
        _allow(ruleset, path, known & ~_MAKE_DEVICES)
    call("syscall", _RESTRICT_SELF, ruleset, 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _OF_A_FILE
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
