"""Follow an edit outside the bodies of functions to the functions that can notice it.

A statement that only binds a name affects the code that mentions that name. Any other statement may
do anything as it runs on import, and so raises `UnboundedError`.
"""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from twinrun.checks.tests.selection.bindings import Binding, Kind
from twinrun.checks.tests.selection.edits import changed_bindings
from twinrun.checks.tests.selection.outline import Outline
from twinrun.checks.tests.selection.traces import Place, TraceIndex

# The words by which code can read something without naming it.
_READ_DOCSTRINGS = ("__doc__", "getdoc", "pydoc", "doctest")
_READ_SIGNATURES = ("signature", "getfullargspec", "get_type_hints", "__annotations__", "__code__")
_READ_OWN_MODULE = ("globals", "locals", "eval", "modules")


class UnboundedError(Exception):
    """There is no telling which tests an edit reaches."""


def module_word(path: str) -> str:
    """Return the last name of the module in a file."""
    return posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))


class NameFollower:
    def __init__(self, index: TraceIndex, edited: Mapping[str, Outline], tree: Iterable[str]):
        self._index, self._tree = index, tree
        self._outlines = {**index.outlines, **edited}
        self._followed: set[object] = set()
        # The functions that may now act otherwise.
        self.places: set[Place] = set()
        # The test files of which every test may.
        self.files: set[str] = set()

    def follow_edits(self, path: str, old: Outline, new: Outline) -> None:
        gone, added = changed_bindings(old, new)
        for binding in gone:
            self._check_removed_import(path, binding)
            self._follow_binding(path, binding)
        for binding in added:
            self._check_added_import(binding)
            self._follow_binding(path, binding, is_local=binding.kind is Kind.IMPORT)
        for name in old.functions.keys() & new.functions.keys():
            before, after = old.functions[name], new.functions[name]
            if before.signature != after.signature:
                self.places.add((path, name))
                self._follow_description(path, name, _READ_SIGNATURES)
            if before.docstring != after.docstring:
                self._follow_description(path, name, _READ_DOCSTRINGS)

    def follow_word(self, word: str) -> None:
        """Follow a word to all the code that has it."""
        if self._is_first(word):
            self._reach(word, self._outlines, through_imports=False)

    def _follow_binding(self, path: str, binding: Binding, *, is_local: bool = False) -> None:
        """Follow a statement that changed, or that uses something that did."""
        owner = binding.owner or (binding.names[0] if binding.kind is Kind.CLASS else "")
        if binding.kind is Kind.DOCSTRING:
            self._follow_description(path, binding.owner or module_word(path), _READ_DOCSTRINGS)
        elif not binding.is_plain:
            raise UnboundedError(f"the change reaches code that {path} runs on import")
        elif binding.owner and binding.kind is Kind.FUNCTION:
            self._follow_method(path, binding.owner, binding.names[0])
        elif owner and not self._is_ordinary(owner):
            raise UnboundedError(f"a library or a metaclass may keep track of {owner}")
        else:
            if binding.kind is Kind.CLASS:
                self.follow_word("__subclasses__")
            for name in [owner] if owner else binding.names:
                self._follow_name(path, name, is_local=is_local)

    def _follow_method(self, path: str, owner: str, name: str) -> None:
        """A helper matters to its callers. Python or a library may call any other method."""
        self.places.add((path, f"{owner}.{name}"))
        others = self._outlines[path].functions.items()
        is_called = any(f" {name} " in f.mentions for n, f in others if not n.endswith(f".{name}"))
        is_helper = is_called and name.startswith("_") and not name.endswith("_")
        if is_helper or not self._is_ordinary(owner):
            self.follow_word(name)
        if not is_helper:
            self._follow_name(path, owner)

    def _follow_description(self, path: str, name: str, readers: Iterable[str]) -> None:
        """Follow a docstring or a signature, which only code that holds the thing itself reads."""
        owner, _, own = name.rpartition(".")
        for word in (f"@{own}", *readers):
            self.follow_word(word)
        if own in ("__init__", "__new__", "__call__"):
            self.follow_word(f"@{owner}")
        if owner and not self._is_ordinary(owner):
            self._follow_name(path, owner.partition(".")[0])
        elif self._may_be_read_unnamed(path, own):
            raise UnboundedError(f"{path} is loaded by name, so any of it may be read")

    def _follow_name(self, path: str, name: str, *, is_local: bool = False) -> None:
        """Follow a name of a module. One that `is_local` is too new for others to ask for."""
        if not self._is_first(path, name, is_local):
            return
        if name == "*":
            raise UnboundedError(f"{path} imports other names with `*`")
        if self._may_be_read_unnamed(path, name) and not is_local:
            raise UnboundedError(f"{path} is loaded by name, so any of it may be read")
        functions = self._index.calls.get(path, ())
        self.places.update((path, n) for n in functions if n.partition(".")[0] == name)
        self._reach(name, [path] if is_local else self._users_of(path))
        for word in _READ_OWN_MODULE:
            self._reach(word, [path])
        self.follow_word(f"@{module_word(path)}")
        for other in self._star_importers.get(module_word(path), ()):
            self._follow_name(other, name, is_local=is_local)

    def _reach(self, word: str, paths: Iterable[str], *, through_imports: bool = True) -> None:
        spaced = f" {word} "
        for path in paths:
            outline = self._outlines[path]
            self.places.update(
                (path, n) for n, f in outline.functions.items() if spaced in f.mentions
            )
            for binding in outline.bindings:
                if spaced in binding.mentions and (
                    through_imports or binding.kind is not Kind.IMPORT
                ):
                    self._follow_user(path, binding)

    def _follow_user(self, path: str, binding: Binding) -> None:
        if path in self._index.private_files and binding.names:
            # What a test file defines on import matters to its own tests alone.
            self.files.add(path)
        elif binding.names != ("*",) and self._is_first(path, binding.identity):
            self._follow_binding(path, binding)

    def _users_of(self, path: str) -> Iterator[str]:
        """Yield the modules that can get at the names of one."""
        word, folder = f" {module_word(path)} ", posixpath.dirname(path)
        for other, outline in self._outlines.items():
            is_inside = path.endswith("__init__.py") and other.startswith(f"{folder}/")
            if other == path or is_inside or any(word in each for each in outline.mentions):
                yield other

    def _check_added_import(self, binding: Binding) -> None:
        """Refuse an import that is the first to run a module, unless that is followed itself."""
        loaded = {*map(module_word, self._outlines), *self._index.elsewhere}
        if unknown := self._modules_in(binding) - loaded:
            raise UnboundedError(f"no test imported {min(unknown)} before")

    def _check_removed_import(self, path: str, binding: Binding) -> None:
        """Refuse to lose the last import of a module, which may have been there for its effects."""
        if modules := self._modules_in(binding) - set(path.split("/")):
            bindings = (each for outline in self._outlines.values() for each in outline.bindings)
            imports = "".join(each.mentions for each in bindings if each.kind is Kind.IMPORT)
            if lost := [each for each in modules if f" {each} " not in imports]:
                raise UnboundedError(f"nothing imports {min(lost)} any more")

    def _modules_in(self, binding: Binding) -> set[str]:
        """Return the project's modules that an import names, or else the library's name."""
        if binding.kind is not Kind.IMPORT:
            return set()
        first, *rest = binding.sources[0].split(".")
        if first and first not in self._own_modules:
            return {first} - sys.stdlib_module_names
        return {first, *rest} & self._own_modules

    def _may_be_read_unnamed(self, path: str, name: str) -> bool:
        """Tell whether whatever loaded a module by its name may read a name in it."""
        if path not in self._index.loaded_by_name or name.startswith("_"):
            return False
        # These import names for their own code and their users, and not for what loads them.
        imports = (each for each in self._outlines[path].bindings if each.kind is Kind.IMPORT)
        is_imported = any(name in each.names for each in imports)
        return not (is_imported and path.endswith(("__init__.py", "conftest.py")))

    def _is_ordinary(self, name: str, below: frozenset[str] = frozenset()) -> bool:
        """Tell whether a class and its ancestors are the project's own, and keep no registry."""
        classes = self._classes.get(name, [])
        return bool(classes) and all(
            binding.is_plain
            and f"{name}.__init_subclass__" not in outline.functions
            and all(b not in below and self._is_ordinary(b, below | {b}) for b in binding.sources)
            for outline, binding in classes
        )

    def _is_first(self, *step: object) -> bool:
        is_first = step not in self._followed
        self._followed.add(step)
        return is_first

    @cached_property
    def _own_modules(self) -> set[str]:
        return {module_word(path) for path in self._tree if path.endswith(".py")}

    @cached_property
    def _classes(self) -> dict[str, list[tuple[Outline, Binding]]]:
        found = defaultdict(list)
        for outline in (*self._index.outlines.values(), *self._outlines.values()):
            for each in outline.bindings:
                if each.kind is Kind.CLASS:
                    found[each.names[0]].append((outline, each))
        return found

    @cached_property
    def _star_importers(self) -> dict[str, list[str]]:
        """By the last name of a module, the files that import all of it."""
        found = defaultdict(list)
        for path, outline in self._outlines.items():
            for each in outline.bindings:
                if "*" in each.names:
                    for word in each.mentions.split():
                        found[word].append(path)
        return found
