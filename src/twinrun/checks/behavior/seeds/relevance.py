"""Which files to take seeds from, where a project has too many to read."""

from collections.abc import Sequence

from twinrun.checks.behavior.side_files import SideFiles, words_in
from twinrun.checks.behavior.targets import Targets

# Of each kind of file.
_MOST_BYTES = 900_000


def by_relevance(files: SideFiles, paths: Sequence[str], targets: Targets) -> list[str]:
    """Return the files, first those that name the changed code most."""
    files.side.source.prefetch(paths)
    changed = {name for unit in targets.units for name in unit.symbol.split(".")}

    def relevance(path: str) -> int:
        words = words_in(files.read(path))
        return 3 * len(words & changed) + len(words & targets.names)

    return sorted(paths, key=relevance, reverse=True)


def likeliest(files: SideFiles, paths: Sequence[str], targets: Targets) -> list[str]:
    chosen, room = [], _MOST_BYTES
    for path in by_relevance(files, paths, targets):
        if (size := len(files.read(path))) <= room:
            chosen.append(path)
            room -= size
    return chosen
