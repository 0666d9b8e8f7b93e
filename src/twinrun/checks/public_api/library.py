"""One version of a project's importable code. A module is read only when it is asked for."""

import ast
import builtins
import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.public_api.namespace import Binding, Namespace, read_body, read_module
from twinrun.source import python as syntax
from twinrun.source.git import Source
from twinrun.source.python.roles import BESIDE_THE_PRODUCT, Role, role_of

_INTERNAL = (Role.TESTS, Role.MIGRATIONS, Role.VENDORED)
# Bases that bring no public member which a class of the project's would have defined.
_EMPTY_BASES = re.compile(r"(.*\.)?(object|ABC|Generic|Protocol|(Int|Str)?Enum|(Base)?Exception)")


class Members(Struct):
    """What a class has, with all that it inherits inside the project."""

    bindings: dict[str, Binding] = {}
    # Itself, then its ancestors in the project. The others go by full name.
    lineage: list[Binding] = []
    outside_bases: list[str] = []
    on_instances: set[str] = set()
    is_open: bool = False


class Library:
    def __init__(self, source: Source, import_roots: Iterable[str], name: str | None) -> None:
        self.source = source
        self.paths = _shipped_modules(source, tuple(import_roots), name)
        self._parsed: dict[str, syntax.Module] = {}
        self._spaces: dict[str, Namespace] = {}
        self._members: dict[Binding, Members] = {}

    def parsed(self, module: str) -> syntax.Module:
        if module not in self._parsed:
            self._parsed[module] = syntax.parse(self.source.read(self.paths[module]) or b"")
        return self._parsed[module]

    def is_package(self, module: str) -> bool:
        return self.paths.get(module, "").endswith("__init__.py")

    def namespace(self, module: str) -> Namespace:
        """Return a module's names, with its star imports. Another project's module is open."""
        if module not in self.paths or not self.parsed(module).ok:
            return Namespace(is_open=True)
        if module not in self._spaces:
            space = read_module(self.parsed(module), module, self.is_package(module))
            self._spaces[module] = space
            for origin, line in space.stars:
                other = self.namespace(origin)
                space.is_open |= other.is_open if other.exports is None else other.exports_computed
                for name in _starred(other):
                    imported = Binding(module, name, "import", line, source=(origin, name))
                    space.bindings.setdefault(name, imported)
        return self._spaces[module]

    def public_names(self, module: str) -> dict[str, Binding]:
        space = self.namespace(module)
        listed = {
            name: space.bindings[name] for name in space.exports or () if name in space.bindings
        }
        if space.exports is not None and not space.exports_computed:
            return listed
        return listed | {
            name: binding
            for name, binding in space.bindings.items()
            if not name.startswith("_") and self._is_offered(binding)
        }

    def origin(self, binding: Binding) -> Binding:
        """Follow imports and aliases as far as the project's own code goes."""
        for _ in range(50):
            if binding.source and binding.source[1]:
                found = self.namespace(binding.source[0]).bindings.get(binding.source[1])
            elif binding.alias and not binding.varies:
                owner = binding.name.rpartition(".")[0]
                found = self._sibling(binding, owner) or self.lookup(binding.module, binding.alias)
            else:
                found = None
            if found is None or found is binding:
                break
            binding = found
        return binding

    def lookup(self, module: str, dotted: str) -> Binding | None:
        """Return what a dotted name means in a module."""
        first, _, rest = dotted.partition(".")
        binding = self.namespace(module).bindings.get(first)
        if not rest or binding is None:
            return binding
        if binding.source is None:
            return None
        *packages, name = ".".join(filter(None, [*binding.source, rest])).split(".")
        return self.namespace(".".join(packages)).bindings.get(name)

    def members(self, kind: Binding) -> Members:
        if kind in self._members:
            return self._members[kind]
        assert kind.definition
        node = kind.definition.node
        own = read_body(self.parsed(kind.module), kind.module, node.body, f"{kind.name}.")
        members = self._members[kind] = Members(own.bindings, [kind])
        members.is_open = bool(kind.definition.decorators or getattr(node, "keywords", None))
        members.on_instances = {
            each.attr
            for each in ast.walk(node)
            if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
        }
        for base in getattr(node, "bases", ()):
            self._inherit(members, kind.module, syntax.dotted(base))
        members.is_open |= "__getattr__" in members.bindings
        return members

    def _inherit(self, members: Members, module: str, written: str) -> None:
        found = self.lookup(module, written)
        base = self.origin(found) if found else None
        if base and is_class(base):
            inherited = self.members(base)
            members.bindings = inherited.bindings | members.bindings
            members.lineage += [each for each in inherited.lineage if each not in members.lineage]
            members.outside_bases += inherited.outside_bases
            members.on_instances |= inherited.on_instances
            members.is_open |= inherited.is_open
            return
        members.is_open |= not _EMPTY_BASES.fullmatch(written)
        first, _, rest = written.partition(".")
        imported = self.namespace(module).bindings.get(first)
        if imported and imported.source:
            members.outside_bases.append(".".join(filter(None, [*imported.source, rest])))
        elif imported is None and hasattr(builtins, written):
            members.outside_bases.append(written)

    def _sibling(self, binding: Binding, owner: str) -> Binding | None:
        definition = owner and self.parsed(binding.module).definition(f"{owner}.{binding.alias}")
        if not definition:
            return None
        return replace(binding, kind="definition", definition=definition, alias=None)

    def _is_offered(self, binding: Binding) -> bool:
        """Return whether a name is meant for callers, as an import seldom is outside a package."""
        if binding.source is None:
            return binding.kind in ("definition", "variable")
        if binding.redundant:
            return True
        is_own = self.origin(binding).kind in ("definition", "variable")
        is_starred = any(binding.line == line for _, line in self.namespace(binding.module).stars)
        return is_own and (self.is_package(binding.module) or is_starred)


