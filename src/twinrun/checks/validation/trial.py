"""Run a reproduction on one side, and judge what its ending shows."""

import ast
import errno
import posixpath
import re
from collections import Counter
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.validation.hazards import script_hazard
from twinrun.checks.validation.supplied import supplied_session
from twinrun.model.check import ExecutedOn
from twinrun.runtime.script import Frame, ScriptError, ScriptResult, Watched, run_scripts
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.runtime.trust import place
from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS
from twinrun.source.python.roles import FileRoles
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Completed
from twinrun.system.scrub import mask_locations, relative_paths

SCRIPT_TIMEOUT = 30
TEST_TIMEOUT = 300
_TEST_FILE = "test_twinrun_reproduction.py"
_ASSERTIONS = {"AssertionError", "Failed"}
# What the sandbox, and not the code, is to blame for.
_WALLS = {"gaierror", "MemoryError"}
_WALL_NUMBERS = {
    *(errno.ENETUNREACH, errno.ECONNREFUSED, errno.EROFS, errno.ENOSPC, errno.EFBIG),
    *(errno.EACCES, errno.EPERM),
}


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


class Printed(NamedTuple):
    stdout: str
    stderr: str


class Trial(Struct, frozen=True):
    ending: Ending
    # The error, or why there is no conclusion.
    said: str = ""
    executed_on: ExecutedOn | None = None
    # Where it failed, free of what a change can move.
    place: str = ""
    # It ended in an error that may be its own mistake, which a pass on base rules out.
    unless_base_passes: bool = False
    remedy: str | None = None
    # What a script printed, without the side's folders. None for a test, or if it was too long.
    printed: Printed | None = None

    def fails_like(self, other: "Trial") -> bool:
        same = (self.place, self.said) == (other.place, other.said)
        return same and self.ending is other.ending is Ending.FAILED

    def beside(self, base: "Trial | None") -> "Trial":
        if self.unless_base_passes and base and base.ending is Ending.PASSED:
            return replace(self, ending=Ending.FAILED)
        return self


def try_script(
    side: Side, script: str, work: Work = Work.SUPPLIED, watched: Watched | None = None
) -> Trial:
    """Run a script, or the pytest or unittest tests that it defines."""
    try:
        # What the sandbox contains cannot do harm, whatever its words.
        if place(work, side.trust) is not ExecutedOn.SANDBOX and (hazard := script_hazard(script)):
            return Trial(Ending.INCONCLUSIVE, f"it was skipped, because it {hazard}")
        return _try(side, work, watched, script=script)
    except UnavailableError as error:
        return Trial(Ending.INCONCLUSIVE, error.message, remedy=error.remedy)


def try_test(
    side: Side, test: str, work: Work = Work.SUPPLIED, watched: Watched | None = None
) -> Trial:
    if side.read(test.partition("::")[0]) is None:
        test = test.removeprefix(f"{side.project}/")
    try:
        return _try(side, work, watched, test=test)
    except UnavailableError as error:
        return Trial(Ending.INCONCLUSIVE, error.message, remedy=error.remedy)


def defines_tests(script: str) -> bool:
    """Tell whether a script defines tests, and leaves it to a runner to run them."""
    tree = syntax.parse(script.encode(errors="replace")).tree
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return ".main(" not in script and any(
        node.name not in used
        and re.search(
            r"^test|Test", " ".join([node.name, *map(syntax.dotted, getattr(node, "bases", ()))])
        )
        for node in tree.body
        if isinstance(node, DEFINITIONS)
    )


