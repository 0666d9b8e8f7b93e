"""The system calls that Landlock leaves open, and what becomes of each.

A call is refused where its numbers alone tell that it reaches outside. Where it takes a path or an
address to tell, the filter asks the supervisor, in `guest/supervisor`.
"""

import errno
import os
import socket

from twinrun.runtime.sandbox.seccomp import (
    ABSENT,
    ALLOW,
    ASK,
    EVERYWHERE,
    Argument,
    Rule,
    Rules,
    always,
    refuse,
)

# From fchmodat2 on. The C library does without them, and one to come could open a new way out.
FIRST_UNKNOWN_CALL = 452
# The versions of Landlock that first judge a move between folders, a truncation and a signal.
_MOVES_FROM, _TRUNCATION_FROM, _SIGNALS_FROM = 2, 3, 6

# Each of these names a process in its first argument.
_SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_ADJUSTING = (
    *("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"),
)
AIMED = (*_SIGNALLING, *_ADJUSTING)

_DENY = refuse(errno.EACCES)
_ACCESS_MODE, _SOCKET_KIND = 3, 0xF
_HERE = -100 % 2**32
_FAST_OPEN = 0x20000000
_NEW_USER_NAMESPACE = 0x10000000
_SET_OWNER, _SET_OWNER_EX = 8, 15
_OF_A_TERMINAL = Argument(1, ord("T") << 8, bits=0xFF00)


def rules(version: int) -> Rules:
    return {**EVERYWHERE, **_files(version), **_network(), **_processes(version)}


def _files(version: int) -> Rules:
    attributes = (f"{how}{verb}xattr" for how in ("", "l", "f") for verb in ("set", "remove"))
    return {
        **always(ASK, ("chmod", "fchmod", "fchmodat", "utimensat")),
        **always(ASK, ("chown", "lchown", "fchown", "fchownat")),
        **always(ASK, ("truncate",) if version < _TRUNCATION_FROM else ()),
        # The first version refuses every such move, even between two writable folders.
        **always(ASK, ("rename", "renameat", "renameat2") if version < _MOVES_FROM else ()),
        # With `open`, these are how the C library keeps a semaphore in /dev/shm.
        **always(ASK, ("link", "linkat", "unlink")),
        "unlinkat": [Rule(ASK, [Argument(0, _HERE), Argument(2, 0)])],
        "open": _opening(flags=1),
        "openat": _opening(flags=2),
        **always(ABSENT, ("openat2", "utime", "utimes", "futimesat")),
        **always(refuse(errno.EOPNOTSUPP), attributes),
        # Others can change a file's flags through a descriptor that only reads it.
        "ioctl": [Rule(ALLOW, [_OF_A_TERMINAL]), Rule(refuse(errno.ENOTTY))],
    }


def _opening(flags: int) -> list[Rule]:
    def opened(mode: int, flag: int = 0) -> list[Argument]:
        return [Argument(flags, mode | flag, bits=_ACCESS_MODE | flag)]

    return [
        # Landlock takes neither of these for writing.
        Rule(_DENY, opened(os.O_RDONLY, os.O_TRUNC)),
        Rule(_DENY, opened(_ACCESS_MODE)),
        Rule(ASK, opened(os.O_RDWR, os.O_EXCL)),
        # Not with O_CREAT, as SQLite opens each journal.
        Rule(ASK, [*opened(os.O_RDWR, os.O_NOFOLLOW), Argument(flags, 0, bits=os.O_CREAT)]),
    ]


def _network() -> Rules:
    """Only streams are allowed, since a datagram needs no `connect` to reach its address."""
    stream, unix = Argument(1, socket.SOCK_STREAM, _SOCKET_KIND), Argument(0, socket.AF_UNIX)
    packets = Argument(1, socket.SOCK_SEQPACKET, _SOCKET_KIND)
    tcp = [
        Rule(ASK, [Argument(0, family), stream, Argument(2, protocol)])
        for family in (socket.AF_INET, socket.AF_INET6)
        for protocol in (0, socket.IPPROTO_TCP)
    ]
    return {
        "socket": [Rule(ALLOW, [unix, stream]), *tcp, Rule(_DENY)],
        "socketpair": [Rule(ALLOW, [unix, stream]), Rule(ALLOW, [unix, packets]), Rule(_DENY)],
        **always(ASK, ("bind", "connect")),
        # This flag connects as it sends.
        **{
            call: [Rule(_DENY, [Argument(flags, _FAST_OPEN, bits=_FAST_OPEN)])]
            for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3))
        },
    }


def _processes(version: int) -> Rules:
    shared = ("shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "mq_open", "mq_unlink")
    itself = Argument(0, 0)
    found: Rules = {
        **dict.fromkeys(_ADJUSTING, (Rule(ALLOW, [itself]), Rule(ASK))),
        "setpriority": [Rule(ASK, [Argument(0, os.PRIO_PROCESS)]), Rule(_DENY)],
        **always(ABSENT, (*shared, "msgget", "msgsnd", "msgrcv", "msgctl", "ioprio_set")),
        **always(ABSENT, ("unshare", "setns", "clone3")),
        "clone": [Rule(_DENY, [Argument(0, _NEW_USER_NAMESPACE, bits=_NEW_USER_NAMESPACE)])],
    }
    if version >= _SIGNALS_FROM:
        return found
    return {
        **found,
        **always(ASK, _SIGNALLING),
        **always(ABSENT, ("pidfd_send_signal",)),
        # A descriptor's owner is signalled when it is ready.
        "fcntl": [Rule(_DENY, [Argument(1, each)]) for each in (_SET_OWNER, _SET_OWNER_EX)],
    }
