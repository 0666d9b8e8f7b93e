"""A Python interpreter, as it describes itself."""

import os
from pathlib import Path

import msgspec

from twinrun import guest
from twinrun.model.project import PythonRecord
from twinrun.system import process, store
from twinrun.system.errors import UnavailableError

GUEST = Path(guest.__file__).parent


class Interpreter(msgspec.Struct, frozen=True):
    """An installation, never a virtual environment."""

    executable: str
    prefix: str
    version: str
    implementation: str
    abi: str
    # The name of the folder under `lib`, such as "python3.12".
    library: str
    site: str
    markers: dict[str, str]

    @property
    def minor(self) -> str:
        """Such as "3.12"."""
        return self.markers["python_version"]

    @property
    def identity(self) -> tuple[str, ...]:
        return self.executable, self.implementation, self.version, self.abi

    @property
    def record(self) -> PythonRecord:
        return PythonRecord(self.version, self.implementation, self.executable, self.prefix)


def probe(program: Path) -> Interpreter | None:
    """Describe an interpreter, or return None unless it is a working Python of 3.8 or later."""
    real = os.path.realpath(program)
    try:
        found = os.stat(real)
    except OSError:
        return None
    key = store.digest([real, found.st_size, found.st_mtime_ns, found.st_ctime_ns])
    file = store.cache_dir() / "interpreters" / key[:24]
    known = store.load_cached(file, Interpreter)
    if known and os.path.exists(known.executable):
        return known
    with store.scratch_dir() as scratch:
        answer = scratch / "answer.json"
        argv = [real, "-I", "-S", "-B", str(GUEST / "probe_interpreter.py"), str(answer)]
        try:
            process.run(process.Command(argv, cwd=scratch), timeout=60)
            known = msgspec.json.decode(answer.read_bytes(), type=Interpreter)
        except (UnavailableError, OSError, msgspec.DecodeError):
            return None
    if tuple(map(int, known.minor.split("."))) < (3, 8):
        return None
    store.save_cached(file, known)
    return known
