"""Where this side's code is, and the public names under which its objects can be imported."""

from __future__ import annotations

import collections
import contextlib
import filecmp
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any, Iterator, Mapping


def is_public(name: str) -> bool:
    return not any(part.startswith("_") for part in name.split("."))


class ProjectModules:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._root: str = setup["root"]
        # By module: its path from the repository root, and from its import root.
        self._modules: dict[str, list[str]] = setup["modules"]
        self._changed: list[str] = setup["changed"]
        self.packages = {name.partition(".")[0] for name in self._modules}
        self._names: dict[int, tuple[str, str]] = {}
        self._named_modules = 0
        self._classes: dict[str, Any] | None = None
        roots = [os.path.normpath(os.path.join(self._root, root)) for root in setup["roots"]]
        # An installed copy comes first, since only it has what the build generates.
        sys.path.extend(roots)
        self.paths = self._locate()
        if self.shadowed():
            sys.path[:0] = roots
            self.paths = self._locate()

    def shadowed(self) -> list[str]:
        """Return the changed files for which an import would find some other text, or nothing."""
        own = {
            path
            for filename, path in self.paths.items()
            if path in self._changed
            and filecmp.cmp(filename, os.path.join(self._root, path), shallow=False)
        }
        return [path for path in self._changed if path not in own]

    def owns(self, thing: object) -> bool:
        return str(getattr(thing, "__module__", "")).partition(".")[0] in self.packages

    def version(self) -> str:
        for package in sorted(self.packages):
            with contextlib.suppress(Exception):
                return str(sys.modules[package].__version__)
        return ""

    def load(self, names: list[str]) -> dict[str, str]:
        """Import modules, and return the error of each that failed."""
        errors = {}
        for name in names:
            try:
                importlib.import_module(name)
            except BaseException as error:
                errors[name] = f"{type(error).__name__}: {error}"
        return errors

    def replace(self, texts: Mapping[str, str]) -> None:
        """Make imports start afresh, and read these texts in place of some files."""
        loader: Any = importlib.machinery.SourceFileLoader
        get_code = loader.get_code

        def get_replaced_code(own: Any, name: str) -> Any:
            if (text := texts.get(self.paths.get(own.path, ""))) is not None:
                return compile(text, own.path, "exec", dont_inherit=True)
            return get_code(own, name)

        loader.get_code = get_replaced_code
        for name in [name for name in sys.modules if name.partition(".")[0] in self.packages]:
            del sys.modules[name]

    def exports(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the module, name and value of each public object, the shortest import first."""
        loaded = [name for name in self._modules if name in sys.modules and is_public(name)]
        for module in sorted(loaded, key=lambda name: (name.count("."), name)):
            members = vars(sys.modules[module])
            is_package = "__path__" in members or "." not in module
            for name, value in list(members.items()):
                with contextlib.suppress(Exception):
                    home = getattr(value, "__module__", None)
                    offered = is_package or home == module or name in members.get("__all__", ())
                    if is_public(name) and offered and self.owns(value):
                        yield module, name, value

    def namespace(self, members: dict[str, Any]) -> Mapping[str, Any]:
        """Return the names for a module's annotations, with classes that only type checkers see."""
        if self._classes is None:
            self._classes = {n: v for _, n, v in self.exports() if isinstance(v, type)}
        return collections.ChainMap(members, self._classes)

    def name_of(self, thing: Any) -> tuple[str, str] | None:
        """Return the module and name by which a caller gets an object, the project's or not."""
        if self.owns(thing):
            if self._named_modules != len(sys.modules):
                self._named_modules = len(sys.modules)
                for module, name, value in self.exports():
                    self._names.setdefault(id(value), (module, name))
            return self._names.get(id(thing))
        home, name = str(getattr(thing, "__module__", "")), str(getattr(thing, "__name__", "_"))
        for module in (home.partition(".")[0].lstrip("_"), home):
            if is_public(f"{module}.{name}") and getattr(sys.modules.get(module), name, 0) is thing:
                return module, name
        return None

    def _locate(self) -> dict[str, str]:
        """Return the repository path of each file that an import would load."""
        importlib.invalidate_caches()
        sites: dict[str, list[str]] = {}
        for package in self.packages:
            with contextlib.suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(package)
                places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
                sites[package] = [os.path.dirname(place) for place in places]
        paths = {}
        for module, (path, inner) in self._modules.items():
            files = (os.path.join(site, inner) for site in sites.get(module.partition(".")[0], ()))
            if filename := next(filter(os.path.isfile, files), None):
                paths[filename] = path
        return paths
