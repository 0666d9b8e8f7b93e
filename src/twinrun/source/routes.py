"""The paths that a web framework's route stands for."""

import re


def route_pattern(route: str) -> str:
    """Return a regular expression for a route, with any value for each of its parameters."""
    return "[^/]+".join(map(re.escape, re.split(r"\{[^}]*\}|<[^>]*>", route)))
