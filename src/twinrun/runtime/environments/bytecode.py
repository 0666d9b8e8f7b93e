"""Spare each run the compiling of modules that never change."""

import contextlib
import os
from pathlib import Path

from twinrun.runtime.environments.shared import bytecode_of, shared_home
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.system import locks, process, store

# Large, and never imported by the code under review.
_NOT_IMPORTED = (
    r"site-packages[/\\](.*[/\\]tests?|mypyc?|pip|babel[/\\]locale-data|pygments[/\\]lexers)[/\\]"
)
_SELDOM_IMPORTED = ("site-packages", "test", "tests", "idlelib", "lib2to3", "tkinter", "pip")


def precompile(environment: Environment) -> None:
    """For the sandbox, where it is read-only. The user's environments are left as they are."""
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
    """With a prefix for bytecode, Python ignores `__pycache__`. Link what is there into it."""
    python = environment.interpreter
    sites = [each.site for each in (environment, *environment.layers)]
    users = [site for site in sites if not site.is_relative_to(store.cache_dir())]
    for top in [] if WINDOWS else [Path(python.prefix, "lib", python.library), *users]:
        marker = bytecode_of(top) / ".linked"
        if not marker.exists():
            with contextlib.suppress(OSError):
                _link_compiled(top)
            store.publish(marker, b"")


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
