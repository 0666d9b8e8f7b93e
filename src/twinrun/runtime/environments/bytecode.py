"""Spare each run the compiling of modules that never change."""

import contextlib
import os
import re
from pathlib import Path

import twinrun.guest
from twinrun.runtime.environments.shared import bytecode_home, bytecode_of, shared_home
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.system import locks, process, store
from twinrun.system.errors import DamagedCacheError

# Large, and never imported by the code under review.
_NOT_IMPORTED = (
    r"site-packages[/\\](.*[/\\]tests?|mypyc?|pip|babel[/\\]locale-data|pygments[/\\]lexers)[/\\]"
)
_DAMAGE = re.compile("marshal data too short|bad marshal data|EOF read where")
_SELDOM_IMPORTED = ("site-packages", "test", "tests", "idlelib", "lib2to3", "tkinter", "pip")


def precompile(environment: Environment) -> None:
    """Compile a shared environment for the sandbox, where it is read-only."""
    marker = environment.prefix.parent / "compiled"
    if not environment.prefix.is_relative_to(shared_home()) or marker.exists():
        return
    with locks.locked(marker.with_suffix(".lock")):
        if not marker.exists():
            argv = [environment.interpreter.executable, "-I", "-S", "-m", "compileall"]
            argv += ["-qq", "-j0", "-x", _NOT_IMPORTED, str(environment.site)]
            process.run(process.Command(argv, environment.prefix), timeout=600)
            marker.touch()


def link_existing_bytecode(environment: Environment) -> None:
    """Link `__pycache__` folders into the prefix for bytecode, since Python then ignores them."""
    python = environment.interpreter
    sites = [each.site for each in (environment, *environment.layers)]
    users = [site for site in sites if not site.is_relative_to(store.cache_dir())]
    for top in [] if WINDOWS else [Path(python.prefix, "lib", python.library), *users]:
        marker = bytecode_of(top) / ".linked"
        if not marker.exists():
            with contextlib.suppress(OSError):
                _link_compiled(top)
            store.publish(marker, b"")


def repair_after(failed: process.Completed, python: Path) -> None:
    """Remove bytecode that a full disk cut short, if a command met some, and raise if so."""
    if not _DAMAGE.search(failed.stdout + failed.stderr):
        return
    script = Path(twinrun.guest.__file__).with_name("remove_damaged_bytecode.py")
    argv = [
        str(each) for each in (python, "-I", "-S", "-B", script, bytecode_home(), shared_home())
    ]
    if process.run(process.Command(argv), timeout=600).stdout:
        raise DamagedCacheError(
            "bytecode in twinrun's cache was damaged, and has been removed",
            "Check that the disk has free space, and run it again.",
        )


def _link_compiled(top: Path) -> None:
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if name not in _SELDOM_IMPORTED]
        if os.path.basename(folder) == "__pycache__":
            mirror = bytecode_of(Path(folder).parent)
            mirror.mkdir(parents=True, exist_ok=True)
            for name in (name for name in names if name.count(".") == 2):
                # Python replaces a stale file by renaming, so it never writes through a link.
                with contextlib.suppress(FileExistsError):
                    os.symlink(f"{folder}/{name}", f"{mirror}/{name}")
