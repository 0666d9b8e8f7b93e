"""Choose the tests whose result may differ from what is known. When in doubt, choose all."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from twinrun.checks.tests.inputs import stamp
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.selection.edits import (
    is_same_on_import,
    is_test,
    only_adds_tests,
    without_tests,
)
from twinrun.checks.tests.selection.names import NameFollower, UnboundedError, module_word
from twinrun.checks.tests.selection.outline import Outline, outline
from twinrun.checks.tests.selection.reach import tests_reaching
from twinrun.checks.tests.selection.traces import (
    ON_IMPORT,
    TraceIndex,
    named_elsewhere,
    stem,
)
from twinrun.source.git import Source
from twinrun.source.git.tree import EXECUTABLE, FILE
from twinrun.source.python.roles import FileRoles, is_prose

_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "build.py", "pdm_build.py")
# Below this, starting pytest-xdist's workers costs more than they save.
_SECONDS_WORTH_WORKERS = 5
_LOOKS_THROUGH = re.compile(
    r" (dir|vars|getmembers|__all__|import_module|iter_modules|walk_packages) "
)


class Selection(Struct, frozen=True):
    """A set of the known tests or, where there is a doubt, all of them."""

    bits: int = 0
    doubt: str | None = None
    # The edited modules, as they are now.
    outlines: Mapping[str, Outline] = {}
    # The files that may hold tests which are not yet known.
    files: frozenset[str] = frozenset()
    # Whether every test file must be imported, since any import may now fail or make other tests.
    imports_all: bool = False

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(
            self.bits | other.bits,
            self.doubt or other.doubt,
            {**self.outlines, **other.outlines},
            self.files | other.files,
            self.imports_all or other.imports_all,
        )


def select(index: TraceIndex, source: Source) -> Selection:
    """Return the tests to run on head: those that the edits reach, and those that always run."""
    try:
        reached = _reached_by_edits(index, source, changed_files(index, source))
    except UnboundedError as error:
        return Selection(doubt=str(error))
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


def running_lines(
    lines: Mapping[str, Iterable[int]], index: TraceIndex, edited: Mapping[str, Outline]
) -> Selection:
    """Return the tests that may run some lines of head."""
    found = Selection()
    for path, numbers in lines.items():
        known = edited.get(path) or index.outlines.get(path) or Outline()
        for name in set(map(known.function_at, numbers)):
            bits = index.runners((path, name)) if name else 0
            is_on_import = bool(bits & ON_IMPORT) or not bits
            found |= Selection(
                bits & ~ON_IMPORT | index.runners((path, "")), imports_all=is_on_import
            )
    return found


def plan_for(selection: Selection, index: TraceIndex, also: Iterable[str] = ()) -> RunPlan:
    """Return a plan for the selected tests, and for those in the files `also`."""
    named = set(also)
    known = [test for test in index.tests if test]
    chosen = {*index.among(selection.bits), *(test for test in known if test.file in named)}
    seconds = sum(index.seconds.get(test.id, 0) for test in chosen)
    files = tuple(sorted(selection.files.union(test.file for test in chosen)))
    return RunPlan(
        skip=tuple(test.id for test in known if test not in chosen),
        files=None if selection.imports_all else files,
        must_compile=tuple(sorted(selection.outlines)),
        serial=seconds < _SECONDS_WORTH_WORKERS,
    )


def _reached_by_edits(index: TraceIndex, source: Source, paths: list[str]) -> Selection:
    """Return the tests on which these files of a source may act otherwise than the known ones."""
    for path in paths:
        if doubt := _doubt_about(path, index, source):
            raise UnboundedError(f"{path} {doubt}")
    new = [path for path in paths if path not in index.tree]
    modules = (p for p in paths if p in index.outlines or (p in new and p.endswith(".py")))
    outlines = {path: outline(source.read(path) or b"") for path in modules}
    reached = Selection(outlines=outlines, files=frozenset(new))
    if not index.unopened.issuperset(paths):
        reached |= _from_bits(index.opaque, "a process is started on import")
    files = [*paths, *(_nearest_known_folder(path, index) for path in new)]
    for path in files:
        reached |= _from_bits(index.reads.get(path, 0), f"{path} is read on import")
    follower, roles = NameFollower(index, outlines, source.tree), FileRoles(source)
    for path, now in outlines.items():
        was = index.outlines.get(path) or Outline()
        follower.places.update((path, name) for name in _edited_functions(was, now))
        if roles.is_test_file(path):
            reached |= _around_test_file(path, was, now, index, follower)
        elif not is_same_on_import(was, now):
            follower.follow_edits(path, was, now)
            reached |= Selection(_reading_any_name(index), imports_all=True)
        if path in new:
            follower.follow_word(module_word(path))
    bits = tests_reaching([*((path, "") for path in files), *follower.places], index)
    return reached | _from_bits(bits, "changed code runs on import") | _in(follower.files, index)


def _doubt_about(path: str, index: TraceIndex, source: Source) -> str | None:
    if path not in source.tree:
        return "is gone"
    mode, name = source.tree[path].mode, posixpath.basename(path)
    is_new = path not in index.tree
    if mode not in (FILE, EXECUTABLE) or name == "conftest.py":
        return "is new" if is_new else "changed"
    if is_new:
        # It would turn a folder of modules into a package, and so rename them.
        is_package = name == "__init__.py" and _nearest_known_folder(path, index) == _folder(path)
        return None if _may_be_spared(path, index) and not is_package else "is new"
    if mode != index.tree[path][0]:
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


def _folder(path: str) -> str:
    return posixpath.dirname(path) or "."


def _nearest_known_folder(path: str, index: TraceIndex) -> str:
    """Return the folder whose listing a new file changes."""
    folder = _folder(path)
    is_known = folder == "." or any(each.startswith(f"{folder}/") for each in index.tree)
    return folder if is_known else _nearest_known_folder(folder, index)


def _around_test_file(
    path: str, old: Outline, new: Outline, index: TraceIndex, follower: NameFollower
) -> Selection:
    """Select a test file's new tests and, if more than that changed, its others too."""
    if is_same_on_import(old, new):
        return Selection()
    is_private = path in index.private_files or path not in index.tree
    if not is_private or old.has_effects or new.has_effects:
        follower.follow_edits(path, without_tests(old), without_tests(new))
    found = Selection(files=frozenset([path]), imports_all=not is_private)
    if only_adds_tests(old, new):
        return found
    # The tests of other files may inherit from its classes.
    follower.places.update((path, name) for name in old.functions)
    return found | _in([path], index)


def _reading_any_name(index: TraceIndex) -> int:
    """Return the tests that look through modules, and doctests, whose code is not known."""
    with_code = looking = 0
    for path in {test.file for test in index.tests if test} & index.outlines.keys():
        for name, function in index.outlines[path].functions.items():
            with_code |= index.runners((path, name)) if is_test(name) else 0
            looking |= (
                index.runners((path, name)) if _LOOKS_THROUGH.search(function.mentions) else 0
            )
    everything = (2 << len(index.tests)) - 1
    return (looking | everything & ~with_code) & ~ON_IMPORT


def _in(files: Collection[str], index: TraceIndex) -> Selection:
    return Selection(index.bits(test.id for test in index.tests if test and test.file in files))


def _edited_functions(old: Outline, new: Outline) -> list[str]:
    bodies = {name: function.body for name, function in new.functions.items()}
    return [name for name, each in old.functions.items() if each.body != bodies.get(name)]


def _from_bits(bits: int, doubt: str) -> Selection:
    return Selection(doubt=doubt) if bits & ON_IMPORT else Selection(bits)
