"""Find a call that one signature takes and another does not."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.source import python as syntax
from twinrun.source.python import Definition, Parameter

_POSITIONAL = ("positional-only", "positional")
_NAMED = ("positional", "keyword-only")


class Incompatibility(NamedTuple):
    rule: str
    message: str
    # Python that holds for the old `signature`, an `inspect.Signature`, and not for the new.
    proof: str


def incompatibilities(
    old: Sequence[Parameter], new: Sequence[Parameter], *, unbound: int = 0
) -> Iterator[Incompatibility]:
    """Yield the incompatibilities, worst first. `unbound` is 1 if the first one is `self`."""
    before, after = _Shape(old, unbound), _Shape(new, unbound)
    for index, parameter in enumerate(before.positional):
        name = parameter.name
        if name in after.order and after.order.index(name) != index and name not in before.hidden:
            message = f"parameter `{name}` moved from position {index + 1}"
            message += f" to {after.order.index(name) + 1}"
            proof = f"assert list(signature.parameters)[{index + unbound}] == {_quoted(name)}"
            yield Incompatibility("moved-parameter", message, proof)
            break
    for parameter in after.required:
        name = parameter.name
        is_filled = name in after.order[: len(before.needed)]
        if not is_filled and name not in [each.name for each in before.required]:
            was = "is now" if name in before.names else "is new, and"
            yield Incompatibility(
                "required-parameter", f"parameter `{name}` {was} required", before.call()
            )
    yield from _no_longer_taken(before, after)


def _no_longer_taken(before: "_Shape", after: "_Shape") -> Iterator[Incompatibility]:
    for parameter in before.parameters:
        name, kind = parameter.name, parameter.kind
        index = before.order.index(name) if name in before.order else None
        if kind.startswith("var-"):
            if kind not in after.kinds:
                many = kind == "var-positional"
                extra = len(before.order) + len(after.order) + 1
                proof = before.call(positions=extra) if many else before.call(keyword="anything")
                message = f"`{'*' if many else '**'}{name}` was removed"
                yield Incompatibility("removed-parameter", message, proof)
        elif name in before.hidden and (index is None or parameter.default is not None):
            continue
        elif (
            index is not None and index >= len(after.order) and "var-positional" not in after.kinds
        ):
            fate = "can now be passed only by keyword" if name in after.names else "was removed"
            proof = before.call(positions=index + 1)
            yield Incompatibility("removed-parameter", f"parameter `{name}` {fate}", proof)
        elif kind in _NAMED and name not in before.hidden and not after.takes_keyword(name, index):
            successor = after.order[index : index + 1] if index is not None else []
            rule, fate = "removed-parameter", "was removed"
            is_gathered = index is not None and index >= len(after.order)
            if name in after.names or is_gathered:
                rule, fate = "renamed-parameter", "can now be passed only by position"
            elif successor and successor[0] not in before.names:
                rule, fate = "renamed-parameter", f"was renamed to `{successor[0]}`"
            yield Incompatibility(rule, f"parameter `{name}` {fate}", before.call(keyword=name))


class _Shape:
    def __init__(self, parameters: Sequence[Parameter], unbound: int) -> None:
        has_self = unbound and parameters and parameters[0].kind in _POSITIONAL
        self._unbound = unbound
        self.parameters = list(parameters[1:] if has_self else parameters)
        self.kinds = {each.kind for each in self.parameters}
        plain = [each for each in self.parameters if not each.kind.startswith("var-")]
        self.names = [each.name for each in plain]
        self.hidden = {name for name in self.names if name.startswith("_")}
        self.positional = [each for each in plain if each.kind in _POSITIONAL]
        self.order = [each.name for each in self.positional]
        self.required = [each for each in plain if each.default is None]
        self.needed = [each for each in self.positional if each.default is None]

    def takes_keyword(self, name: str, old_position: int | None) -> bool:
        if any(each.name == name and each.kind in _NAMED for each in self.parameters):
            return True
        # `**kwargs` takes it, but cannot fill a required parameter that has its place.
        leaves_a_gap = old_position is not None and old_position < len(self.needed)
        return "var-keyword" in self.kinds and not leaves_a_gap

    def call(self, positions: int | None = None, keyword: str | None = None) -> str:
        """Return the shortest call with that many positional arguments, or that keyword."""
        if positions is None:
            positions = len(self.needed)
            if keyword in self.order:
                positions = min(positions, self.order.index(keyword))
        given = self.order[:positions]
        values = ["self"] * self._unbound + given + ["more"] * (positions - len(given))
        names = [each.name for each in self.required if each.name not in given]
        names += [keyword] if keyword and keyword not in names else []
        arguments = [*map(_quoted, values), *(f"{name}=..." for name in names)]
        return f"signature.bind({', '.join(arguments)})"


def generated_constructor(lineage: Sequence[Definition]) -> list[Parameter] | None:
    """Return a dataclass's or named tuple's parameters, given the class and its ancestors."""
    fields: dict[str, Parameter] = {}
    if not _generates_constructor(lineage[0]):
        return None
    for kind in filter(_generates_constructor, reversed(lineage)):
        by_keyword = "kw_only=True" in "".join(map(syntax.unparse, kind.node.decorator_list))
        for node in kind.node.body:
            if not (isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)):
                continue
            annotation = syntax.unparse(node.annotation)
            default = syntax.unparse(node.value) if node.value else None
            options = (
                default if default and syntax.dotted(node.value or node).endswith("field") else ""
            )
            by_keyword |= annotation.endswith("KW_ONLY")
            if "ClassVar" in annotation or "KW_ONLY" in annotation or "init=False" in options:
                continue
            if options and "default" not in options and "factory" not in options:
                default = None
            is_keyword = by_keyword or "kw_only=True" in options
            name = node.target.id
            fields[name] = Parameter(
                name, "keyword-only" if is_keyword else "positional", None, default
            )
    return list(fields.values())


def _generates_constructor(kind: Definition) -> bool:
    makers = [*kind.decorators, *kind.bases]
    known = ("dataclass", "define", "frozen", "mutable", "NamedTuple")
    return any(each.rpartition(".")[2] in known for each in makers)


def _quoted(name: str) -> str:
    return f'"{name}"'
