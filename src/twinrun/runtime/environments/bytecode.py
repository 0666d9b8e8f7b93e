"""Compile a shared environment ahead of time, for runs in which it is read-only."""

from twinrun import process, store
from twinrun.runtime.environments.shelf import shelf
from twinrun.runtime.environments.venv import Environment

# Large, and never imported by the code under review.
_NOT_IMPORTED = (
    r"site-packages[/\\](.*[/\\]tests?|mypyc?|pip|babel[/\\]locale-data|pygments[/\\]lexers)[/\\]"
)


def precompile(environment: Environment) -> None:
    """Once, and only when it is first needed. The user's environments are left as they are."""
    marker = environment.prefix.parent / "compiled"
    if not environment.prefix.is_relative_to(shelf()) or marker.exists():
        return
    with store.locked(marker.with_suffix(".lock")):
        if not marker.exists():
            argv = [
                environment.interpreter.executable,
                "-I",
                "-S",
                "-m",
                "compileall",
                "-qq",
                "-j0",
            ]
            argv += ["-x", _NOT_IMPORTED, str(environment.site)]
            process.run(process.Command(argv, environment.prefix), timeout=600)
            marker.touch()
