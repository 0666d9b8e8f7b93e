"""The changed functions that are under a contract."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange, Source
from twinrun.source.python import Definition, Module

SUPPORTED = "icontract"
_INVARIANT = "<invariant>"
_DECORATORS = {
    SUPPORTED: ("require", "ensure", "invariant"),
    "deal": ("pre", "post", "ensure", "inv"),
    "dpcontracts": ("require", "ensure", "invariant"),
}


class Target(NamedTuple):
    change: FileChange
    module: str
    definition: Definition
    # The library whose contracts it has.
    mechanism: str

    @property
    def symbol(self) -> str:
        return f"{self.module}.{self.definition.name}"


def find_targets(focus: Diff, import_roots: Sequence[str], *, may_inherit: bool) -> list[Target]:
    """Return the changed functions that have a contract.

    `may_inherit` is false where the project lacks icontract, so that no other file is read.
    """
    changes = [
        change
        for change in focus
        if (change.new_path or "").endswith(".py")
        and (may_inherit or any(name.encode() in change.new for name in _DECORATORS))
    ]
    bound = (
        _classes_under_contract(changes[0].head, import_roots) if changes and may_inherit else {}
    )
    targets = []
    for change in changes:
        if not (name := syntax.module_name(change.path, import_roots)):
            continue
        module = syntax.parse(change.new)
        for each in _changed_functions(change, module):
            if mechanism := _mechanism(module, each) or _through_class(module, each, bound):
                targets.append(Target(change, name, each, mechanism))
    return targets


def _changed_functions(change: FileChange, module: Module) -> Iterator[Definition]:
    # A file that did not change is in focus only because the user named it.
    is_named = change.old == change.new and change.old_path == change.new_path
    old = syntax.parse(b"" if is_named else change.old)
    changed = syntax.changed_functions(old, module)
    classes = syntax.differences(old, module).class_level
    for each in module.definitions:
        is_changed = each in changed or (each.parent and each.parent.name in classes)
        if is_changed and each.kind != "class" and module.definition(each.name) is each:
            yield each


def _mechanism(module: Module, definition: Definition) -> str | None:
    imported = {e.binds: ".".join(filter(None, (e.module, e.name))) for e in module.imports}
    for written in definition.decorators:
        first, dot, rest = written.partition(".")
        spellings = [imported.get(first, "") + dot + rest]
        spellings += [f"{each.module}.{written}" for each in module.imports if each.name == "*"]
        for library, _, name in (each.partition(".") for each in spellings):
            if name in _DECORATORS.get(library, ()):
                return library
    return None


def _through_class(module: Module, method: Definition, bound: dict[str, set[str]]) -> str | None:
    if (kind := method.parent) is None:
        return None
    name = method.node.name
    # icontract checks an invariant around public and special methods only.
    is_guarded = not name.startswith("_") or name.endswith("__")
    inherited = bound.get(kind.node.name, set())
    if name in inherited or (is_guarded and _INVARIANT in inherited):
        return SUPPORTED
    return _mechanism(module, kind) if is_guarded else None


def _classes_under_contract(source: Source, import_roots: Sequence[str]) -> dict[str, set[str]]:
    """Return, by class name, the methods that have or inherit a contract, and any invariant."""
    paths = {path for root in import_roots for path in source.files(root) if path.endswith(".py")}
    texts = dict(source.read_many(paths))
    bound: dict[str, set[str]] = {}
    words = [SUPPORTED]
    while words:
        known = set(bound)
        for data in [data for data in texts.values() if any(w.encode() in data for w in words)]:
            module = syntax.parse(data)
            for each in module.definitions:
                if _mechanism(module, each) == SUPPORTED:
                    if each.kind == "class":
                        bound.setdefault(each.node.name, set()).add(_INVARIANT)
                    elif each.parent:
                        bound.setdefault(each.parent.node.name, set()).add(each.node.name)
                for base in each.bases:
                    if inherited := bound.get(base.partition("[")[0].rpartition(".")[2]):
                        bound.setdefault(each.node.name, set()).update(inherited)
        words = sorted(bound.keys() - known)
    return bound
