"""What each sandbox adds to starting a command, to copying a tree, and to a first run.

Run it with `.venv/bin/python benchmarks/sandbox_start.py`.
"""

import os
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from support.timing import machine, spread, timed
from twinrun.runtime import sandbox
from twinrun.system import process
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

PAIRS = 40
COPIES = 7
FILES = 1000


def measure() -> None:
    python = Path(sys.executable)
    library = Path(sysconfig.get_path("stdlib"))
    files = sorted(str(path.relative_to(library)) for path in library.glob("[!s]*/**/*.py"))[:FILES]
    megabytes = sum((library / name).stat().st_size for name in files) / 1e6
    command = Command([str(python), "-S", "-c", "pass"])
    mounts = sandbox.Mounts(tuple(sandbox.installation(python)))
    backend = sandbox.verified()

    added, whole = [], []
    with sandbox.open_box(backend, Path("/project"), mounts) as box:
        for _ in range(PAIRS):  # In turn, so that both meet the same load.
            host = timed(partial(process.run, command, timeout=60))
            added.append(timed(partial(box.run, command, timeout=60)).wall - host.wall)
            whole.append(timed(partial(box.run, Command(["true"]), timeout=60)).wall)

    def copy() -> None:
        with sandbox.open_box(backend, Path("/project"), mounts) as box:
            box.fill(library, files)

    rows = {
        "added to each command": added,
        "`true`, from start to end": whole,
        f"copy and discard {len(files)} files, {megabytes:.0f} MB": [
            timed(copy).wall for _ in range(COPIES)
        ],
        "the probe, once for each boot": [timed(sandbox.probe).wall for _ in range(COPIES)],
    }
    print(f"\n{backend.name} {backend.version or ''}")
    for name, seconds in rows.items():
        milliseconds = [1000 * each for each in seconds]
        print(f"{spread(milliseconds):>26} {min(milliseconds):8.2f}  {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TWINRUN_HOME"] = home
        print(f"{machine()}\nmilliseconds: median (quartiles), and the fastest")
        for name in ("bubblewrap", "landlock") if sys.platform == "linux" else ("",):
            os.environ["TWINRUN_SANDBOX"] = name
            try:
                measure()
            except UnavailableError as error:
                print(f"\n{name}: {error.message}")
