"""The index of traced runs: which tests touch each function and file, and how each last went.

A set of tests is a number, in which bit 0 stands for code that runs on import and bit N for the
Nth test.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from msgspec import Struct, field

from twinrun.checks.tests.events import Test, Traced, file_span
from twinrun.checks.tests.inputs import stamp
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.selection.outline import Outline, outline
from twinrun.source.git import Source
from twinrun.system import store

ON_IMPORT = 1
ALL_TESTS = ~0

# A file, and a function's name within it. With no name, it is the file as data.
Place = tuple[str, str]

_NEVER_THE_SAME = ("/proc/", "/sys/", "/dev/", "/run/")


class TestSet(int):
    """A set of tests in the index. msgspec cannot store so large a number without a hook."""

    __test__ = False


class TraceIndex(Struct, frozen=True, kw_only=True):
    # The mode and content of each file when it was learned.
    tree: dict[str, tuple[str, str]] = {}
    # None holds the place of a test that has gone.
    tests: list[Test | None] = []
    seconds: dict[str, float] = {}
    skipped: frozenset[str] = frozenset()
    # The signatures of each failing test. They are empty unless it failed alone too.
    failing: dict[str, tuple[str, ...]] = {}
    # Of the files that were imported.
    outlines: dict[str, Outline] = {}
    calls: dict[str, dict[str, TestSet]] = {}
    reads: dict[str, TestSet] = {}
    # Under what each function ran, or each file was read, and whether that may keep the result.
    callers: dict[Place, dict[Place, bool]] = {}
    # The functions whose results a descriptor may keep in an attribute.
    attributes: frozenset[Place] = frozenset()
    # Files that were read but are not source, with their size and time.
    stamps: dict[str, str] = {}
    # Tests that started a process, and those that used a service.
    opaque: TestSet = field(default_factory=TestSet)
    service: TestSet = field(default_factory=TestSet)
    # The files that compiled code or another process opened, and those that surely stayed closed.
    opened_unseen: frozenset[str] = frozenset()
    unopened: frozenset[str] = frozenset()
    # Top-level modules that came from outside the repository, perhaps from a copy of it.
    elsewhere: frozenset[str] = frozenset()
    # Whether compiled or generated modules were loaded, which any file may have gone into.
    has_built_code: bool = False
    has_threshold: bool = False
    # The modules that were imported by a name in a string, as a framework loads its settings.
    loaded_by_name: frozenset[str] = frozenset()
    # The test files that no code names, and so none imports.
    private_files: frozenset[str] = frozenset()
    version: str | None = None
    configuration: str | None = None

    def bits(self, wanted: Iterable[str]) -> int:
        names = set(wanted)
        return sum(2 << n for n, test in enumerate(self.tests) if test and test.id in names)

    def among(self, bits: int) -> list[Test]:
        known = (2 << len(self.tests)) - 1
        flags = f"{(bits & known) >> 1:b}"[::-1]
        return [test for test, flag in zip(self.tests, flags, strict=False) if test and flag == "1"]

    def runners(self, place: Place) -> int:
        """Return the tests that ran a function, or read a file."""
        path, name = place
        return self.calls.get(path, {}).get(name, 0) if name else self.reads.get(path, 0)

    @property
    def total(self) -> int:
        return sum(test is not None for test in self.tests)


def stem(path: str) -> str:
    return PurePosixPath(path).stem


def learn(
    run: Run,
    source: Source,
    failing: Mapping[str, tuple[str, ...]],
    before: TraceIndex,
    *,
    collected: Iterable[str] | None,
    outlined: Mapping[str, Outline],
) -> TraceIndex:
    """Add a run of the files `collected` to what was known. A run of all replaces it.

    `outlined` holds the files of this source that selection has already read.
    """
    tree = {path: (entry.mode, entry.oid) for path, entry in source.tree.items()}
    old = TraceIndex() if collected is None else before
    loaded = {path for trace in run.traces for path in trace.loaded} | old.outlines.keys()
    outlines = {
        path: before.outlines[path]
        if path in before.outlines and before.tree.get(path) == tree[path]
        else outlined.get(path) or outline(source.read(path) or b"")
        for path in loaded & tree.keys()
    }
    tests = _merged(old.tests, run.tests, set(collected or ()))
    touches = _Touches(old, outlines, tests, {test.file for test in run.tests.values()})
    for trace in run.traces:
        touches.add(trace)
    written = {path for trace in run.traces for path in trace.written}
    for path in loaded - tree.keys():
        touches.reads[path] |= ON_IMPORT
    closed = frozenset(path for path, count in run.opened.items() if not count)
    transient = (*_NEVER_THE_SAME, str(store.cache_dir()))
    outside = {
        path
        for path in touches.reads.keys() - tree.keys() - written
        if not path.startswith(transient) and not source.is_untrusted
    }
    return TraceIndex(
        tree=tree,
        tests=tests,
        seconds=old.seconds | run.seconds,
        skipped=old.skipped - run.seconds.keys() | run.skipped,
        failing=dict(failing),
        outlines=outlines,
        calls={path: _stored(calls) for path, calls in touches.calls.items()},
        reads=_stored({p: bits for p, bits in touches.reads.items() if p in tree or p in outside}),
        callers=touches.callers,
        attributes=frozenset(touches.attributes),
        stamps={path: stamp(source, path) for path in outside},
        opaque=TestSet(touches.opaque),
        service=TestSet(touches.service),
        opened_unseen=old.opened_unseen | _opened_unseen(run),
        unopened=closed if collected is None else old.unopened & closed,
        elsewhere=old.elsewhere.union(*(trace.elsewhere for trace in run.traces)),
        has_built_code=old.has_built_code
        or bool(loaded - tree.keys() - written)
        or any(trace.native for trace in run.traces),
        has_threshold=old.has_threshold or bool(run.coverage and run.coverage.threshold),
        loaded_by_name=old.loaded_by_name.union(*(trace.by_name for trace in run.traces))
        - {test.file for test in tests if test and test.line},
        private_files=(old.private_files - set(collected or ())) | touches.private,
        version=run.version or before.version,
        configuration=run.configuration or before.configuration,
    )


class _Touches:
    """Gathers what each test touched. That only grows, since a partial run warms other caches."""

    def __init__(
        self,
        old: TraceIndex,
        outlines: dict[str, Outline],
        tests: list[Test | None],
        collected: set[str],
    ) -> None:
        self._outlines = outlines
        self._tests = {test.id: 2 << n for n, test in enumerate(tests) if test}
        # What runs as a test file is imported matters to its own tests, if it keeps to itself.
        self._files: dict[str, int] = defaultdict(int)
        self.private = (collected & outlines.keys()) - named_elsewhere(collected, outlines)
        for test in tests:
            if test and test.file in self.private and not outlines[test.file].has_effects:
                self._files[file_span(test.file)] |= self._tests[test.id]
        self._test_files = collected | {test.file for test in tests if test}
        self._known = old.callers
        self.callers = {callee: dict(callers) for callee, callers in old.callers.items()}
        self.attributes = set(old.attributes)
        self.calls = {path: _loaded(calls) for path, calls in old.calls.items()}
        self.reads = _loaded(old.reads)
        self.opaque, self.service = int(old.opaque), int(old.service)

    def add(self, trace: Traced) -> None:
        # What a shared fixture touched, each test that uses it touched.
        users = self._files.copy()
        for name, span in trace.spans.items():
            for fixture in span.uses:
                users[fixture] |= self._tests.get(name, ON_IMPORT)
        places = [self._place(path, line) for path, line in trace.functions]
        runners = [0] * len(places)
        for name, span in trace.spans.items():
            bits = self._tests.get(name) or users.get(name) or ON_IMPORT
            for position in span.calls:
                runners[position] |= bits
            for path in span.reads:
                self.reads[path] |= bits
            self.opaque |= bits if span.opaque else 0
            self.service |= bits if span.service else 0
        for place, bits in zip(places, runners, strict=True):
            if place:
                self.calls.setdefault(place[0], defaultdict(int))[place[1]] |= bits
        for callee, caller, may_keep in trace.callers:
            self._add_caller(places[callee], places[caller], may_keep)
        for path, readers in trace.readers.items():
            for reader in readers:
                self._add_caller((path, ""), places[reader], may_keep=True)
        self.attributes.update(filter(None, (places[each] for each in trace.attributes)))

    def _add_caller(self, callee: Place | None, caller: Place | None, may_keep: bool) -> None:
        # A run of a few tests finds every cache cold, so what a fuller run showed stands.
        if not callee or not caller or caller in (callee, *self._known.get(callee, ())):
            return
        # What a test hands to the project as a callback is that test's own.
        if callee[0] not in self._test_files or caller[0] == callee[0]:
            callers = self.callers.setdefault(callee, {})
            callers[caller] = may_keep or callers.get(caller, False)

    def _place(self, path: str, line: int) -> Place | None:
        if path not in self._outlines:
            return path, f"line {line}"
        function = self._outlines[path].function_at(line)
        return (path, function) if function else None


def _opened_unseen(run: Run) -> set[str]:
    """Return the files that were opened more often than Python's own calls explain."""
    seen = sum((Counter(trace.opened) for trace in run.traces), Counter[str]())
    return {path for path, count in run.opened.items() if count > seen[path]}


def named_elsewhere(paths: Iterable[str], outlines: Mapping[str, Outline]) -> set[str]:
    """Return those of some files that code names, and so may import or look at."""
    words = "".join(part for each in outlines.values() for part in each.mentions)
    return {
        path for path in paths if all(f" {w} " in words for w in re.findall(r"\w+", stem(path)))
    }


def _merged(old: list[Test | None], found: dict[str, Test], files: set[str]) -> list[Test | None]:
    known = {test.id for test in old if test}
    kept = [test and found.get(test.id, None if test.file in files else test) for test in old]
    return [*kept, *(test for test in found.values() if test.id not in known)]


def _stored(sets: Mapping[str, int]) -> dict[str, TestSet]:
    return {name: TestSet(bits) for name, bits in sets.items()}


def _loaded(sets: Mapping[str, int]) -> dict[str, int]:
    return defaultdict(int, sets)
