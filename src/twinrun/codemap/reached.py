"""The answer of a search for what a change reaches. It loads without the search."""

from msgspec import Struct


class Reach(Struct, frozen=True):
    files: tuple[str, ...]
    tests: tuple[str, ...]
    # Deleted or excluded, and so not shown. A concept may still cite one.
    unlisted: tuple[str, ...]
    # The documents, changed or not, that reach only themselves.
    inert: frozenset[str]
