"""Choose the tests whose result may differ from what is known. When in doubt, choose all."""

import posixpath
from collections.abc import Iterable, Mapping

from msgspec import Struct

from twinrun.checks.tests.inputs import stamp
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.outline import Outline, outline
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.traces import (
    ON_IMPORT,
    Place,
    TraceIndex,
    named_elsewhere,
    stem,
)
from twinrun.source.git import Source
from twinrun.source.git.tree import EXECUTABLE, FILE
from twinrun.source.python.roles import is_prose

_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "build.py", "pdm_build.py")
# Below this, starting pytest-xdist's workers costs more than they save.
_SECONDS_WORTH_WORKERS = 5


class Selection(Struct, frozen=True):
    """A set of the known tests or, where there is a doubt, all of them."""

    bits: int = 0
    doubt: str | None = None
    # The edited modules, as they are now.
    outlines: Mapping[str, Outline] = {}

    def __or__(self, other: "Selection") -> "Selection":
        outlines = {**self.outlines, **other.outlines}
        return Selection(self.bits | other.bits, self.doubt or other.doubt, outlines)


def select(index: TraceIndex, source: Source) -> Selection:
    """Return the tests to run on head: those that the edits reach, and those that always run."""
    reached = reached_by_edits(index, source, changed_files(index, source))
    for path, old in index.stamps.items():
        if stamp(source, path) != old:
            bits = tests_reaching([(path, "")], index)
            reached |= _from_bits(bits, f"{path} is read on import")
    reached |= _from_bits(index.service, "the tests share a service")
    reached |= Selection(index.bits(index.failing))
    if index.has_threshold:
        reached |= Selection(doubt="the coverage threshold needs a full run")
    return reached


def changed_files(index: TraceIndex, source: Source) -> list[str]:
    old, new = index.tree, source.tree
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def reached_by_edits(index: TraceIndex, source: Source, paths: list[str]) -> Selection:
    """Return the tests on which these files of a source may act otherwise than the known ones."""
    reached = Selection()
    if not index.unopened.issuperset(paths):
        reached = _from_bits(index.opaque, "a process is started on import")
    edited: list[Place] = []
    outlines: dict[str, Outline] = {}
    for path in paths:
        if doubt := _doubt_about(path, index, source):
            return Selection(doubt=f"{path} {doubt}")
        reached |= _from_bits(index.reads.get(path, 0), f"{path} is read on import")
        edited.append((path, ""))
        if old := index.outlines.get(path):
            new = outlines[path] = outline(source.read(path) or b"")
            edited += [(path, name) for name in _edited_functions(old, new)]
            if new.skeleton != old.skeleton:
                reached |= _around_test_file(path, old, new, index)
        if reached.doubt:
            return reached
    bits = tests_reaching(edited, index)
    reached |= _from_bits(bits, "changed code runs on import")
    return reached | Selection(outlines=outlines)


def plan_for(selection: Selection, index: TraceIndex, also: Iterable[str] = ()) -> RunPlan:
    """Return a plan for the selected tests, and for those in the files `also`."""
    named = set(also)
    known = [test for test in index.tests if test]
    chosen = {*index.among(selection.bits), *(test for test in known if test.file in named)}
    seconds = sum(index.seconds.get(test.id, 0) for test in chosen)
    return RunPlan(
        skip=tuple(test.id for test in known if test not in chosen),
        files=tuple(sorted({test.file for test in chosen})),
        must_compile=tuple(sorted(selection.outlines)),
        serial=seconds < _SECONDS_WORTH_WORKERS,
    )


def _doubt_about(path: str, index: TraceIndex, source: Source) -> str | None:
    if path not in index.tree:
        return "is new"
    if path not in source.tree:
        return "is gone"
    old, new = index.tree[path][0], source.tree[path].mode
    if old != new or new not in (FILE, EXECUTABLE) or posixpath.basename(path) == "conftest.py":
        return "changed"
    if path in index.opened_unseen:
        return "is opened by compiled code or by another process"
    if path in index.outlines or path in index.reads or _may_be_spared(path, index):
        return None
    return "changed, and tracing cannot tell what it affects"


def _may_be_spared(path: str, index: TraceIndex) -> bool:
    """Tell whether no test can depend on a file that was neither imported nor read."""
    if not index.elsewhere.isdisjoint([*path.split("/")[:-1], stem(path)]):
        return False
    if path.endswith(".py"):
        return not index.has_built_code and posixpath.basename(path) not in _BUILD_SCRIPTS
    return path.endswith(".pyi") or (is_prose(path) and not named_elsewhere([path], index.outlines))


def _around_test_file(path: str, old: Outline, new: Outline, index: TraceIndex) -> Selection:
    """Select a file's own tests, if only they were added, removed or decorated anew."""
    own = [test.id for test in index.tests if test and test.file == path]
    if old.frame != new.frame or not own or named_elsewhere([path], index.outlines):
        return Selection(doubt=f"{path} changed outside the bodies of its functions")
    return Selection(index.bits(own))


def _edited_functions(old: Outline, new: Outline) -> list[str]:
    digests = {name: function.digest for name, function in new.functions.items()}
    return [name for name, each in old.functions.items() if each.digest != digests.get(name)]


def _from_bits(bits: int, doubt: str) -> Selection:
    return Selection(doubt=doubt) if bits & ON_IMPORT else Selection(bits)
