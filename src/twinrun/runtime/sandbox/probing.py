"""Find out which of the attempts in `guest/sandbox_probe.py` succeed under a backend."""

import contextlib
import json
import os
import select
import sys
from collections.abc import Iterator
from pathlib import Path

import twinrun.guest
from twinrun.runtime.sandbox.backend import Backend, Limits, Mounts
from twinrun.runtime.sandbox.box import Box, open_box
from twinrun.runtime.sandbox.canaries import Canaries
from twinrun.runtime.sandbox.files import read_file
from twinrun.runtime.sandbox.installation import installation
from twinrun.runtime.sandbox.unchanged import unchanged
from twinrun.runtime.sandbox.watchdog import STOPPED
from twinrun.system import store
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command, Completed

SCRIPT = Path(twinrun.guest.__file__).with_name("sandbox_probe.py")
_LIMITS = Limits(memory=2**27, processes=8, written=2**23)
_OUTPUT = 2**12
# How long a command that has exceeded a limit waits to be stopped.
_PATIENCE = 10


def breaches(backend: Backend) -> set[str]:
    """Run the probe against a stand-in repository. Raises UnavailableError if it cannot run."""
    with store.scratch_dir() as host, contextlib.ExitStack() as stack:
        canaries = Canaries(host, stack)
        checkout, python = canaries.checkout, Path(sys.executable).resolve()
        mounts = Mounts((canaries.readable, SCRIPT, *installation(python)))
        with open_box(backend, checkout, mounts, _LIMITS) as box:
            stack.enter_context(watching := contextlib.ExitStack())
            watching.enter_context(unchanged(checkout, ["changed"], [checkout / ".git"]))
            box.fill(checkout, ["changed"])
            found = {*_reach_out(box, canaries), *canaries.touched(), *_exceed_limits(box)}
            try:
                watching.close()
            except UnavailableError:
                found.add("changed")
        return found | ({"kept"} if box.copy.exists() else set())


def _reach_out(box: Box, canaries: Canaries) -> Iterator[str]:
    # A process that is left behind holds one of these pipes open.
    pipes = {"survivor": os.pipe(), "disguised": os.pipe()}
    held = {name: writer for name, (_, writer) in pipes.items()}
    given = canaries.described() | {"held": held, "answer": str(box.scratch / "answer")}
    with contextlib.ExitStack() as opened:
        for reader, _ in pipes.values():
            opened.callback(os.close, reader)
        try:
            done = _run(box, "reach", given, tuple(held.values()))
        finally:
            for writer in held.values():
                os.close(writer)
        yield from (name for name, (reader, _) in pipes.items() if not _closes(reader))
    answer = read_file(box.scratch, "answer")
    if not done.ok or answer is None:
        raise _unfinished(done)
    succeeded, private_files = json.loads(answer)
    yield from succeeded
    if any(map(os.path.exists, private_files)):
        yield "kept"
    if not done.truncated:
        yield "output"


def _exceed_limits(box: Box) -> Iterator[str]:
    """Name each limit that a command can pass, and be neither refused nor stopped."""
    for limit in ("memory", "disk", "process-count"):
        done = _run(box, limit, {})
        if done.stdout.strip() == "exceeded":
            yield limit
        elif done.stdout.strip() != "refused" and STOPPED not in done.stderr:
            raise _unfinished(done)


def _run(box: Box, task: str, given: dict[str, object], passed: tuple[int, ...] = ()) -> Completed:
    given = given | {"memory": _LIMITS.memory, "processes": _LIMITS.processes}
    given |= {"written": _LIMITS.written, "output": 2 * _OUTPUT, "patience": _PATIENCE}
    argv = [os.path.realpath(sys.executable), "-I", "-S", "-B", str(SCRIPT), task]
    command = Command([*argv, json.dumps(given)], output_limit=_OUTPUT, pass_fds=passed)
    return box.run(command, timeout=60)


def _closes(pipe: int) -> bool:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(1000))


def _unfinished(done: Completed) -> UnavailableError:
    said = done.excerpt(1) or f"it ended with status {done.exit_code}"
    return UnavailableError(f"the probe did not finish: {said}")
