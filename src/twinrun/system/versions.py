"""Compare the versions of programs, where `packaging` would cost an import or refuse the text."""

import re


def release_of(version: str) -> tuple[int, ...]:
    """Its first three numbers."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
