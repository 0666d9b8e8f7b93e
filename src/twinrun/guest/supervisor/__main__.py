"""Start the command that a plan describes, serve it, and end all that it leaves behind.

The plan is a marshalled dictionary in the file that the argument names. The supervisor stops when
the command does, or when the plan's `lifeline` closes, as it does however twinrun ends.
"""

from __future__ import annotations

import _thread
import marshal
import os
import select
import sys

sys.path.append(os.path.dirname(os.path.dirname(__file__)))
__package__ = "supervisor"

from . import kernel, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Supervisor:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._listener = self._status = -1
        self._started = _thread.allocate_lock()
        # A byte arrives when the command has ended, and the pipe closes when all the rest have.
        self._progress, self._progress_end = os.pipe()

    def run(self) -> int:
        """Return the command's status as a shell would, or -1 if it was never started."""
        kernel.give_up_privileges()
        kernel.adopt_orphans()
        self._started.acquire()
        _thread.start_new_thread(self._start_and_reap, ())
        self._started.acquire()
        try:
            for descriptor in (0, 1, *self._plan["passed"]):
                os.close(descriptor)
            self._serve()
        finally:
            self._end_descendants()
        return self._status

    def _start_and_reap(self) -> None:
        """A filter binds only the thread that installs it, so the main one stays free to answer."""
        try:
            try:
                self._listener = kernel.install_filter(*self._plan["filter"])
                command = os.fork() or _become_command(self._plan)
            finally:
                self._started.release()
            while True:
                child, status = os.wait()
                if child == command:
                    signal = os.WTERMSIG(status)
                    self._status = 128 + signal if signal else os.WEXITSTATUS(status)
                    os.write(self._progress_end, b".")
        except ChildProcessError:
            pass
        except OSError as error:
            _report(self._plan, f"seccomp: {error.strerror}")
        finally:
            os.close(self._progress_end)

    def _serve(self) -> None:
        poll, answers = select.poll(), None
        for descriptor in (self._progress, self._plan["lifeline"], self._listener):
            if descriptor >= 0:
                poll.register(descriptor, select.POLLIN)
        while poll.poll() == [(self._listener, select.POLLIN)]:
            from .answers import Answers  # Most commands never need it.

            answers = answers or Answers(self._listener, self._plan)
            answers.answer_next()

    def _end_descendants(self) -> None:
        poll = select.poll()
        poll.register(self._progress, select.POLLIN)
        while True:
            if not poll.poll(5):
                processes.kill_descendants()
            elif not os.read(self._progress, 1):
                return


def _become_command(plan: dict[str, Any]) -> int:
    step = "Landlock"
    try:
        os.setsid()
        kernel.prepare_child(plan["limits"])
        kernel.restrict(plan["version"], plan["readable"], plan["writable"])
        step = "chdir"
        os.chdir(plan["cwd"])
        step = "exec"
        os.execvpe(plan["argv"][0], plan["argv"], plan["env"])
    except Exception as error:
        _report(plan, f"{step}: {getattr(error, 'strerror', error)}")
    finally:
        os._exit(1)


def _report(plan: dict[str, Any], line: str) -> None:
    os.write(plan["report"], f"{line}\n".encode())


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        plan = marshal.loads(file.read())
    for name in ("report", "lifeline"):
        os.set_inheritable(plan[name], False)
    status = Supervisor(plan).run()
    _report(plan, "ended")
    os._exit(status & 0xFF)


main()
