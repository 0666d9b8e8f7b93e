"""The project's public signatures, and the values that its tests and examples pass."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from twinrun.checks.behavior.mutate.sites import Site, callee, sites
from twinrun.checks.behavior.program import BUILTINS, Fragment, Program, Statement, statement
from twinrun.checks.behavior.wire import Parameter, PublicCallable

_MOST_EXAMPLES = 60
_LONGEST_EXAMPLE = 400


class CallIndex:
    def __init__(self, catalog: Sequence[PublicCallable], seeds: Iterable[Program]) -> None:
        self.catalog = catalog
        self.classes = {entry.name: entry for entry in reversed(catalog) if entry.bases}
        self._entries: dict[str, list[PublicCallable]] = defaultdict(list)
        for entry in catalog:
            for each in (entry, *entry.methods):
                if all(each.defined_as != other.defined_as for other in self._entries[each.name]):
                    self._entries[each.name].append(each)
        # By a label, by `callee:`, `callee:label` or `callee:position`, and by `Class()`.
        self._examples: dict[str, list[Fragment]] = defaultdict(list)
        self.keywords: dict[str, list[str]] = defaultdict(list)
        done: set[str] = set()
        for seed in seeds:
            self._learn(seed, done)

    def examples(self, *keys: str) -> list[Fragment]:
        return [each for key in keys for each in self._examples.get(key, ())]

    def entries(self, name: str, program: Program | None = None) -> list[PublicCallable]:
        """Return what this name may mean: the program's own function, or the project's."""
        own = (
            [each for each in program.statements if f"def {name}(" in each.text] if program else []
        )
        return [e for each in own for e in _defined(each, name)] or self._entries.get(name, [])

    def free_parameters(self, call: ast.Call, entry: PublicCallable | None) -> list[Parameter]:
        """Return the parameters that a call could still give by name."""
        parameters = entry.parameters if entry else ()
        used = {keyword.arg for keyword in call.keywords}
        used |= {each.name for each in parameters[: len(call.args)] if each.is_positional}
        options = {each.name: each for each in parameters if each.is_nameable}
        if not entry or any(each.kind == "var_keyword" for each in parameters):
            options = {n: Parameter(n) for n in self.keywords.get(callee(call), ())} | options
        return [each for name, each in options.items() if name not in used]

    @cached_property
    def concrete_classes(self) -> list[PublicCallable]:
        """The classes that a caller makes: not a mixin or a base that no test makes by itself."""
        inherited = {name for entry in self.classes.values() for name in entry.bases[1:]}
        return [
            entry
            for name, entry in self.classes.items()
            if name in self.keywords or not (name in inherited or name.endswith("Mixin"))
        ]

    def parameter(self, site: Site) -> Parameter | None:
        for entry in self._entries.get(callee(site.call), ()) if site.call else ():
            for position, each in enumerate(entry.parameters):
                if each.name == site.label or (position == site.position and each.is_positional):
                    return each
        return None

    def keys(self, site: Site) -> list[str]:
        """Return the keys under which values for a site are filed, the closest first."""
        label = site.label or getattr(self.parameter(site), "name", "")
        own = [f"{callee(site.call)}:{label or site.position}"] if site.call else []
        return [*own, label] if label else own

    def _learn(self, seed: Program, done: set[str]) -> None:
        statements = seed.statements
        imports = {name: each.text for each in statements if each.is_import for name in each.binds}
        for each in statements:
            if each.text in done or each.is_import:
                continue
            done.add(each.text)
            found = sites(each)
            for site in found.values:
                any_place = [f"{callee(site.call)}:"] if site.call else []
                self._file(self.keys(site) + any_place, each, site.node, imports)
            for call in found.calls:
                known = self.keywords[callee(call)]
                known += [k.arg for k in call.keywords if k.arg and k.arg not in known]
                made = self.classes.get(callee(call))
                self._file(
                    [f"{name}()" for name in made.bases] if made else [], each, call, imports
                )

    def _file(
        self, keys: list[str], each: Statement, node: ast.expr, imports: dict[str, str]
    ) -> None:
        keys = [key for key in keys if len(self._examples[key]) < _MOST_EXAMPLES]
        text = each.source(node) if keys else ""
        if not text or len(text) > _LONGEST_EXAMPLE:
            return
        names = () if isinstance(node, ast.Constant) else sorted(statement(text).reads - BUILTINS)
        if all(name in imports for name in names):
            fragment = Fragment(text, tuple(imports[name] for name in names))
            for key in keys:
                if fragment not in self._examples[key]:
                    self._examples[key].append(fragment)


def _defined(each: Statement, name: str) -> Iterable[PublicCallable]:
    for node in ast.walk(each.node):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            names = [argument.arg for argument in node.args.args]
            receiver = names.pop(0) if names and node is not each.node else None
            required = len(names) - len(node.args.defaults)
            parameters = (Parameter(n, required=place < required) for place, n in enumerate(names))
            yield PublicCallable(name, name, tuple(parameters), receiver=receiver, kind="instance")
