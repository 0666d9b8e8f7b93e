"""Put one question to a guest script, and read its answer."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

import twinrun.guest
from twinrun.model.check import Outcome, Status
from twinrun.runtime.sandbox import read_file
from twinrun.runtime.session import Session
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

T = TypeVar("T")


class NoAnswerError(UnavailableError):
    """The script ran, and failed or timed out."""

    def __init__(self, message: str, remedy: str, status: Status = Status.FAILED) -> None:
        super().__init__(message, remedy)
        self.outcome = Outcome(status=status, reason=message, remedy=remedy)


def ask_guest(
    session: Session,
    script: str,
    request: object,
    shape: type[T],
    *,
    doing: str,
    timeout: float,
    env: Mapping[str, str] | None = None,
) -> T:
    """Run `python SCRIPT REQUEST ANSWER`. `doing` names the work in an error, as "reading x"."""
    stem = session.scratch / os.urandom(6).hex()
    question, answer = stem.with_suffix(".request"), stem.with_suffix(".answer")
    question.write_text(json.dumps(request, default=os.fspath))
    file = Path(twinrun.guest.__file__).with_name(script)
    argv = [str(each) for each in (session.python, file, question, answer)]
    done = session.run(Command(argv, env=env or {}), timeout=timeout)
    if done.timed_out:
        message = f"{doing} took more than {timeout:g} s"
        raise NoAnswerError(message, "Raise the check's `timeout`.", Status.TIMED_OUT)
    with contextlib.suppress(ValueError, RecursionError):
        return msgspec.convert(json.loads(read_file(session.scratch, answer) or b""), shape)
    message = f"{doing} ended with status {done.exit_code} and no result\n{done.excerpt(8)}"
    raise NoAnswerError(message.strip(), "Check that the code can be imported.")
