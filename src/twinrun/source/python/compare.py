"""Which code differs between two versions of a file."""

from collections import defaultdict

from msgspec import Struct

from twinrun.source.python.definitions import Definition
from twinrun.source.python.module import Module


class Differences(Struct, frozen=True):
    """The definitions that differ, by their names in the module. False when none does."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # Functions and methods of both versions.
    changed: tuple[str, ...] = ()
    # Those of `changed` whose decorators or signature differ, which takes effect on import.
    headers: tuple[str, ...] = ()
    # Classes of both versions whose bases, decorators or statements outside methods differ.
    class_level: tuple[str, ...] = ()
    # Also true when a version does not parse, since anything may then differ.
    module_level: bool = False

    def __bool__(self) -> bool:
        return any((self.added, self.removed, self.changed, self.class_level, self.module_level))


def differences(old: Module, new: Module) -> Differences:
    """Compare two versions, ignoring comments, docstrings, layout and definitions' order."""
    if old.text == new.text:
        return Differences()
    before, after = _by_name(old), _by_name(new)
    differing = [
        name
        for name in after
        if name in before
        and [each.fingerprint for each in before[name]] != [e.fingerprint for e in after[name]]
    ]
    changed = [name for name in differing if after[name][-1].kind != "class"]
    return Differences(
        added=tuple(name for name in after if name not in before),
        removed=tuple(name for name in before if name not in after),
        changed=tuple(changed),
        headers=tuple(name for name in changed if _headers(before[name]) != _headers(after[name])),
        class_level=tuple(name for name in differing if name not in changed),
        module_level=old.fingerprint != new.fingerprint,
    )


def changed_functions(old: Module, new: Module) -> list[Definition]:
    """Return the functions and methods of `new` that were added, or whose code differs."""
    found = differences(old, new)
    names = {*found.added, *found.changed}
    return [each for each in new.definitions if each.kind != "class" and each.name in names]


def _by_name(module: Module) -> dict[str, list[Definition]]:
    named = defaultdict(list)
    for definition in module.definitions:
        named[definition.name].append(definition)
    return named


def _headers(definitions: list[Definition]) -> list[str]:
    return [each.header_fingerprint for each in definitions]
