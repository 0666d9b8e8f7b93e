"""Learn what each test touches: the project's functions, files, subprocesses and services."""

from __future__ import annotations

import os
import sys
import weakref
from collections import Counter
from contextlib import contextmanager
from os import O_RDWR, O_TRUNC, O_WRONLY, fsdecode, getcwd
from os.path import exists, isabs, islink, join, normpath, realpath, split
from threading import get_ident
from types import CodeType
from typing import Any, Callable, Iterator

from . import frames
from .callers import Callers
from .calls import (
    ByFile,
    CacheHits,
    MonitoredCalls,
    ProfiledCalls,
    key_of,
    monitoring,
    nested,
)
from .contacts import Contacts, has_native_client
from .lines import Lines
from .plan import Plan

# The span of all that runs on import or outside any test, and so may matter to every test.
SHARED = ""
# The same, for an import that a test sets off.
_LATE = "late import"
_FILE = "file "
# The span of a row of tests that are not followed. It is dropped.
_UNTRACED = "untraced"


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
        # The path from the repository root of each file of the project.
        self._names = ByFile(self._find_name)
        self._folders: dict[str, str] = {}
        self._functions: dict[tuple[str, int], int] = {}
        # By key: the number of each code object that has one. It is kept, so that its key stays.
        self._numbers: dict[int, int] = {}
        self._kept: list[CodeType] = []
        self._spans = {SHARED: Span()}
        self._stack = [SHARED]
        self._is_following = True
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
        self._spans[SHARED].reads.update(path for path in early if path and self._names[path])
        self._calls = (MonitoredCalls if monitoring else ProfiledCalls)(self._names)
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

    @contextmanager
    def following(self, is_on: bool) -> Iterator[None]:
        """See the calls in a block, or save the time that it takes."""
        was_on, self._is_following = self._is_following, is_on
        self._switch()
        try:
            yield
        finally:
            self._is_following = was_on
            self._switch()

    def is_own(self, function: object) -> bool:
        code = getattr(function, "__code__", None)
        return bool(code and self._names[code.co_filename])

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
        self._switch()

    def leave(self, name: str) -> None:
        if name in self._stack[1:]:
            self._settle()
            while self._stack.pop() != name:
                pass
            self._switch()

    def uses(self, test: str, fixtures: set[str]) -> None:
        if test in self._spans:
            self._spans[test].uses |= fixtures & self._spans.keys()

    def forgive_processes(self) -> None:
        self._settle()
        self._spans[SHARED].opaque = False
        self._handlers.clear()

    def finish(self) -> dict[str, object]:
        self._settle()
        self._switch()
        self._calls.stop()
        self._handlers.clear()
        if has_native_client():
            self._spans[SHARED].service = True
        for span, path in self._sources:
            if (name := self._names[path]) and name not in self._loaded:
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
                n for n, p in origins.items() if p and "." not in n and not self._names[p]
            ],
            "native": any(p.endswith((".so", ".pyd")) and self._names[p] for p in origins.values()),
            "lines": {self._plan.relative(path): sorted(seen) for path, seen in lines.items()},
        }

    def _switch(self) -> None:
        is_on = self._is_following and self._stack[-1] != _UNTRACED
        self._calls.switch(is_on)
        if self._lines:
            self._lines.switch(is_on)

    def _settle(self) -> None:
        """Credit all that happened since the last boundary to the current span."""
        span = self._span
        span.opaque |= self._contacts.started_process(is_importing=self._is_importing)
        span.opaque |= not self._calls.intact
        span.service |= self._contacts.used_service()
        ran, pairs = self._calls.drain()
        ran.update((key_of(code), code) for code in self._hits.drain())
        fresh = {
            key: pair
            for key, pair in pairs.items()
            if key not in self._callers.settled
            and self._names[pair[0].co_filename]
            and _is_function(pair[1])
        }
        for key, code in ran.items():
            if key not in self._numbers and self._names[code.co_filename] and _is_function(code):
                self._number_of(code)
        for _, caller in fresh.values():
            self._number_of(caller)
        called = {self._numbers[key] for key in ran if key in self._numbers}
        span.calls |= called
        self._callers.add_calls({} if self._stack[-1] == _UNTRACED else fresh, called)

    def _number_of(self, code: CodeType) -> int:
        """Number a function. A library's is followed from then on, as it may keep a result."""
        if (key := key_of(code)) not in self._numbers:
            name = self._names[code.co_filename]
            place = name or code.co_filename, code.co_firstlineno
            self._numbers[key] = self._functions.setdefault(place, len(self._functions))
            self._kept.append(code)
            if not name:
                self._calls.watch(code)
        return self._numbers[key]

    def _find_name(self, path: str) -> str | None:
        real = "" if path.startswith("<") else self._real(path)
        is_own = real.startswith(self._root) and "site-packages" not in real
        return self._plan.relative(real) if is_own else None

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
        name = self._names[code.co_filename] if isinstance(code, CodeType) else None
        if not name or not isinstance(code, CodeType):
            return
        self._loaded.add(name)
        if not self._names[frames.importer()]:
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
        if monitoring and self._names[path]:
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
            if self._names[path]:
                self._opened[path] += 1
                self._callers.add_read(path, frames.readers(self._names))

    def _on_listing(self, folder: Any) -> None:
        if not isinstance(folder, (str, os.PathLike)):
            return
        path = normpath(join(getcwd(), folder))
        if not exists(path) or (
            (path + os.sep).startswith(self._root) and frames.is_listed_as_data()
        ):
            self._span.reads.add(path)

    def _is_loading(self, path: str) -> bool:
        """Tell whether source is read to be run or shown in a traceback, rather than as data."""
        caller = frames.opener()
        if caller.endswith("tokenize.py"):
            return self._is_importing or not self._names[path]
        return frames.is_source_loader(caller)

    def _on_database(self, database: Any) -> None:
        path = fsdecode(database)
        if path and "memory" not in path:
            path = path[5:].partition("?")[0] if path.startswith("file:") else path
            self._span.reads.add(normpath(join(getcwd(), path)))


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
