"""Learn what each test touches: the project's functions, files, subprocesses and services."""

from __future__ import annotations

import os
import re
import sys
import weakref
from collections import Counter
from contextlib import contextmanager
from os import O_RDWR, O_TRUNC, O_WRONLY, fsdecode, getcwd
from os.path import basename, dirname, exists, isabs, islink, join, normpath, realpath, split
from threading import get_ident
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

from .callers import Callers
from .calls import (
    CacheHits,
    Lines,
    MonitoredCalls,
    ProfiledCalls,
    first_caller,
    is_runner,
    monitoring,
    nested,
)
from .contacts import Contacts, has_native_client
from .plan import Plan

# The span of all that runs on import or outside any test, and so may matter to every test.
SHARED = ""
# The same, for an import that a test sets off.
_LATE = "late import"
_FILE = "file "
# The span of a row of tests that are not followed. It is dropped.
_UNTRACED = "untraced"

_FINDER = re.compile(r"importlib|_pytest|unittest.loader|pkg_resources|coverage")
_STANDARD = dirname(os.__file__) + os.sep
_SOURCE_LOADERS = ("<frozen ", "/importlib/", "/_pytest/", "/py/_", "/coverage/")


class Span:
    """What one test, one shared fixture or the imports touched."""

    def __init__(self) -> None:
        self.calls: set[int] = set()
        self.reads: set[str] = set()
        self.uses: set[str] = set()
        # It did something that tracing cannot follow, such as starting a process.
        self.opaque = False
        self.service = False


