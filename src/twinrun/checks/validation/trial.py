"""Run a reproduction on one side, and judge what its ending shows."""

import ast
import errno
import json
import re
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import twinrun.guest
from twinrun.checks.validation.hazards import script_hazard
from twinrun.checks.validation.supplied import supplied_session
from twinrun.model.check import ExecutedOn
from twinrun.runtime import sandbox
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed

SCRIPT_TIMEOUT = 30
TEST_TIMEOUT = 300
_GUEST = Path(twinrun.guest.__file__).with_name("trial.py")
_SCRIPT_NAME = "reproduction.py"
_ASSERTIONS = {"AssertionError", "Failed"}
# What the sandbox, and not the code, is to blame for.
_WALLS = {"gaierror", "MemoryError"}
_WALL_NUMBERS = {errno.ENETUNREACH, errno.ECONNREFUSED, errno.EROFS, errno.ENOSPC, errno.EFBIG}


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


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

    def fails_like(self, other: "Trial") -> bool:
        same = (self.place, self.said) == (other.place, other.said)
        return same and self.ending is other.ending is Ending.FAILED

    def beside(self, base: "Trial | None") -> "Trial":
        if self.unless_base_passes and base and base.ending is Ending.PASSED:
            return replace(self, ending=Ending.FAILED)
        return self


class _Frame(NamedTuple):
    file: str
    line: int
    function: str


class _Error(msgspec.Struct):
    # Its class, then those that it derives from.
    types: tuple[str, ...]
    causes: tuple[tuple[str, int], ...]
    message: str
    frames: tuple[_Frame, ...]


class _Answer(msgspec.Struct):
    error: _Error | None = None
    obstacle: str | None = None


def try_script(side: Side, script: str, work: Work = Work.SUPPLIED) -> Trial:
    if hazard := script_hazard(script):
        return Trial(Ending.INCONCLUSIVE, f"it was skipped, because it {hazard}")
    try:
        return _try(side, work, "script", runnable(script), SCRIPT_TIMEOUT)
    except UnavailableError as error:
        return Trial(Ending.INCONCLUSIVE, error.message, remedy=error.remedy)


def try_test(side: Side, test: str, work: Work = Work.SUPPLIED) -> Trial:
    if side.read(test.partition("::")[0]) is None:
        test = test.removeprefix(f"{side.project}/")
    try:
        return _try(side, work, "test", test, TEST_TIMEOUT)
    except UnavailableError as error:
        return Trial(Ending.INCONCLUSIVE, error.message, remedy=error.remedy)


def runnable(script: str) -> str:
    """A script that only defines tests would pass without running them, so they are called."""
    module = syntax.parse(script.encode(errors="replace"))
    used = {node.id for node in ast.walk(module.tree) if isinstance(node, ast.Name)}
    calls = []
    for node in module.tree.body if module.ok else ():
        name = getattr(node, "name", "")
        if name in used or not name.lower().startswith("test"):
            continue
        if isinstance(node, ast.FunctionDef):
            calls.append(f"{name}()")
        elif isinstance(node, ast.AsyncFunctionDef):
            calls.append(f"__import__('asyncio').run({name}())")
        elif ".main(" not in script:
            raise UnavailableError(
                f"it defines {name} and never runs it", "Write the script as plain statements."
            )
    return "\n".join([script, *calls])


def _try(side: Side, work: Work, kind: str, subject: str, default_timeout: float) -> Trial:
    timeout = side.config.check("suspicions").timeout or default_timeout
    with supplied_session(side, work) as session:
        script, argument = "", subject
        if kind == "script":
            script, argument = subject, str(session.scratch / _SCRIPT_NAME)
            Path(argument).write_bytes(script.encode(errors="replace"))
        answer = session.scratch / "answer.json"
        argv = [str(session.python), str(_GUEST), str(answer), kind, argument]
        argv += [str(session.root / root) for root in side.import_roots]
        variables = {"PYTHONHASHSEED": "0", **(side.config.check("pytest").env or {})}
        done = session.run(Command(argv, env=variables), timeout=timeout)
        data = sandbox.read_file(session.scratch, answer, 2**20)
    if done.timed_out:
        trial = Trial(Ending.INCONCLUSIVE, f"it did not finish in {timeout:g} s")
    else:
        trial = _judge(_decoded(data), done, script, session)
    return replace(trial, executed_on=session.executed_on)


def _decoded(data: bytes | None) -> _Answer | None:
    try:
        return msgspec.convert(json.loads(data or b""), _Answer)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None


def _judge(answer: _Answer | None, done: Completed, script: str, session: Session) -> Trial:
    if answer is None:
        said = f"its process ended early, with status {done.exit_code}. {done.excerpt(1)}".strip()
        # A crash can be the fault itself. A kill is the sandbox's doing, and 0 shows nothing.
        return Trial(Ending.INCONCLUSIVE, said, unless_base_passes=done.exit_code not in (0, 137))
    if answer.obstacle:
        return Trial(Ending.INCONCLUSIVE, answer.obstacle)
    if not (error := answer.error):
        return Trial(Ending.PASSED)
    said = _stable(": ".join(filter(None, (*error.types[:1], error.message.strip()))), session)
    if any(name in _WALLS or number in _WALL_NUMBERS for name, number in error.causes):
        return Trial(Ending.INCONCLUSIVE, f"it needs what it cannot have here: {said}")
    ours = [frame for frame in error.frames if _is_in(frame, session.root)]
    own = [frame for frame in error.frames if _is_in(frame, session.scratch)]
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


def _is_in(frame: _Frame, folder: Path) -> bool:
    path = PurePath(frame.file)
    return path.is_relative_to(folder) and "site-packages" not in path.parts


def _gives_up_at(script: str, line: int, error: _Error) -> bool:
    """Whether the script itself chose to fail there."""
    tree = syntax.parse(script.encode(errors="replace")).tree
    raises = (node for node in ast.walk(tree) if isinstance(node, ast.Raise))
    chosen = any(node.lineno == line for node in raises) and "NameError" not in error.types
    return chosen or "SystemExit" in error.types


def _stable(text: str, session: Session) -> str:
    """Without what differs between two runs of the same code."""
    text = text.replace(f"{session.root}/", "").replace(f"{session.scratch}/", "")
    text = re.sub(r"/tmp/[\w./-]+", "/tmp/…", re.sub(r"\b0x[0-9a-f]{6,}", "0x…", text))
    return text.partition("\n")[0][:300]
