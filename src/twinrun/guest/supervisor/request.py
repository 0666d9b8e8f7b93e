"""One system call that waits for the supervisor's answer."""

from __future__ import annotations

import errno
import fcntl
import os
import struct

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_LET_THROUGH, _AT_THIS_NUMBER = 1, 1
_LONGEST_PATH = 4096


def refusal(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def as_int(word: int) -> int:
    """Return an argument as the kernel reads one of C's type `int`."""
    return (word + 2**31) % 2**32 - 2**31


class Request:
    def __init__(self, listener: int) -> None:
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(received)
        self._listener = listener
        self._id, self.thread, _, self.number = fields[:4]
        self.arguments = fields[6:]

    def read(self, address: int, size: int) -> bytes:
        """Read the caller's memory. Another thread can change it, so act only on this copy."""
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            # The caller may have ended, and another process have taken its number.
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._id))
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise refusal(errno.EFAULT) from None
        finally:
            os.close(memory)

    def text(self, address: int) -> str:
        return os.fsdecode(self.read(address, _LONGEST_PATH).partition(b"\0")[0])

    def flags_of(self, descriptor: int) -> int:
        with open(f"/proc/{self.thread}/fdinfo/{descriptor}") as file:
            return int(file.read().partition("flags:")[2].split()[0], 8)

    def give(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Copy a descriptor into the caller, in place of `number` if given, and return its own."""
        how = 0 if number is None else _AT_THIS_NUMBER
        added = struct.pack("=Q4I", self._id, how, descriptor, number or 0, flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(added)))

    def answer(self, result: int | None, error: int = 0) -> None:
        """With no result, the kernel makes the call itself, under Landlock."""
        flags = _LET_THROUGH if result is None else 0
        response = struct.pack("=QqiI", self._id, result or 0, -error, flags)
        fcntl.ioctl(self._listener, _SEND, response)
