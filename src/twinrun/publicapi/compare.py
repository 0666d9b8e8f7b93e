"""What callers of one version of a library lose in another."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from twinrun.publicapi.library import Library, Members, is_class, is_public_module
from twinrun.publicapi.namespace import Binding
from twinrun.publicapi.signatures import generated_constructor, incompatibilities
from twinrun.syntax import Definition, Parameter

# The special methods that give a class an ability which `object` lacks.
_PROTOCOL = re.compile(
    r"__(call|len|a?iter|a?next|reversed|contains|[gs]etitem|delitem|a?enter|a?exit|await|fspath"
    r"|int|float|index|bytes|neg|abs|invert|r?(add|sub|mul|truediv|floordiv|mod|pow|and|x?or))__"
)
_TRANSPARENT = re.compile(
    r"(.*\.)?(staticmethod|classmethod|abstractmethod|final|override|overload|(lru_)?cache"
    r"|dataclass|(async)?contextmanager)"
)


@dataclass(frozen=True)
class Loss:
    rule: str
    # The public name by which a caller meets it.
    symbol: str
    message: str
    # The code of base that it comes from, and what stands there in head, if anything.
    old: Binding
    new: Binding | None
    # A script that passes on base and fails on head.
    proof: str
    # Reading cannot settle it, as when a module has `__getattr__`. Only a run can.
    needs_run: bool = False


class _Name(NamedTuple):
    module: str
    # Within the module, as in "Cart.total".
    local: str

    def __str__(self) -> str:
        return f"{self.module}.{self.local}"

    def child(self, name: str) -> "_Name":
        return _Name(self.module, f"{self.local}.{name}")

    def script(self, *lines: str, imports: str = "") -> str:
        own = f"from {self.module} import {self.local.partition('.')[0]}"
        blocks = [f"import {imports}" if imports else "", own, "\n".join(lines)]
        return "\n\n".join(filter(None, blocks)) + "\n"


class Comparison:
    def __init__(self, base: Library, head: Library) -> None:
        self._base = base
        self._head = head

    def losses(self, modules: Iterable[str]) -> list[Loss]:
        """One for each cause, under the shortest name that shows it."""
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
            name, old = _Name(module, local), self._base.origin(binding)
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

    def _changes(self, name: _Name, old: Binding, new: Binding) -> Iterator[Loss]:
        if not (old.definition and new.definition):
            return
        if is_class(old) and is_class(new):
            yield from self._class(name, old, new)
        elif not is_class(old) and not is_class(new):
            yield from _function(name, old, new)
        elif is_class(old):
            proof = name.script(f"assert isinstance({name.local}, type)")
            yield Loss(
                "changed-kind", str(name), f"`{name}` is no longer a class", old, new, proof, True
            )

    def _class(self, name: _Name, old: Binding, new: Binding) -> Iterator[Loss]:
        before, after = self._base.members(old), self._head.members(new)
        yield from self._bases(name, before, after)
        yield from _constructor(name, before, after)
        for local, binding in before.bindings.items():
            is_public = not local.startswith("_") or _PROTOCOL.fullmatch(local)
            if not is_public or binding.kind not in ("definition", "variable"):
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

    def _bases(self, name: _Name, before: Members, after: Members) -> Iterator[Loss]:
        """Only exceptions: callers name their bases in `except`, and others are mostly plumbing."""
        own = [
            f"{each.module}.{each.name}"
            for each in before.lineage[1:]
            if each.name in self._head.public_names(each.module)
            and each.name not in [kept.name for kept in after.lineage]
        ]
        outside = [each for each in before.outside_bases if each not in after.outside_bases]
        if not any(
            each.endswith(("Error", "Exception", "Warning")) for each in before.outside_bases
        ):
            return
        for base in [*own, *outside]:
            module, _, short = base.rpartition(".")
            if short not in ("Exception", "Generic"):
                proof = name.script(f"assert issubclass({name.local}, {base})", imports=module)
                message = f"`{name}` is no longer caught by `except {short}`"
                old, new = before.lineage[0], after.lineage[0]
                yield Loss(
                    "removed-base",
                    str(name),
                    message,
                    old,
                    new,
                    proof,
                    bool(after.outside_bases[1:]),
                )


def _function(name: _Name, old: Binding, new: Binding) -> Iterator[Loss]:
    before, after = old.definition, new.definition
    assert before
    assert after
    was, now = _is_property(before), _is_property(after)
    if was != now:
        message = f"`{name}` is now a {'property' if now else 'method'}"
        proof = name.script(f"assert {'not ' if was else ''}callable({name.local})")
        yield Loss("changed-kind", str(name), message, old, new, proof)
    elif before.is_async != after.is_async:
        message = f"`{name}` is {'now' if after.is_async else 'no longer'} `async`"
        test = (
            f"inspect.iscoroutinefunction({name.local}) or inspect.isasyncgenfunction({name.local})"
        )
        proof = name.script(
            f"assert {test}" if before.is_async else f"assert not ({test})", imports="inspect"
        )
        yield Loss("changed-kind", str(name), message, old, new, proof, _is_wrapped(before, after))
    elif not was and "overload" not in "".join(after.decorators):
        unbound = all(each.kind == "method" and not _is_static(each) for each in (before, after))
        if unbound and "." in name.local:
            yield from _signature(name, old, new, before.parameters, after.parameters, unbound=1)
        else:
            first, second = (_as_reached(each, "." in name.local) for each in (before, after))
            yield from _signature(name, old, new, first, second)


def _constructor(name: _Name, before: Members, after: Members) -> Iterator[Loss]:
    (old, was), (new, now) = _constructor_of(before), _constructor_of(after)
    if was is not None and now is not None:
        yield from _signature(name, old, new, was, now)


def _constructor_of(members: Members) -> tuple[Binding, tuple[Parameter, ...] | None]:
    kind = members.lineage[0]
    written = members.bindings.get("__init__") or members.bindings.get("__new__")
    generated = generated_constructor([e.definition for e in members.lineage if e.definition])
    if generated is not None and not (written and written.name.startswith(f"{kind.name}.")):
        return kind, tuple(generated)
    if written and written.definition:
        return written, _as_reached(written.definition, True)
    return kind, None if members.outside_bases or members.is_open else ()


def _signature(
    name: _Name,
    old: Binding,
    new: Binding,
    before: tuple[Parameter, ...],
    after: tuple[Parameter, ...],
    unbound: int = 0,
) -> Iterator[Loss]:
    found = list(incompatibilities(before, after, unbound=unbound))
    if not found:
        return
    definitions = [each.definition for each in (old, new) if each.definition]
    # A new decorator may be there to take the old arguments.
    is_redecorated = len({each.decorators for each in definitions}) > 1 and _is_wrapped(
        *definitions
    )
    option = ", follow_wrapped=False" if is_redecorated else ""
    signature = f"signature = inspect.signature({name.local}{option})"
    proof = name.script(signature, found[0].proof, imports="inspect")
    more = [f"and {len(found) - 2} more"] if found[3:] else [each.message for each in found[2:]]
    message = f"`{name}()`: {'; '.join([*(each.message for each in found[:2]), *more])}"
    needs_run = old.varies or new.varies or _is_wrapped(*definitions)
    yield Loss(found[0].rule, str(name), message, old, new, proof, needs_run)


def _as_reached(definition: Definition, through_class: bool) -> tuple[Parameter, ...]:
    """The parameters that a caller fills."""
    parameters = definition.parameters
    is_bound = through_class and "staticmethod" not in definition.decorators
    return (
        parameters[1:]
        if is_bound and parameters and "var" not in parameters[0].kind
        else parameters
    )


def _is_static(definition: Definition) -> bool:
    return bool({"staticmethod", "classmethod"} & set(definition.decorators))


def _is_property(definition: Definition) -> bool:
    return any(each.endswith("property") for each in definition.decorators)


def _is_wrapped(*definitions: Definition) -> bool:
    return not all(_TRANSPARENT.fullmatch(name) for each in definitions for name in each.decorators)


def _are_alike(old: Definition, new: Definition) -> bool:
    if old.kind == "class" == new.kind:
        names = [[getattr(node, "name", None) for node in each.node.body] for each in (old, new)]
        return old.fingerprint == new.fingerprint and names[0] == names[1]
    return old.fingerprint == new.fingerprint
