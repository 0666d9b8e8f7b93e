"""Resolve a Python import to files, with no interpreter to ask for its search path."""

import sys
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from twinrun.codemap.paths import MANIFESTS, folder_of, folders_above, inside, name_of
from twinrun.source import python as syntax

_SOURCE_FOLDERS = ("src", "lib", "python")
_TOP = ("", *_SOURCE_FOLDERS)


class Resolved(NamedTuple):
    files: tuple[str, ...] = ()
    # False where only a change to `sys.path` would make the import find these.
    is_certain: bool = True


class Modules:
    """A repository's modules. Any folder that is not a package may be on the search path."""

    def __init__(self, paths: Collection[str]) -> None:
        # By path without a suffix, or by folder for a package. A stub shares its module's.
        self._files: dict[str, tuple[str, ...]] = {}
        self._packages = set()
        self._projects = {""}
        for path in paths:
            if not path.endswith((".py", ".pyi", ".pyx", ".toml", ".cfg")):
                continue
            stem, _, suffix = path.rpartition(".")
            if name_of(path) in MANIFESTS:
                self._projects.add(folder_of(path))
            if suffix in ("py", "pyi", "pyx"):
                if name_of(stem) == "__init__":
                    stem = folder_of(stem)
                    self._packages.add(stem)
                self._files[stem] = (*self._files.get(stem, ()), path)
        self._roots_by_name: dict[str, list[str]] = defaultdict(list)
        parents = set(map(folder_of, self._files))
        folders = {above for parent in parents for above in folders_above(parent)}
        for place in sorted((folders | parents | self._files.keys()) - {""}):
            if self._may_be_root(root := folder_of(place)):
                self._roots_by_name[name_of(place)].append(root)
        self._known: dict[str, list[tuple[str, str]]] = {}
        self._same_everywhere: dict[str, Resolved] = {}

    def resolve(self, name: str, importer: str) -> Resolved:
        """Return the files of the innermost module that a dotted name leads to."""
        if name in self._same_everywhere:
            return self._same_everywhere[name]
        if name.startswith("."):
            return Resolved(self._relative(name, importer))
        top = name.partition(".")[0]
        if top == "__main__":  # Whichever program is running.
            return Resolved()
        found = self._candidates(name) if top in self._roots_by_name else []
        if (found or top in sys.stdlib_module_names) and all(root in _TOP for root, _ in found):
            return self._same_everywhere.setdefault(name, Resolved(self._of(found)))
        near = [(root, stem) for root, stem in found if self._is_near(root, importer)]
        if top in sys.stdlib_module_names:
            return Resolved(self._of([each for each in near if self._is_declared(each[0])]))
        if near:
            return Resolved(self._of(near))
        if found:
            declared = [each for each in found if self._is_declared(each[0])]
            is_package = any(inside(root, top) in self._packages for root, _ in found)
            return Resolved(self._of(declared or found), bool(declared) or is_package)
        sibling = self._innermost(folder_of(importer), name)
        return Resolved(self._files[sibling], False) if sibling else Resolved()

    def named_by(self, text: str) -> tuple[str, ...]:
        """Return the modules that a string such as "shop.urls" or "shop:app" may name."""
        top = text.partition(".")[0].partition(":")[0]
        if top not in self._roots_by_name or top in sys.stdlib_module_names:
            return ()
        found = self._candidates(text.replace(":", "."))
        # "shop.json" is more likely a file than something in the package.
        return self._of([each for each in found if ":" in text or each[1] != inside(each[0], top)])

    def folders_of(self, package: str) -> list[str]:
        roots = self._roots_by_name.get(package.partition(".")[0], ())
        return [inside(root, package.replace(".", "/")) for root in roots]

    def is_package(self, folder: str) -> bool:
        return folder in self._packages

    def name_of(self, path: str) -> str:
        """Return a module's most likely dotted name."""
        stem = path.rpartition(".")[0].removesuffix("/__init__")
        above = list(folders_above(stem))
        root = next(folder for folder in above if self._is_declared(folder))
        outermost = [f for f in above[: above.index(root)] if f in self._packages][-1:]
        if not root.endswith(_SOURCE_FOLDERS) and (outermost or stem in self._packages):
            root = folder_of(outermost[0] if outermost else stem)
        return syntax.module_name(path, [root]) or stem.replace("/", ".")

    def _candidates(self, name: str) -> list[tuple[str, str]]:
        if name not in self._known:
            roots = self._roots_by_name[name.partition(".")[0]]
            found = ((root, self._innermost(root, name)) for root in roots)
            self._known[name] = [(root, stem) for root, stem in found if stem]
        return self._known[name]

    def _innermost(self, root: str, name: str) -> str | None:
        stem = inside(root, name.replace(".", "/"))
        while len(stem) > len(root):
            if stem in self._files:
                return stem
            stem = folder_of(stem)
        return None

    def _relative(self, name: str, importer: str) -> tuple[str, ...]:
        rest, package = name.lstrip("."), importer
        for _ in range(len(name) - len(rest)):
            package = folder_of(package)
        return self._files.get(self._innermost(package, rest) or package, ())

    def _of(self, found: list[tuple[str, str]]) -> tuple[str, ...]:
        return tuple(file for _, stem in found for file in self._files[stem])

    def _may_be_root(self, folder: str) -> bool:
        return folder not in self._packages or self._is_declared(folder)

    def _is_declared(self, root: str) -> bool:
        return self._project_of(root) in self._projects

    def _is_near(self, root: str, importer: str) -> bool:
        project = self._project_of(root)
        return not project or importer.startswith(f"{project}/")

    def _project_of(self, root: str) -> str:
        return folder_of(root) if name_of(root) in _SOURCE_FOLDERS else root
