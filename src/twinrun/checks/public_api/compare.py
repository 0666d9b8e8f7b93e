"""What callers of one version of a library lose in another."""

import re
from collections.abc import Iterable, Iterator

from twinrun.checks.public_api.callables import constructor_losses, function_losses
from twinrun.checks.public_api.library import Library, Members, is_class, is_public_module
from twinrun.checks.public_api.loss import Loss, PublicName
from twinrun.checks.public_api.namespace import Binding
from twinrun.source.python import Definition

_EXCEPTION_ENDINGS = ("Error", "Exception", "Warning")
# Nested in a model, a form or a serializer, these configure the framework and serve no caller.
_OPTION_CLASSES = ("Meta", "Config")
# The special methods that give a class an ability which `object` lacks.
_PROTOCOL = re.compile(
    r"__(call|len|a?iter|a?next|reversed|contains|[gs]etitem|delitem|a?enter|a?exit|await|fspath"
    r"|int|float|index|bytes|neg|abs|invert|r?(add|sub|mul|truediv|floordiv|mod|pow|and|x?or))__"
)


class Comparison:
    def __init__(self, base: Library, head: Library) -> None:
        self._base = base
        self._head = head

    def losses(self, modules: Iterable[str]) -> list[Loss]:
        """Return one loss for each cause, under the shortest name that shows it."""
        found = [loss for m in sorted(modules) if is_public_module(m) for loss in self._module(m)]
        # A class's own loss goes before that of a subclass.
        found.sort(key=lambda x: (not x.symbol.endswith(f".{x.old.name}"), x.symbol.count(".")))
        causes: dict[tuple[str, str, str], Loss] = {}
        for loss in found:
            causes.setdefault((loss.old.module, loss.old.name, loss.rule), loss)
        return list(causes.values())

    def _module(self, module: str) -> Iterator[Loss]:
        names = self._base.public_names(module)
        if module not in self._head.paths:
            yield from self._removed_module(module, bool(names))
            return
        if not self._head.parsed(module).ok:
            return
        space = self._head.namespace(module)
        for local, binding in names.items():
            name, old = PublicName(module, local), self._base.origin(binding)
            new = space.bindings.get(local)
            if new is not None and new.kind != "field":
                yield from self._changes(name, old, self._head.origin(new))
            elif str(name) not in self._head.paths:
                fate = self._fate(old, self._head.public_names(module).items(), names)
                # Where the code itself stays, the loss is that of the line that passed it on.
                cause = binding if self._survives(old) else old
                yield Loss(
                    "removed-name",
                    str(name),
                    f"`{name}` {fate}",
                    cause,
                    None,
                    name.script(),
                    space.is_open,
                )

    def _removed_module(self, module: str, has_names: bool) -> Iterator[Loss]:
        if any(other.startswith(f"{module}.") for other in self._head.paths):
            return
        parent = module.rpartition(".")[0]
        if parent in self._base.paths and parent not in self._head.paths:
            return
        if has_names or self._base.is_package(module):
            # An extension or a generated file may have taken its place.
            stem = self._base.paths[module].removesuffix("py")
            is_replaced = any(path.startswith(stem) for path in self._head.source.tree)
            where = Binding(module, "", "variable", 1)
            message = f"the module `{module}` was removed"
            yield Loss(
                "removed-module", module, message, where, None, f"import {module}\n", is_replaced
            )

    def _survives(self, old: Binding) -> bool:
        there = self._head.namespace(old.module).bindings.get(old.name)
        return there is not None and there.kind == old.kind

    def _fate(self, old: Binding, now: Iterable[tuple[str, Binding]], before: Iterable[str]) -> str:
        if self._survives(old):
            return f"is no longer exported there, though `{old.module}` still has it"
        known = set(before)
        for name, binding in now:
            new = self._head.origin(binding).definition
            if name not in known and new and old.definition and _are_alike(old.definition, new):
                return f"was renamed to `{name}`"
        return "was removed"

    def _changes(self, name: PublicName, old: Binding, new: Binding) -> Iterator[Loss]:
        if not (old.definition and new.definition):
            return
        if is_class(old) and is_class(new):
            yield from self._class(name, old, new)
        elif not is_class(old) and not is_class(new):
            yield from function_losses(name, old, new, self._base)
        elif is_class(old):
            proof = name.script(f"assert isinstance({name.local}, type)")
            yield Loss(
                "changed-kind", str(name), f"`{name}` is no longer a class", old, new, proof, True
            )

    def _class(self, name: PublicName, old: Binding, new: Binding) -> Iterator[Loss]:
        before, after = self._base.members(old), self._head.members(new)
        yield from self._bases(name, before, after)
        yield from constructor_losses(name, before, after, self._base)
        for local, binding in before.bindings.items():
            is_public = not local.startswith("_") or _PROTOCOL.fullmatch(local)
            if not is_public or local in _OPTION_CLASSES:
                continue
            if binding.kind not in ("definition", "variable"):
                continue
            member, was = name.child(local), self._base.origin(binding)
            if now := after.bindings.get(local):
                # Python calls special methods by position, and a class may name itself.
                if (not local.startswith("_") or local == "__call__") and name.local.count(".") < 3:
                    yield from self._changes(member, was, self._head.origin(now))
            elif local not in after.on_instances and "__getattr__" not in after.bindings:
                fate = self._fate(binding, after.bindings.items(), before.bindings)
                proof = name.script(f'assert "{local}" in dir({name.local})')
                yield Loss(
                    "removed-member",
                    str(member),
                    f"`{member}` {fate}",
                    binding,
                    None,
                    proof,
                    after.is_open,
                )

    def _bases(self, name: PublicName, before: Members, after: Members) -> Iterator[Loss]:
        """Yield the bases that an exception lost.

        Callers name those in `except`, while the bases of other classes are mostly internal.
        """
        if not any(each.endswith(_EXCEPTION_ENDINGS) for each in before.outside_bases):
            return
        own = [
            f"{each.module}.{each.name}"
            for each in before.lineage[1:]
            if each.name in self._head.public_names(each.module)
            and each.name not in [kept.name for kept in after.lineage]
        ]
        outside = [each for each in before.outside_bases if each not in after.outside_bases]
        for base in [*own, *outside]:
            module, _, short = base.rpartition(".")
            if short not in ("Exception", "Generic"):
                proof = name.script(f"assert issubclass({name.local}, {base})", imports=module)
                message = f"`{name}` is no longer caught by `except {short}`"
                old, new = before.lineage[0], after.lineage[0]
                needs_run = len(after.outside_bases) > 1
                yield Loss("removed-base", str(name), message, old, new, proof, needs_run)


def _are_alike(old: Definition, new: Definition) -> bool:
    if old.kind == "class" == new.kind:
        names = [[getattr(node, "name", None) for node in each.node.body] for each in (old, new)]
        return old.fingerprint == new.fingerprint and names[0] == names[1]
    return old.fingerprint == new.fingerprint
