"""Spare each run the compiling of modules that never change."""

import contextlib
import os
import re
from pathlib import Path, PurePosixPath

import twinrun.guest
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.shared import bytecode_home, bytecode_of, shared_home
from twinrun.runtime.environments.venv import WINDOWS, Environment
from twinrun.source.git import Snapshot
from twinrun.source.python.roles import FileRoles, Role, roles_in
from twinrun.system import locks, process, store
from twinrun.system.errors import DamagedCacheError

# Large, and never imported by the code under review.
_NOT_IMPORTED = (
    r"site-packages[/\\](.*[/\\]tests?|mypyc?|pip|babel[/\\]locale-data|pygments[/\\]lexers)[/\\]"
)
_NOT_LOADED = {Role.DOCS, Role.EXAMPLES, Role.BENCHMARKS, Role.TOOLING}
# Of more, a review loads too small a part to repay compiling them all.
_MOST_MODULES = 1000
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


def own_bytecode(snapshot: Snapshot, project: str, python: Interpreter) -> dict[str, bytes]:
    """Return the `__pycache__` files of a project's modules, which each sandbox would compile anew.

    They are kept by content, so both sides and later reviews share them.
    """
    source, roles = snapshot.source, FileRoles(snapshot.source)
    modules = {
        path: source.tree[path].oid
        for path in source.files(project)
        if path.endswith(".py")
        and roles_in(path).isdisjoint(_NOT_LOADED)
        and not roles.belongs_to_tests(path)
    }
    if (
        source.is_untrusted
        or python.implementation.lower() != "cpython"
        or len(modules) > _MOST_MODULES
    ):
        return {}
    home = store.repository_cache(source.repository.root) / "bytecode"
    folder = home / store.digest(python.identity)[:16]
    with locks.locked(folder.with_suffix(".lock")):
        folder.mkdir(parents=True, exist_ok=True)
        known = set(os.listdir(folder))
        if new := {str(snapshot.root / p): oid for p, oid in modules.items() if oid not in known}:
            script = Path(twinrun.guest.__file__).with_name("compile_modules.py")
            argv = [python.executable, "-I", "-S", "-B", str(script), str(folder)]
            process.run(process.Command(argv, stdin=store.encode_json(new)), timeout=120)
        if len(known) > len(modules) + _MOST_MODULES:
            for name in known - set(modules.values()):
                (folder / name).unlink()
        ending = f"cpython-{python.minor.replace('.', '')}.pyc"
        return {
            str(PurePosixPath(path).with_name("__pycache__") / f"{Path(path).stem}.{ending}"): data
            for path, oid in modules.items()
            if (folder / oid).exists() and (data := (folder / oid).read_bytes())
        }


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
