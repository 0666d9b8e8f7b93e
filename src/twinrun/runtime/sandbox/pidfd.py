"""A handle on a process that no later process with the same number can take over.

Python has these calls only if it was built against recent kernel headers, which portable builds
such as conda-forge's are not. So they go straight to the kernel.
"""

import ctypes
import os
import signal

_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434


def open_process(pid: int) -> int:
    """Return a descriptor that becomes readable when the process ends."""
    return _call(_PIDFD_OPEN, pid, 0)


def kill(descriptor: int) -> None:
    _call(_PIDFD_SEND_SIGNAL, descriptor, signal.SIGKILL, 0, 0)


def _call(*arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result
