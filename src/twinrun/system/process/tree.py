"""End a child's whole process tree, even when twinrun itself is killed."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

# Each line lists the live groups, as ID:MARKER. The input ends when twinrun does, however it does.
# macOS has no /proc, so there `ps` shows each process's variables.
_REAPER = """
while read -r line; do live=$line; done
for each in $live; do kill -9 "-${each%:*}"; done
for each in $live; do
    for file in $(grep -l "${each#*:}" /proc/[0-9]*/environ); do
        file=${file#/proc/}; kill -9 "${file%/*}"
    done
    [ -d /proc/self ] || ps axeww -o pid= -o command= | while read -r pid rest; do
        case $rest in *"${each#*:}"*) kill -9 "$pid" ;; esac
    done
done
"""


def end_tree(leader: int, marker: str) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
        return
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    import psutil

    # A descendant that left the group, as a daemon does, still has the variable that marks it.
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if marker in (process := psutil.Process(pid)).environ():
                process.kill()


class Reaper:
    """A small shell that outlives twinrun just long enough to end the groups that it left."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: dict[int, str] = {}
        self._shell: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the shell before the first child, so that the child is never unwatched."""
        with self._lock:
            if self._shell is None:
                self._send()

    def watch(self, group: int, marker: str) -> None:
        with self._lock:
            self._groups[group] = f"{group}:{marker}"
            self._send()

    def forget(self, group: int) -> None:
        with self._lock:
            self._groups.pop(group, None)
            self._send()

    def _send(self) -> None:
        if sys.platform == "win32":
            return
        with contextlib.suppress(OSError):
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-c", _REAPER],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
            assert self._shell.stdin
            self._shell.stdin.write(" ".join(self._groups.values()).encode() + b"\n")
