"""The processes that run programs on one side, in the sandbox."""

import contextlib
import json
import math
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

import twinrun.guest
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.wire import Run, Startup
from twinrun.runtime import sandbox
from twinrun.runtime.session import Session
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Process

T = TypeVar("T")

_LAUNCH = Path(twinrun.guest.__file__).parent / "behavior" / "launch.py"
_LONGEST_ANSWER = 64 * 2**20
_SECONDS_TO_ANSWER = 300
_MOST_RESTARTS = 3
# Each share costs a fork.
_SMALLEST_SHARE = 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Worker:
    def __init__(
        self, role: str, session: Session, setup: dict[str, Any], env: Mapping[str, str]
    ) -> None:
        self.role, self.executed_on = role, session.executed_on
        self._session = session
        self._setup = setup | {"root": str(session.root), "notes_arguments": role == "base"}
        self._env = {**_ONE_THREAD, **env}
        self._restarts = self._awaited = 0
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.__exit__()

    @property
    def places(self) -> list[str]:
        """Return the paths that differ between the sides, and so may differ in results."""
        return [str(self._session.root), str(self._session.python.parent.parent)]

    def startup(self) -> Startup:
        startup = self._read(Startup)
        if startup is None:
            said = self._process.wait(5).excerpt(3) or "it printed nothing"
            raise UnavailableError(
                f"{self.role}'s modules ended the process that imported them: {said}",
                "Keep work that runs on import under `if __name__ == '__main__'`.",
            )
        if startup.shadowed:
            raise UnavailableError(
                f"on {self.role}, an import would not load {startup.shadowed[0]}",
                "Check that no other module or installed package has its name.",
            )
        return startup

    def send(
        self,
        programs: Sequence[Program],
        *,
        again: bool = False,
        replace: Mapping[str, str] | None = None,
    ) -> None:
        """Start programs in one fresh fork. `replace` has the text to import for some paths.

        When they run `again`, each has a fork of its own and other random numbers.
        """
        self._awaited = len(programs)
        self._write(
            {
                "programs": [program.lines for program in programs],
                "seed": int(again),
                "alone": again,
                "compares": not (again or replace),
                "replace": replace,
            }
        )

    def receive(self) -> list[Run]:
        answers = self._read(list[msgspec.Raw])
        if answers is None or len(answers) != self._awaited:
            self._restart()
            return [Run(stopped=True)] * self._awaited
        return [_decode(answer, Run) or Run(stopped=True) for answer in answers]

    def run(
        self, programs: Sequence[Program], replace: Mapping[str, str] | None = None
    ) -> list[Run]:
        if not programs:
            return []
        self.send(programs, replace=replace)
        return self.receive()

    def run_once(
        self, module: str, setup: Mapping[str, Any], *, timeout: float, hash_seed: int = 0
    ) -> bytes:
        """Run a guest module in a fresh interpreter, and return the file that it wrote."""
        answer = f"{module}-{hash_seed}.json"
        setup = {**self._setup, **setup, "answer": str(self._session.scratch / answer)}
        command = self._command(module, hash_seed, stdin=_line(setup))
        self._session.run(command, timeout=timeout)
        return sandbox.read_file(self._session.scratch, answer) or b""

    def _command(self, module: str, hash_seed: int, stdin: bytes | None = None) -> Command:
        argv = [str(self._session.python), str(_LAUNCH), module]
        return Command(argv, env={**self._env, "PYTHONHASHSEED": str(hash_seed)}, stdin=stdin)

    def _start(self) -> Process:
        self._process = self._session.start(self._command("worker", 0))
        self._write(self._setup)
        return self._process

    def _restart(self) -> None:
        self._restarts += 1
        self._process.__exit__()
        if self._restarts > _MOST_RESTARTS:
            raise UnavailableError(
                f"generated calls keep ending {self.role}'s worker",
                "Review the other files by naming them, or disable this check.",
            )
        self._start()
        self.startup()

    def _write(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self._process.stdin.write(_line(message))
            self._process.stdin.flush()

    def _read(self, shape: type[T]) -> T | None:
        timer = threading.Timer(_SECONDS_TO_ANSWER, self._process.end)
        timer.daemon = True
        timer.start()
        try:
            return _decode(self._process.stdout.readline(_LONGEST_ANSWER), shape)
        finally:
            timer.cancel()


class WorkerPair:
    """The workers of both sides, which run the same programs at the same time.

    Where there are more cores, further pairs take shares of a large batch.
    """

    def __init__(self, base: Worker, head: Worker, *others: Worker) -> None:
        self.base, self.head = base, head
        self._pairs = [(base, head), *zip(others[::2], others[1::2], strict=True)]
        self._busy: list[tuple[Worker, Worker]] = []

    def startup(self) -> tuple[Startup, Startup]:
        first, *_ = [(base.startup(), head.startup()) for base, head in self._pairs]
        return first

    def send(self, programs: Sequence[Program], *, again: bool = False) -> None:
        size = max(_SMALLEST_SHARE, math.ceil(len(programs) / len(self._pairs)))
        shares = [programs[start : start + size] for start in range(0, len(programs), size)]
        self._busy = self._pairs[: len(shares)]
        for pair, share in zip(self._busy, shares, strict=True):
            for worker in pair:
                worker.send(share, again=again)

    def receive(self) -> list[tuple[Run, Run]]:
        shares = (zip(base.receive(), head.receive(), strict=True) for base, head in self._busy)
        return [runs for share in shares for runs in share]

    def run(self, programs: Sequence[Program], *, again: bool = False) -> list[tuple[Run, Run]]:
        self.send(programs, again=again)
        return self.receive()


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _decode(data: bytes | msgspec.Raw, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
