"""Find a cell's line in a notebook's file, so that it can be shown and followed through a diff."""

import functools
import re

_SOURCE = re.compile(rb'\s{1,8}"source": (\[\s*$)?')


def line_in_notebook(data: bytes, cell: int, line: int) -> int | None:
    """Return the line in the file, or None unless it is laid out as Jupyter writes it."""
    starts = _cell_starts(data)
    if not 0 < cell <= len(starts):
        return None
    start, is_listed = starts[cell - 1]
    return start + line if is_listed else start


@functools.lru_cache(maxsize=4)
def _cell_starts(data: bytes) -> list[tuple[int, bool]]:
    matches = ((number, _SOURCE.match(line)) for number, line in enumerate(data.splitlines(), 1))
    starts = [(number, bool(match[1])) for number, match in matches if match]
    return starts if len(starts) == data.count(b'"cell_type":') else []