class Tracer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._root = plan.root + os.sep
        self._thread = get_ident()
        self._names: dict[str, str | None] = {}
        self._folders: dict[str, str] = {}
        self._functions: dict[tuple[str, int], int] = {}
        # By id: the number of each code object that has one, and the object, to keep its id.
        self._numbers: dict[int, tuple[int, CodeType]] = {}
        self._spans = {SHARED: Span()}
        self._stack = [SHARED]
        self._loaded: set[str] = set()
        self._by_name: set[str] = set()
        self._sources: list[tuple[Span, str]] = []
        self._written: set[str] = set()
        self._contacts = Contacts()
        self._opened: Counter[str] = Counter()
        self._callers = Callers(self._number_of)
        self._hits = CacheHits()
        # The modules that were loaded before tracing began cannot be followed.
        early = map(_file_of, list(sys.modules.values()))
        self._spans[SHARED].reads.update(path for path in early if path and self._name(path))
        self._calls = (MonitoredCalls if monitoring else ProfiledCalls)(self._is_own)
        wanted = {plan.absolute(name): set(lines) for name, lines in plan.lines.items()}
        self._lines = Lines(wanted) if wanted else None
        self._handlers: dict[str, Callable[..., None]] = {
            "exec": self._on_exec,
            "open": self._on_open,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "code.__new__": self._on_code_copy,
            "sqlite3.connect": self._on_database,
            **self._contacts.handlers,
        }
        sys.addaudithook(_hook(self._handlers, self._lose_track))

    @property
    def _span(self) -> Span:
        return self._spans[self._stack[-1]]

    @property
    def _is_importing(self) -> bool:
        return self._stack[-1] in (SHARED, _LATE) or self._stack[-1].startswith(_FILE)

    @contextmanager
    def collecting(self, file: str) -> Iterator[None]:
        self.enter(_FILE + file)
        try:
            yield
        finally:
            self.leave(_FILE + file)

    def begin_test(self, test: str) -> None:
        if test not in self._plan.untraced:
            self.leave(_UNTRACED)
            self.enter(test)
        elif _UNTRACED not in self._stack:
            self.enter(_UNTRACED)

    def enter(self, name: str) -> None:
        self._settle()
        self._spans.setdefault(name, Span())
        self._stack.append(name)
        self._pause_if_untraced()

    def leave(self, name: str) -> None:
        if name in self._stack[1:]:
            self._settle()
            while self._stack.pop() != name:
                pass
            self._pause_if_untraced()

    def uses(self, test: str, fixtures: set[str]) -> None:
        if test in self._spans:
            self._spans[test].uses |= fixtures & self._spans.keys()

    def forgive_processes(self) -> None:
        self._settle()
        self._spans[SHARED].opaque = False
        self._handlers.clear()

    def finish(self) -> dict[str, object]:
        self._settle()
        self._calls.stop()
        self._handlers.clear()
        if has_native_client():
            self._spans[SHARED].service = True
        for span, path in self._sources:
            if (name := self._name(path)) and name not in self._loaded:
                span.reads.add(path)
        inputs = {path for span in self._spans.values() for path in span.reads}
        names = {path: self._input_names(path) for path in inputs}
        origins = {name: _file_of(module) for name, module in list(sys.modules.items())}
        lines = self._lines.seen if self._lines and self._lines.intact else {}
        return {
            "functions": list(self._functions),
            **self._callers.fields(names),
            "opened": {
                name: count for path, count in self._opened.items() for name in names.get(path, ())
            },
            "spans": {
                name: {
                    **vars(span),
                    "calls": list(span.calls),
                    "reads": [each for path in span.reads for each in names[path]],
                    "uses": list(span.uses),
                }
                for name, span in self._spans.items()
                if name != _UNTRACED
            },
            "loaded": sorted(self._loaded),
            "by_name": sorted(self._by_name),
            "written": [self._plan.relative(p) for p in self._written if p in inputs],
            "elsewhere": [
                n for n, p in origins.items() if p and "." not in n and not self._name(p)
            ],
            "native": any(p.endswith((".so", ".pyd")) and self._name(p) for p in origins.values()),
            "lines": {self._plan.relative(path): sorted(seen) for path, seen in lines.items()},
        }

    def _pause_if_untraced(self) -> None:
        if self._stack[-1] == _UNTRACED:
            self._calls.pause()
            if self._lines:
                self._lines.pause()

    def _settle(self) -> None:
        """Credit all that happened since the last boundary to the current span."""
        span = self._span
        span.opaque |= self._contacts.started_process(is_importing=self._is_importing)
        span.opaque |= not self._calls.intact
        span.service |= self._contacts.used_service()
        ran, pairs = self._calls.drain()
        pairs = [pair for pair in pairs if self._is_own(pair[0]) and _is_function(pair[1])]
        for _, caller in pairs:
            self._number_of(caller)
        called = {
            self._number_of(code)
            for code in (*ran, *self._hits.drain())
            if id(code) in self._numbers or (self._is_own(code) and _is_function(code))
        }
        span.calls |= called
        self._callers.add_calls(() if self._stack[-1] == _UNTRACED else pairs, called)
        if self._lines:
            self._lines.renew()

    def _is_own(self, code: CodeType) -> bool:
        path = code.co_filename
        return bool(self._names[path] if path in self._names else self._name(path))

    def _number_of(self, code: CodeType) -> int:
        """Number a function. A library's is followed from then on, as it may keep a result."""
        if id(code) not in self._numbers:
            name = self._name(code.co_filename)
            place = name or code.co_filename, code.co_firstlineno
            self._numbers[id(code)] = self._functions.setdefault(place, len(self._functions)), code
            if not name:
                self._calls.watch(code)
        return self._numbers[id(code)][0]

    def _name(self, path: str) -> str | None:
        """Return the path from the repository root of a file of the project."""
        if path not in self._names:
            real = "" if path.startswith("<") else self._real(path)
            is_own = real.startswith(self._root) and "site-packages" not in real
            self._names[path] = self._plan.relative(real) if is_own else None
        return self._names[path]

    def _real(self, path: str) -> str:
        """Resolve a path, and each folder only once, since many modules share a few."""
        folder, name = split(path)
        if islink(path) or not isabs(path):
            return realpath(path)
        if folder not in self._folders:
            self._folders[folder] = realpath(folder)
        return join(self._folders[folder], name)

    def _input_names(self, path: str) -> set[str]:
        """Return a file's names: two for a link. Those outside the repository stay absolute."""
        passed_over = (sys.prefix + os.sep, join(sys.base_prefix, "lib"), self._plan.scratch)
        return {
            self._plan.relative(each)
            for each in (path, realpath(path))
            if "site-packages" not in each and not each.startswith(passed_over)
        }

    def _lose_track(self) -> None:
        self._span.opaque = True

    def _on_exec(self, code: object) -> None:
        name = self._name(code.co_filename) if isinstance(code, CodeType) else None
        if not name or not isinstance(code, CodeType):
            return
        self._loaded.add(name)
        importer = first_caller(lambda path: not path.startswith("<frozen "))
        if not self._name(importer):
            self._by_name.add(name)
        for span in set(self._stack) - {SHARED, _LATE}:
            if not span.startswith(_FILE):
                # No other import may show that the module no longer loads.
                self._spans[span].reads.add(code.co_filename)
        for each in nested(code):
            self._calls.watch(each)
        if self._lines:
            self._lines.watch(code, self._plan.absolute(name))
        if self._stack[-1] not in (SHARED, _LATE, _FILE + name):
            self._share_import()

    def _share_import(self) -> None:
        """Credit an import to every test, though only the first one to need it runs it."""
        locks = list(sys.modules["_frozen_importlib"]._module_locks.values())
        if locks and get_ident() == self._thread:
            span = SHARED if self._is_importing else _LATE
            self.enter(span)
            # Python holds the newest lock for just as long as this import takes.
            weakref.finalize(locks[-1](), self.leave, span).atexit = False
        elif locks:
            self._spans[SHARED].reads.update(map(self._plan.absolute, self._loaded))

    def _on_code_copy(self, _bytecode: object, path: str, *_: object) -> None:
        if monitoring and self._name(path):
            self._spans[SHARED].reads.add(path)

    def _on_open(self, file: Any, mode: object, flags: int) -> None:
        if isinstance(file, int):
            return
        path = fsdecode(file)
        if "__pycache__" in path or ".pyc" in path:
            return
        if mode is None and sys._getframe(2).f_code.co_filename.endswith("shutil.py"):
            # `rmtree` names each folder from the one above it.
            return
        path = normpath(path if isabs(path) else join(getcwd(), path))
        if flags & (O_WRONLY | O_RDWR):
            self._written.add(path)
        if flags & (O_WRONLY | O_TRUNC):
            return
        if path.endswith(".py") and self._is_loading(path):
            self._sources.append((self._span, path))
        else:
            self._span.reads.add(path)
            if self._name(path):
                self._opened[path] += 1
                self._callers.add_read(path, self._readers())

    def _readers(self) -> Iterator[CodeType]:
        """Yield the callers of `open`, up to the project's nearest, without Python's own."""
        frame: FrameType | None = sys._getframe()
        while frame and is_runner(frame.f_code):
            frame = frame.f_back
        while frame and not is_runner(frame.f_code):
            code, frame = frame.f_code, frame.f_back
            path = code.co_filename
            if "site-packages" in path or not path.startswith((_STANDARD, "<")):
                yield code
            if self._is_own(code):
                return

    def _on_listing(self, folder: Any) -> None:
        if not isinstance(folder, (str, os.PathLike)):
            return
        path = normpath(join(getcwd(), folder))
        if not exists(path) or ((path + os.sep).startswith(self._root) and _is_listed_as_data()):
            self._span.reads.add(path)

    def _is_loading(self, path: str) -> bool:
        """Tell whether source is read to be run or shown in a traceback, rather than as data."""
        frame = sys._getframe(3)
        while frame.f_back and basename(frame.f_code.co_filename).startswith(("pathlib", "_local")):
            frame = frame.f_back
        caller = frame.f_code.co_filename.replace("\\", "/")
        if caller.endswith("tokenize.py"):
            return self._is_importing or not self._name(path)
        return any(part in caller for part in _SOURCE_LOADERS)

    def _on_database(self, database: Any) -> None:
        path = fsdecode(database)
        if path and "memory" not in path:
            path = path[5:].partition("?")[0] if path.startswith("file:") else path
            self._span.reads.add(normpath(join(getcwd(), path)))


def _is_listed_as_data() -> bool:
    """Tell whether a folder is listed for another reason than to find modules or tests."""
    return not _FINDER.search(first_caller(_is_beyond_plumbing))


def _is_beyond_plumbing(path: str) -> bool:
    is_plumbing = path.startswith((_STANDARD, "<frozen ")) and "site-packages" not in path
    return not is_plumbing or bool(_FINDER.search(path))


def _is_function(code: CodeType) -> bool:
    return code.co_name != "<module>"


def _hook(
    handlers: dict[str, Callable[..., None]], on_error: Callable[[], None]
) -> Callable[[str, tuple[Any, ...]], None]:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:
                handlers[event](*arguments)
            except Exception:
                on_error()

    return audit


def _file_of(module: object) -> str:
    # Not by `getattr`, which would wake a lazy module.
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return path if isinstance(path, str) else ""
