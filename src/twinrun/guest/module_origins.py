"""Say where top-level modules would be imported from, without importing them.

Usage: python module_origins.py ANSWER NAME...
"""

import importlib.util
import json
import os
import sys


def origins(name: str) -> "list[str]":
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return [os.path.realpath(place) for place in places if place and os.path.exists(place)]


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    with open(sys.argv[1], "w", encoding="utf-8") as answer:
        json.dump({name: origins(name) for name in sys.argv[2:]}, answer)
