"""Which modules a change can alter the interface of, so that no other is parsed."""

import re

from twinrun.checks.public_api.library import Library
from twinrun.source.git import Diff


def changed_modules(library: Library, diff: Diff) -> set[str]:
    return {module for module, path in library.paths.items() if path in diff.paths}


def affected_modules(base: Library, head: Library, changed: set[str]) -> set[str]:
    """Return the changed modules, and those that may pass on or inherit what differs in them."""
    names: set[str] = set()
    for module in changed:
        before, after = _outline(base, module), _outline(head, module)
        names |= {name for name, _ in before ^ after} & {name for name, _ in before}
    if not names:
        return changed - head.paths.keys()
    mention = re.compile("|".join([r"import \*", *(rf"\b{name}\b" for name in names)]).encode())
    modules = {path: module for module, path in base.paths.items()}
    found = base.source.read_many(modules)
    return changed | {modules[path] for path, data in found if mention.search(data)}


def _outline(library: Library, module: str) -> set[tuple[str, object]]:
    """Return the parts of a module's interface, each with its top-level name."""
    if module not in library.paths:
        return set()
    space = library.namespace(module)
    outline: set[tuple[str, object]] = {
        (name, (each.kind, each.source, each.alias)) for name, each in space.bindings.items()
    }
    outline |= {(name, "exported") for name in space.exports or () if name.isidentifier()}
    for each in library.parsed(module).definitions:
        shape = each.fingerprint if each.kind == "class" else each.header_fingerprint
        outline.add((each.name.partition(".")[0], (each.name, shape)))
    return outline
