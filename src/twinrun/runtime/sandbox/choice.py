"""Choose the first backend that keeps the gates which some work needs."""

import functools
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Set
from pathlib import Path

from msgspec import Struct

from twinrun.runtime.sandbox.backend import Backend
from twinrun.runtime.sandbox.gates import CONTAINMENT, Gate, judge
from twinrun.system import store
from twinrun.system.errors import InputError, UnavailableError

_NAMED = re.compile(r"bubblewrap|landlock(?::([1-9]\d*))?")
_FOR_NAMESPACES = "Review it on Linux with bubblewrap, as in CI."

_probing = threading.Lock()
_log = logging.getLogger(__name__)


class Verdict(Struct, frozen=True):
    """What the probe found of one backend. If nothing started, the only gate is "backend"."""

    name: str
    # None if it is not installed.
    backend: Backend | None
    gates: list[Gate]

    def failing(self, needs: Set[str] = CONTAINMENT) -> Gate | None:
        failed = (gate for gate in self.gates if gate.problem)
        return next((gate for gate in failed if gate.name in {"backend", *needs}), None)


def verified(needs: Set[str] = CONTAINMENT) -> Backend:
    """Return a backend under which these gates hold, or raise UnavailableError."""
    with _probing:
        verdicts = _remembered(os.environ.get("TWINRUN_BWRAP"), os.environ.get("TWINRUN_SANDBOX"))
    last = verdicts[-1]
    if last.backend and not last.failing(needs):
        return last.backend
    failures = [gate for verdict in verdicts if (gate := verdict.failing())]
    problems = "; ".join(
        f"{gate.problem}{'' if gate.name == 'backend' else f' (gate: {gate.name})'}"
        for gate in failures
    )
    remedy = failures[0].remedy if failures else None
    if last.failing():
        raise UnavailableError(f"no sandbox: {problems}", remedy or "")
    message = f"no sandbox for a stranger's code, which needs namespaces that {last.name} lacks"
    raise UnavailableError(": ".join(filter(None, (message, problems))), remedy or _FOR_NAMESPACES)


def probe() -> list[Verdict]:
    """Probe each backend now, up to the first that can contain a command."""
    return list(_verdicts(fresh=True))


@functools.cache
def _remembered(*_settings: str | None) -> list[Verdict]:
    return list(_verdicts(fresh=False))


def _verdicts(*, fresh: bool) -> Iterator[Verdict]:
    for name, find in _candidates().items():
        try:
            backend = find()
        except UnavailableError as error:
            verdict = Verdict(name, None, [Gate("backend", error.message, error.remedy)])
        else:
            verdict = Verdict(name, backend, _gates(backend, fresh=fresh))
        failing = verdict.failing()
        _log.info("%s: %s", name, failing.problem if failing else "it is the sandbox")
        yield verdict
        if not failing:
            return


def _candidates() -> dict[str, Callable[[], Backend]]:
    """Return the backends to try, in order. Each imports what only its own system has."""
    if sys.platform == "darwin":
        from twinrun.runtime.sandbox.seatbelt import Seatbelt

        return {Seatbelt.name: Seatbelt.find}
    if sys.platform != "linux":
        return {"sandbox": _unsupported}
    from twinrun.runtime.sandbox.bubblewrap import Bubblewrap

    named = os.environ.get("TWINRUN_SANDBOX", "").strip().lower()
    if named and not _NAMED.fullmatch(named):
        raise InputError(
            f"TWINRUN_SANDBOX is `{named}`, which names no sandbox",
            "Set it to `bubblewrap` or `landlock`, or unset it.",
        )
    if os.environ.get("TWINRUN_BWRAP") or named == "bubblewrap":
        return {Bubblewrap.name: Bubblewrap.find}
    landlock = {"Landlock": functools.partial(_landlock, named.partition(":")[2])}
    return {**({} if named else {Bubblewrap.name: Bubblewrap.find}), **landlock}


def _landlock(at_most: str) -> Backend:
    from twinrun.runtime.sandbox.landlock import Landlock

    return Landlock.find(int(at_most) if at_most else None)


def _unsupported() -> Backend:
    remedy = "Run twinrun in WSL 2." if sys.platform == "win32" else "Run twinrun on one of those."
    raise UnavailableError("the sandbox needs Linux or macOS", remedy)


def _gates(backend: Backend, *, fresh: bool) -> list[Gate]:
    """Only a pass is remembered, so that a mended machine is noticed at once."""
    file = store.cache_dir() / "sandboxes" / f"verified-{store.digest(repr(backend))[:12]}"
    circumstances = _circumstances(backend)
    known = None if fresh else store.load_cached(file, tuple[str, list[Gate]])
    if known and known[0] == circumstances:
        return known[1]
    from twinrun.runtime.sandbox.probing import breaches

    try:
        gates = judge(backend, breaches(backend))
    except UnavailableError as error:
        gates = [Gate("backend", error.message, backend.remedy(error.message))]
    if Verdict(backend.name, backend, gates).failing():
        file.unlink(missing_ok=True)
    else:
        store.save_cached(file, (circumstances, gates))
    return gates


def _circumstances(backend: Backend) -> str:
    """Return all that a pass depends on: the program, this code, the kernel and the user."""
    program = backend.program.stat()
    if sys.platform == "linux":
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        status = Path("/proc/self/status").read_text(errors="replace")
        confinement = re.findall(r"(?m)^(?:Seccomp|NoNewPrivs|CapEff).*", status)
        kernel = [boot, confinement, *(os.readlink(f"/proc/self/ns/{n}") for n in ("user", "mnt"))]
    else:
        import psutil

        kernel = [psutil.boot_time()]
    code = store.installation()
    return store.digest(
        [program.st_size, program.st_ctime_ns, code, kernel, os.geteuid(), backend.owner]
    )
