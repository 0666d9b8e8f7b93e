"""Answer each system call that the filter hands over."""

from __future__ import annotations

import contextlib
import errno
import functools
from typing import TYPE_CHECKING, Any, Callable

from . import processes
from .files import HERE, NO_FOLLOW, Files
from .request import Request, as_int, refusal

if TYPE_CHECKING:
    from .sockets import Sockets


class Answers:
    def __init__(self, listener: int, plan: dict[str, Any]) -> None:
        self._listener = listener
        self._names: dict[int, str] = plan["calls"]
        self._files = files = Files(plan["folders"], plan["shared_memory"])
        # Each takes the request and its six arguments.
        self._handlers: dict[str, Callable[[Request, tuple[int, ...]], int | None]] = {
            "chmod": lambda r, a: files.change_mode(r, HERE, a[0], a[1]),
            "fchmod": lambda r, a: files.change_mode(r, a[0], 0, a[1]),
            "fchmodat": lambda r, a: files.change_mode(r, *a[:3]),
            "chown": lambda r, a: files.change_owner(r, HERE, a[0], a[1], a[2], 0),
            "lchown": lambda r, a: files.change_owner(r, HERE, a[0], a[1], a[2], NO_FOLLOW),
            "fchown": lambda r, a: files.change_owner(r, a[0], 0, a[1], a[2], 0),
            "fchownat": lambda r, a: files.change_owner(r, *a[:5]),
            "utimensat": lambda r, a: files.change_times(r, *a[:4]),
            "truncate": lambda r, a: files.truncate(r, *a[:2]),
            "link": lambda r, a: files.link(r, HERE, a[0], HERE, a[1], 0),
            "linkat": lambda r, a: files.link(r, *a[:5]),
            "rename": lambda r, a: files.rename(r, HERE, a[0], HERE, a[1], 0),
            "renameat": lambda r, a: files.rename(r, a[0], a[1], a[2], a[3], 0),
            "renameat2": lambda r, a: files.rename(r, *a[:5]),
            "open": lambda r, a: files.open_shared(r, *a[:3]),
            "openat": lambda r, a: files.open_shared(r, *a[1:4]),
            "unlink": lambda r, a: files.remove_shared(r, a[0]),
            "unlinkat": lambda r, a: files.remove_shared(r, a[1]),
            "socket": lambda r, a: self._sockets.create(r, *a[:2]),
            "bind": lambda r, a: self._sockets.bind(r, *a[1:3]),
            "connect": lambda r, a: self._sockets.connect(r, *a[:3]),
            **dict.fromkeys(plan["aimed"], lambda _, a: _require_inside(as_int(a[0]))),
            "setpriority": lambda _, a: _require_inside(as_int(a[1])),
        }

    def answer_next(self) -> None:
        # The caller can be killed at any moment, and then needs no answer.
        with contextlib.suppress(OSError):
            request = Request(self._listener)
            try:
                result = self._handlers[self._names[request.number]](request, request.arguments)
            except OSError as error:
                request.answer(0, error.errno or errno.ETIMEDOUT)
            except OverflowError:
                request.answer(0, errno.EINVAL)
            else:
                request.answer(result)

    @functools.cached_property
    def _sockets(self) -> Sockets:
        from .sockets import Sockets

        return Sockets(self._files)


def _require_inside(target: int) -> None:
    """Refuse a process outside the sandbox as if there were none. A negative number is a group."""
    if target > 0:
        is_inside = processes.is_inside(target)
    else:
        is_inside = target == 0 or (target != -1 and -target in processes.descendants().values())
    if not is_inside:
        raise refusal(errno.ESRCH)