def is_class(binding: Binding) -> bool:
    return binding.definition is not None and binding.definition.kind == "class"


def is_public_module(module: str) -> bool:
    # A module such as `shop.testing` holds helpers for the tests of the package's users.
    parts = set(module.split(".")) - {"testing"}
    return not any(
        part.startswith("_") or part in ("internal", "conftest") or role_of(part) in _INTERNAL
        for part in parts
    )


def _starred(space: Namespace) -> list[str]:
    listed = space.exports or []
    if space.exports is not None and not space.exports_computed:
        return listed
    return listed + [name for name in space.bindings if not name.startswith("_")]


def _shipped_modules(source: Source, roots: tuple[str, ...], name: str | None) -> dict[str, str]:
    named = syntax.importable_modules(source.tree, roots)
    paths = {m: syntax.module_file(m, roots, source.tree) or path for path, m in named.items()}
    tops = {module.partition(".")[0] for module in paths}
    own = re.sub(r"[-.]", "_", name or "").lower()
    packages = {top for top in tops if paths.get(top, "").endswith("__init__.py")}
    in_source_folder = {
        module.partition(".")[0]
        for module, path in paths.items()
        if f"src/{module.partition('.')[0]}" in path and not module.startswith("src.")
    }
    shipped = {top for top in packages | in_source_folder if _may_be_shipped(top)}
    # A single module, or a namespace package, that the project is named after.
    shipped |= {top for top in tops if f"{own}_".startswith(f"{top.lower()}_")}
    # With no package, the project is its top-level modules.
    shipped = shipped or {top for top in tops & paths.keys() if _may_be_shipped(top)}
    return {module: path for module, path in paths.items() if module.partition(".")[0] in shipped}


def _may_be_shipped(name: str) -> bool:
    return not {role_of(name), role_of(f"{name}.py")} & BESIDE_THE_PRODUCT