def _try(
    side: Side, work: Work, watched: Watched | None, script: str = "", test: str = ""
) -> Trial:
    is_test = bool(test) or defines_tests(script)
    timeout = side.config.check("suspicions").timeout or (
        TEST_TIMEOUT if is_test else SCRIPT_TIMEOUT
    )
    declared = side.authority.discovery.declaration("pytest").env
    env = {"PYTHONHASHSEED": "0", **declared, **(side.config.check("pytest").env or {})}
    processes: list[Completed] = []
    with supplied_session(side, work) as session:
        [result] = run_scripts(
            session,
            [test or (_as_test_file(script, side, session) if is_test else script)],
            kind="test" if is_test else "script",
            seconds=timeout,
            import_roots=side.import_roots,
            watched=watched,
            env=env,
            when_done=processes.append,
        )
    if result.timed_out:
        trial = Trial(Ending.INCONCLUSIVE, f"it did not finish in {timeout:g} s")
    else:
        trial = _judge(result, script, session)
    [done] = processes
    streams = (_without_folders(text, session) for text in (done.stdout, done.stderr))
    printed = None if is_test or done.truncated else Printed(*streams)
    return replace(trial, executed_on=session.executed_on, printed=printed)


def _as_test_file(script: str, side: Side, session: Session) -> str:
    """Write a file of tests. In the sandbox it stands where the project's fixtures serve it."""
    data = script.encode(errors="replace")
    if session.executed_on is not ExecutedOn.SANDBOX:
        (session.scratch / _TEST_FILE).write_bytes(data)
        return str(session.scratch / _TEST_FILE)
    tests = FileRoles(side.source).test_files(side.project)
    folders = Counter(posixpath.dirname(path) for path in tests)
    folder = max(folders, key=folders.__getitem__, default=side.project)
    path = posixpath.normpath(posixpath.join(folder, _TEST_FILE))
    session.write({path: data})
    return str(session.root / path)


def _judge(answer: ScriptResult, script: str, session: Session) -> Trial:
    if (code := answer.exit_code) is not None:
        said = f"its process ended early, with status {code}. {answer.output}".strip()
        # A crash can be the fault itself. A kill is the sandbox's doing, and 0 shows nothing.
        return Trial(Ending.INCONCLUSIVE, said, unless_base_passes=code not in (0, 137))
    if answer.obstacle:
        return Trial(Ending.INCONCLUSIVE, answer.obstacle)
    if not (error := answer.error):
        return Trial(Ending.PASSED)
    said = _stable(str(error), session)
    if any(name in _WALLS or number in _WALL_NUMBERS for name, number in error.causes):
        return Trial(Ending.INCONCLUSIVE, f"it needs what it cannot have here: {said}")
    own = [f for f in error.frames if _is_in(f, session.scratch) or f.file.endswith(_TEST_FILE)]
    ours = [frame for frame in error.frames if _is_in(frame, session.root) and frame not in own]
    if "ImportError" in error.types:
        said = f"it imports what is not there: {said}"
        # The script or the environment may be at fault, unless base has what it imports.
        return Trial(Ending.INCONCLUSIVE, said, unless_base_passes=True)
    if ours:
        line, file = own[-1].line if own else 0, PurePath(ours[-1].file).name
        return Trial(Ending.FAILED, said, place=f"{line} {file} {ours[-1].function}")
    if own and (_ASSERTIONS & set(error.types) or _gives_up_at(script, own[-1].line, error)):
        lines = script.splitlines()[own[-1].line - 1 : own[-1].line]
        said = said if error.message else ": ".join((said, *map(str.strip, lines)))
        return Trial(Ending.FAILED, said, place=str(own[-1].line))
    return Trial(Ending.INCONCLUSIVE, f"it failed by itself: {said}", unless_base_passes=True)


def _is_in(frame: Frame, folder: Path) -> bool:
    path = PurePath(frame.file)
    return path.is_relative_to(folder) and "site-packages" not in path.parts


def _gives_up_at(script: str, line: int, error: ScriptError) -> bool:
    """Tell whether the script itself chose to fail at this line."""
    tree = syntax.parse(script.encode(errors="replace")).tree
    raises = (node for node in ast.walk(tree) if isinstance(node, ast.Raise))
    chosen = any(node.lineno == line for node in raises) and "NameError" not in error.types
    return chosen or "SystemExit" in error.types


def _stable(text: str, session: Session) -> str:
    """Return the first line, without what differs between two runs of the same code."""
    return mask_locations(_without_folders(text, session)).partition("\n")[0][:300]


def _without_folders(text: str, session: Session) -> str:
    return re.sub(r"scripts-\w+/\d+/", "", relative_paths(text, session.root, session.scratch))
