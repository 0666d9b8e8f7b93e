"""The ten rubrics. Their texts are read from this folder only."""

from collections.abc import Iterable
from importlib import resources

from twinrun.system import userfiles
from twinrun.system.errors import InputError

BLOCKING = ("correctness", "reuse", "scope", "attribution")
JUDGES_DIFFERENCES = "correctness"
RUBRICS = (*BLOCKING, "api-design", "generality", "placement", "naming", "documentation", "tests")


def shipped_text(name: str) -> str:
    """Return the text of a rubric, or of "common" or "answer", which every prompt has."""
    return resources.files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


def in_order(names: Iterable[str], where: str) -> tuple[str, ...]:
    """Return the named rubrics in their fixed order. An error for a wrong name cites `where`."""
    wanted = set(names)
    if unknown := wanted.difference(RUBRICS):
        name = min(unknown)
        remedy = userfiles.suggest(name, set(RUBRICS)) or f"They are {', '.join(RUBRICS)}."
        raise InputError(f"{where}: there is no rubric `{name}`", remedy)
    return tuple(name for name in RUBRICS if name in wanted)
