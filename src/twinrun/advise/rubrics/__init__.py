"""The ten rubrics. Their texts lie beside this file, and are never sought anywhere else."""

from collections.abc import Iterable
from importlib import resources

from twinrun.system import userfiles
from twinrun.system.errors import InputError

BLOCKING = ("correctness", "reuse", "scope", "attribution")
RUBRICS = (*BLOCKING, "api-design", "generality", "placement", "naming", "documentation", "tests")


def shipped_text(name: str) -> str:
    """A rubric, or "common" or "answer", which every prompt has."""
    return resources.files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


def in_order(names: Iterable[str], where: str) -> tuple[str, ...]:
    """The named rubrics in canonical order. `where` says who named them, for the error."""
    wanted = set(names)
    if unknown := wanted.difference(RUBRICS):
        name = min(unknown)
        remedy = userfiles.suggest(name, set(RUBRICS)) or f"They are {', '.join(RUBRICS)}."
        raise InputError(f"{where}: there is no rubric `{name}`", remedy)
    return tuple(name for name in RUBRICS if name in wanted)
