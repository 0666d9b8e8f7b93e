"""What a conda environment has beyond its Python packages: native ones, and activation."""

import functools
import os
from pathlib import Path

import msgspec

from twinrun.project.conda import Package
from twinrun.runtime.failure import diagnose
from twinrun.system import process, store

_SOURCE_ALL = 'for script do . "$script"; done; exec "$CONDA_PREFIX/bin/python" -ISc "$0"'
_PRINT = "import json, os; json.dump(dict(os.environ), open(os.environ['TWINRUN_ANSWER'], 'w'))"
_THE_SHELLS_OWN = ("PATH", "PWD", "OLDPWD", "SHLVL", "_", "HOME", "LC_CTYPE", "TWINRUN_ANSWER")


def packages(prefix: Path) -> dict[str, Package]:
    found = (Package.of_file(file.name) for file in prefix.glob("conda-meta/*.json"))
    return {each.name: each for each in found}


def activate(
    prefix: Path, given: dict[str, str], folder: Path, scripts: dict[Path, str]
) -> dict[str, str]:
    """Return `given`, with what the packages' scripts and then the project's `scripts` export.

    They see none of the user's variables, so the answer may go into the sandbox. Each of the
    project's comes with a digest of its content.
    """
    every = {**dict.fromkeys(sorted(prefix.glob("etc/conda/activate.d/*.sh")), ""), **scripts}
    if not every or os.name == "nt":
        return given
    return _exported(prefix, tuple(given.items()), folder, tuple(every.items()))


@functools.cache
def _exported(
    prefix: Path,
    given: tuple[tuple[str, str], ...],
    folder: Path,
    scripts: tuple[tuple[Path, str], ...],
) -> dict[str, str]:
    with store.scratch_dir() as scratch:
        answer = scratch / "answer.json"
        own = {"PATH": f"{prefix}/bin:{os.defpath}", "HOME": Path.home(), "TWINRUN_ANSWER": answer}
        argv = ["env", "-i", *(f"{name}={value}" for name, value in (*given, *own.items()))]
        argv += ["bash", "-c", _SOURCE_ALL, _PRINT, *(str(path) for path, _ in scripts)]
        done = process.run(process.Command(argv, folder), timeout=300)
        if not answer.exists():
            raise diagnose(done, "activating the environment")
        found = msgspec.json.decode(answer.read_bytes(), type=dict[str, str])
    return {name: value for name, value in found.items() if name not in _THE_SHELLS_OWN}
