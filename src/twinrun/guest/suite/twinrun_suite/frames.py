"""Tell from the stack on whose behalf a module is run, a file is opened or a folder is listed."""

from __future__ import annotations

import os
import re
import sys
from itertools import dropwhile, takewhile
from types import CodeType, FrameType
from typing import Iterator, Mapping

from .calls import is_runner

_HERE = os.path.dirname(__file__)
_STANDARD = os.path.dirname(os.__file__) + os.sep
_FINDER = re.compile(r"importlib|_pytest|unittest.loader|pkg_resources|coverage")
_SOURCE_LOADERS = ("<frozen ", "/importlib/", "/_pytest/", "/py/_", "/coverage/")


def importer() -> str:
    """Return the file that asked for the module which is about to run."""
    return next((path for path in _files() if not path.startswith("<frozen ")), "<none>")


def is_listed_as_data() -> bool:
    """Tell whether a folder is listed for another reason than to find modules or tests."""
    callers = (path for path in _files() if _FINDER.search(path) or not _is_standard(path))
    return not _FINDER.search(next(callers, ""))


def opener() -> str:
    """Return the file that called `open`, or had `pathlib` do so."""
    helpers = ("pathlib", "_local")
    found = next((p for p in _files() if not os.path.basename(p).startswith(helpers)), "")
    return found.replace("\\", "/")


def is_source_loader(path: str) -> bool:
    return any(part in path for part in _SOURCE_LOADERS)


def readers(own: Mapping[str, object]) -> Iterator[CodeType]:
    """Yield the callers of `open`, up to the project's nearest, without Python's own."""
    for code in takewhile(_is_not_runner, dropwhile(is_runner, _callers())):
        if not _is_standard(code.co_filename):
            yield code
        if own[code.co_filename]:
            return


def _callers() -> Iterator[CodeType]:
    """Yield the code of each frame above the tracer's own."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_HERE):
        frame = frame.f_back
    while frame:
        yield frame.f_code
        frame = frame.f_back


def _is_not_runner(code: CodeType) -> bool:
    return not is_runner(code)


def _files() -> Iterator[str]:
    return (code.co_filename for code in _callers())


def _is_standard(path: str) -> bool:
    return path.startswith((_STANDARD, "<")) and "site-packages" not in path
