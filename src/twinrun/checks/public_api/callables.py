"""What callers lose when a function, a method or a constructor changes."""

import re
from collections.abc import Iterator

from twinrun.checks.public_api.forwarding import forwarding_call, with_forwarded
from twinrun.checks.public_api.library import Library, Members
from twinrun.checks.public_api.loss import Loss, PublicName
from twinrun.checks.public_api.namespace import Binding
from twinrun.checks.public_api.signatures import generated_constructor, incompatibilities
from twinrun.source.python import Definition, Parameter

# Decorators that leave the signature as it is written.
_TRANSPARENT = re.compile(
    r"(.*\.)?(staticmethod|classmethod|abstractmethod|final|override|overload|(lru_)?cache"
    r"|dataclass|(async)?contextmanager)"
)


def function_losses(name: PublicName, old: Binding, new: Binding, base: Library) -> Iterator[Loss]:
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
            yield from _signature(
                name, old, new, before.parameters, after.parameters, base, unbound=1
            )
        else:
            first, second = (_as_reached(each, "." in name.local) for each in (before, after))
            yield from _signature(name, old, new, first, second, base)


def constructor_losses(
    name: PublicName, before: Members, after: Members, base: Library
) -> Iterator[Loss]:
    (old, was), (new, now) = _constructor_of(before), _constructor_of(after)
    if was is not None and now is not None:
        yield from _signature(name, old, new, was, now, base)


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
    name: PublicName,
    old: Binding,
    new: Binding,
    before: tuple[Parameter, ...],
    after: tuple[Parameter, ...],
    base: Library,
    unbound: int = 0,
) -> Iterator[Loss]:
    if not any(each.kind == "var-keyword" for each in after):
        before = with_forwarded(before, old, base)
    found = list(incompatibilities(before, after, unbound=unbound))
    if not found:
        return
    definitions = [each.definition for each in (old, new) if each.definition]
    # A new decorator may be there to take the old arguments.
    is_wrapped = _is_wrapped(*definitions)
    is_redecorated = is_wrapped and len({each.decorators for each in definitions}) > 1
    option = ", follow_wrapped=False" if is_redecorated else ""
    signature = f"signature = inspect.signature({name.local}{option})"
    proof = name.script(signature, found[0].proof, imports="inspect")
    said = [each.message for each in found]
    if len(said) > 3:
        said[2:] = [f"and {len(said) - 2} more"]
    message = f"`{name}()`: {'; '.join(said)}"
    # The signature takes anything, but the function that gets it may not.
    is_unproven = found[0].message.startswith("`*") and forwarding_call(old) is not None
    needs_run = old.varies or new.varies or is_wrapped
    yield Loss(found[0].rule, str(name), message, old, new, proof, needs_run, is_unproven)


def _as_reached(definition: Definition, through_class: bool) -> tuple[Parameter, ...]:
    """Return the parameters that a caller fills."""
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
