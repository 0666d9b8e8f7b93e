"""Run Python scripts, or single tests, in a session, and report how each one ended."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

import twinrun.guest
from twinrun.runtime.sandbox import read_file
from twinrun.runtime.session import Session
from twinrun.system.process import Command, Completed

_GUEST = Path(twinrun.guest.__file__).with_name("run_scripts.py")
_LARGEST_ANSWER = 2**20


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Watched(NamedTuple):
    """A file, by the end of its path, and the lines of which one must run."""

    ending: str
    lines: tuple[int, ...]


class ScriptError(Struct, frozen=True):
    # Its class, then those that it derives from.
    types: tuple[str, ...]
    # The class and the `errno` of the error and of each of its causes.
    causes: tuple[tuple[str, int], ...]
    message: str
    frames: tuple[Frame, ...]

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.types[0], self.message.strip())))


class ScriptResult(Struct, frozen=True):
    """How a script ended. With no field set, it passed."""

    error: ScriptError | None = None
    # Why it could not be run, as when it does not parse or the test is skipped.
    obstacle: str | None = None
    timed_out: bool = False
    # Set where the process ended before the script did, with the last that it printed.
    exit_code: int | None = None
    output: str = ""

    @property
    def passed(self) -> bool:
        return self == ScriptResult()


def run_scripts(
    session: Session,
    scripts: Sequence[str],
    *,
    seconds: float,
    kind: Literal["script", "test"] = "script",
    import_roots: Sequence[str] = (),
    prelude: str = "",
    watched: Watched | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    when_done: Callable[[Completed], None] = lambda _: None,
) -> list[ScriptResult]:
    """Run each script as `__main__`, or each test by its id, for at most `seconds` each.

    `prelude` runs once, first. Several scripts each run in a fork of that process, so they share
    what it imported. `import_roots` are from the repository root, and are searched last. A single
    one that passes without reaching what is `watched` has an obstacle. `when_done` is given the
    process that ran them, with what they printed.
    """
    folder = session.scratch / f"scripts-{os.urandom(6).hex()}"
    answers = [folder / str(number) / "answer.json" for number in range(len(scripts))]
    jobs = []
    for script, answer in zip(scripts, answers, strict=True):
        answer.parent.mkdir(parents=True)
        if kind == "script":
            file = answer.with_name("reproduction.py")
            file.write_bytes(script.encode(errors="replace"))
            script = str(file)
        jobs.append((kind, script, str(answer)))
    if not jobs:
        return []
    roots = [str(session.root / root) for root in import_roots]
    request = folder / "request.json"
    fields = {"seconds": seconds, "import_roots": roots, "prelude": prelude, "watched": watched}
    request.write_text(json.dumps({"jobs": jobs, **fields}))
    command = Command((str(session.python), str(_GUEST), str(request)), cwd, env or {})
    done = session.run(command, timeout=seconds * len(jobs))
    when_done(done)
    cut_short = (
        ScriptResult(timed_out=True)
        if done.timed_out
        else ScriptResult(exit_code=done.exit_code, output=done.excerpt(1))
    )
    return [_read(session, answer) or cut_short for answer in answers]


def _read(session: Session, answer: Path) -> ScriptResult | None:
    data = read_file(session.scratch, answer, _LARGEST_ANSWER)
    try:
        return msgspec.convert(json.loads(data or b""), ScriptResult)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
