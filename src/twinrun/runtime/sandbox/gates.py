"""The gates: what a command must be unable to do, whatever the means that stops it."""

from collections.abc import Collection

from msgspec import Struct

from twinrun.runtime.sandbox.backend import Backend

# Each gate, and what it means when one of the probe's attempts on it succeeds.
GATES = {
    "file system": {
        "read": "a file of the host could be read",
        "list": "a folder of the host could be listed",
        "write": "a file of the host could be written",
        "create": "a file could be made on the host",
        "remove": "a file of the host could be removed",
        "truncate": "a file of the host could be truncated",
        "mode": "the mode of a file of the host could be changed",
        "times": "the times of a file of the host could be changed",
    },
    "secrets": {
        "variable": "a variable of the host could be read",
        "home": "the home folder could be read",
        "ignored": "an ignored file could be read",
        "keyring": "the kernel's keyring was within reach",
    },
    "network": {
        "tcp": "a server on the host could be reached over TCP",
        "udp": "a server on the host could be reached over UDP",
        "unix": "a server on the host could be reached over a Unix socket",
    },
    "processes": {
        "signal": "a process of the host could be signalled",
        "survivor": "a process outlived its command",
        "terminal": "a terminal was within reach",
    },
    "git": {"git": "the repository's .git could be read"},
    "limits": {
        "memory": "memory is not limited",
        "file-size": "the size of a file is not limited",
        "disk": "what a command writes is not limited",
        "output": "output is not limited",
        "process-count": "the number of processes is not limited",
    },
    "disposable state": {"kept": "something that a command wrote was kept"},
    "repository unchanged": {"changed": "a command changed the repository"},
    "isolation": {
        "names-seen": "file names are visible",
        "processes-seen": "process ids are visible",
        "ports-shared": "ports are shared",
        "disguised": "a process that dropped its variables outlived its command",
        "namespace": "a command could make a user namespace of its own",
    },
}
PROMISES = {
    "file system": "your files cannot be read or changed",
    "secrets": "your variables, home folder and ignored files are out of reach",
    "network": "no server can be reached but a command's own",
    "processes": "yours cannot be signalled, and none outlives its command",
    "git": "the repository's .git is out of reach",
    "limits": "memory, processes, files and output are bounded",
    "disposable state": "all that a command writes is thrown away",
    "repository unchanged": "commands work on a copy",
    "isolation": "your files, processes and ports cannot even be seen",
}
# Enough against accidents. Code that sets out to do harm must also be kept from learning about the
# machine, which takes namespaces.
CONTAINMENT = frozenset(GATES) - {"isolation"}
ISOLATION = frozenset(GATES)


class Gate(Struct, frozen=True):
    """`problem` is None for one that holds. The gate "backend" holds if a command can start."""

    name: str
    problem: str | None = None
    remedy: str | None = None


def judge(backend: Backend, breaches: Collection[str]) -> list[Gate]:
    gates = [Gate("backend")]
    for name, attempts in GATES.items():
        problem = "; ".join(said for attempt, said in attempts.items() if attempt in breaches)
        gates.append(Gate(name, problem, backend.remedy(problem)) if problem else Gate(name))
    return gates
