"""Choose the tests whose result may differ from what is known. When in doubt, choose all."""

import posixpath
from collections.abc import Iterable, Mapping

from msgspec import Struct

from twinrun.checks.tests.inputs import stamp
from twinrun.checks.tests.layout import is_prose, stem
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.outline import Outline, outline
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.traces import ON_IMPORT, Knowledge, Place, named_elsewhere
from twinrun.source.git import Source
from twinrun.source.git.tree import EXECUTABLE, FILE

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


def select(knowledge: Knowledge, source: Source) -> Selection:
    """The tests to run on head: those that the edits reach, and those that always run."""
    reached = reached_by_edits(knowledge, source, changed_files(knowledge, source))
    for path, old in knowledge.stamps.items():
        if stamp(source, path) != old:
            reached |= _from_bits(int(knowledge.reads[path], 16), f"{path} is read on import")
    reached |= _from_bits(int(knowledge.service, 16), "the tests share a service")
    reached |= Selection(knowledge.bits(knowledge.failing))
    if knowledge.has_threshold:
        reached |= Selection(doubt="the coverage threshold needs a full run")
    return reached


def changed_files(knowledge: Knowledge, source: Source) -> list[str]:
    old, new = knowledge.tree, source.tree
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def reached_by_edits(knowledge: Knowledge, source: Source, paths: list[str]) -> Selection:
    """The tests on which these files of a source may act otherwise than the known ones."""
    reached = Selection()
    if not knowledge.unopened.issuperset(paths):
        reached = _from_bits(int(knowledge.opaque, 16), "a process is started on import")
    edited: list[Place] = []
    outlines: dict[str, Outline] = {}
    for path in paths:
        if doubt := _doubt_about(path, knowledge, source):
            return Selection(doubt=f"{path} {doubt}")
        reached |= _from_bits(int(knowledge.reads.get(path, "0"), 16), f"{path} is read on import")
        if old := knowledge.outlines.get(path):
            new = outlines[path] = outline(source.read(path) or b"", old)
            edited += [(path, name) for name in _edited_functions(old, new)]
            if new.skeleton != old.skeleton:
                reached |= _around_test_file(path, old, new, knowledge)
        if reached.doubt:
            return reached
    bits = tests_reaching(edited, knowledge, outlines)
    reached |= _from_bits(bits, "changed code runs on import, or its result is shared")
    return reached | Selection(outlines=outlines)


def is_unread(path: str, knowledge: Knowledge) -> bool:
    """Whether no edit to a file can matter to any test."""
    if path in knowledge.reads or path in knowledge.outlines:
        return False
    if int(knowledge.opaque, 16) and path not in knowledge.unopened:
        return False
    return knowledge.tree[path][0] == FILE and _may_be_spared(path, knowledge)


def plan_for(selection: Selection, knowledge: Knowledge, also: Iterable[str] = ()) -> RunPlan:
    """The likeliest failures come first: files that failed, were edited, or are named alike."""
    named = set(also)
    known = [test for test in knowledge.tests if test]
    chosen = {*knowledge.among(selection.bits), *(test for test in known if test.file in named)}
    failing = {test.file for test in chosen if test.id in knowledge.failing}
    edited = selection.outlines.keys()
    stems = {stem(path).strip("_") for path in edited}

    def likelihood(file: str) -> tuple[bool, bool, bool]:
        return file in failing, file in edited, any(each in stem(file) for each in stems)

    files = list(dict.fromkeys(test.file for test in known if test in chosen))
    seconds = sum(knowledge.seconds.get(test.id, 0) for test in chosen)
    return RunPlan(
        skip=tuple(test.id for test in known if test not in chosen),
        files=tuple(sorted(files, key=likelihood, reverse=True)),
        must_compile=tuple(sorted(edited)),
        serial=seconds < _SECONDS_WORTH_WORKERS,
    )


def _doubt_about(path: str, knowledge: Knowledge, source: Source) -> str | None:
    if path not in knowledge.tree:
        return "is new"
    if path not in source.tree:
        return "is gone"
    old, new = knowledge.tree[path][0], source.tree[path].mode
    if old != new or new not in (FILE, EXECUTABLE) or posixpath.basename(path) == "conftest.py":
        return "changed"
    if path in knowledge.outlines or path in knowledge.reads or _may_be_spared(path, knowledge):
        return None
    return "changed, and tracing cannot tell what it affects"


def _may_be_spared(path: str, knowledge: Knowledge) -> bool:
    """For a file that was neither imported nor read. Compiled code can open one unseen."""
    if not knowledge.elsewhere.isdisjoint([*path.split("/")[:-1], stem(path)]):
        return False
    if path.endswith(".py"):
        return not knowledge.has_built_code and posixpath.basename(path) not in _BUILD_SCRIPTS
    return is_prose(path) or path.endswith(".pyi")


def _around_test_file(path: str, old: Outline, new: Outline, knowledge: Knowledge) -> Selection:
    """A test that is added, removed or decorated anew concerns only its own file."""
    own = [test.id for test in knowledge.tests if test and test.file == path]
    if old.frame != new.frame or not own or named_elsewhere([path], knowledge.outlines):
        return Selection(doubt=f"{path} changed outside the bodies of its functions")
    return Selection(knowledge.bits(own))


def _edited_functions(old: Outline, new: Outline) -> list[str]:
    digests = {name: function.digest for name, function in new.functions.items()}
    return [name for name, each in old.functions.items() if each.digest != digests.get(name)]


def _from_bits(bits: int, doubt: str) -> Selection:
    return Selection(doubt=doubt) if bits & ON_IMPORT else Selection(bits)
