"""Which files to take seeds from, where a project has too many to read."""

from collections.abc import Sequence

from twinrun.checks.behavior.layout import Layout, words_in
from twinrun.checks.behavior.targets import Targets

# Of each kind of file.
_MOST_BYTES = 900_000


def by_relevance(layout: Layout, paths: Sequence[str], targets: Targets) -> list[str]:
    """The files that name the changed code most come first."""
    layout.side.source.prefetch(paths)
    changed = {name for unit in targets.units for name in unit.symbol.split(".")}

    def relevance(path: str) -> int:
        words = words_in(layout.read(path))
        return 3 * len(words & changed) + len(words & targets.names)

    return sorted(paths, key=relevance, reverse=True)


def likeliest(layout: Layout, paths: Sequence[str], targets: Targets) -> list[str]:
    chosen, room = [], _MOST_BYTES
    for path in by_relevance(layout, paths, targets):
        if (size := len(layout.read(path))) <= room:
            chosen.append(path)
            room -= size
    return chosen
