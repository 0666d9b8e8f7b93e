"""Run reproductions as a user would: untraced, each as `__main__` of a process of its own."""

from __future__ import annotations

import contextlib
import datetime
import faulthandler
import gc
import os
import signal
import sys
import time
import types
from typing import Any

from .forks import in_forks
from .project import ProjectModules


def main(setup: dict[str, Any]) -> None:
    for name, value in setup["variables"].items():
        os.environ.pop(name, None)
        os.environ.update({name: value} if value else {})
    time.tzset()
    if setup["clock_shift"]:
        _shift_clock(setup["clock_shift"])
    faulthandler.dump_traceback_later = _limit_processor_time
    project = ProjectModules(setup)
    # Only what every script would import anyway.
    project.load(
        [name for name in sorted(project.packages) if all(name in s for s in setup["scripts"])]
    )
    gc.freeze()
    results = in_forks(setup["scripts"], _passes, seconds=setup["seconds"], alone=True)
    with open(setup["answer"], "wb") as file:
        file.write(b"[" + b",".join(results) + b"]")
    os._exit(0)


def _passes(script: str) -> bool:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        exec(compile(script, "<reproduction>", "exec", dont_inherit=True), vars(module))
    except BaseException:
        return False
    return True


def _limit_processor_time(timeout: float, *_: object, **__: object) -> None:
    """Limit processor time, since on a busy machine a slow call would look endless."""
    signal.setitimer(signal.ITIMER_VIRTUAL, 1.5 * timeout)
    signal.setitimer(signal.ITIMER_REAL, 20 * timeout)


def _shift_clock(seconds: float) -> None:
    """Move the clock forward, since a reproduction must hold on another day too."""
    now = time.time
    time.time = lambda: now() + seconds
    time.time_ns = lambda: int(time.time() * 1e9)
    for name in ("gmtime", "localtime"):
        convert = getattr(time, name)
        setattr(time, name, lambda at=None, to=convert: to(time.time() if at is None else at))
    with contextlib.suppress(ImportError, AttributeError):
        import ctypes

        # A built-in class refuses new attributes, and a subclass would show in results.
        members = gc.get_referents(vars(datetime.datetime))[0]
        members["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
        members["utcnow"] = classmethod(lambda cls: cls.utcfromtimestamp(time.time()))
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))
