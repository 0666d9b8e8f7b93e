"""Which of a side's files are its own modules, its tests and its documents."""

import functools
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.changelog import is_changelog
from twinrun.source.python.roles import FileRoles, Role, role_of

# What stands beside a flat package without being part of what it offers.
_NOT_OFFERED = {Role.DOCS, Role.BENCHMARKS, Role.TOOLING}
_TEMPLATE = re.compile(r"(^|/)templates/.*(?<!\.py)$|\.(sql|j2|jinja2?)$")
_DOCUMENTS = (".md", ".rst", ".txt")


@functools.lru_cache(maxsize=2000)
def words_in(data: bytes) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", data.decode(errors="replace")))


@dataclass(frozen=True)
class SideFiles:
    """One side's files by their roles, with paths from the repository root."""

    side: Side

    def read(self, path: str) -> bytes:
        return self.side.source.read(path) or b""

    def local(self, path: str) -> str:
        return posixpath.relpath(path, self.side.project)

    @cached_property
    def roots(self) -> tuple[str, ...]:
        return self.side.import_roots or (self.side.project,)

    @cached_property
    def modules(self) -> dict[str, str]:
        """Return the name of the module in each file of the product."""
        found = {
            path: (name, role_of(self.local(path).partition("/")[0]))
            for path, name in syntax.importable_modules(self._files, self.roots).items()
            if not self._is_test(path) and not path.endswith("__main__.py")
        }
        roles = {role for _, role in found.values()} - _NOT_OFFERED
        # A project's only package may be called `demo` or `sample`.
        offered = roles - {Role.EXAMPLES} or roles
        return {path: name for path, (name, role) in found.items() if role in offered}

    @cached_property
    def packages(self) -> frozenset[str]:
        return frozenset(name.partition(".")[0] for name in self.modules.values())

    @cached_property
    def tests(self) -> list[str]:
        return [p for p in self._files if p.endswith(".py") and self._is_test(p)]

    @cached_property
    def documents(self) -> list[str]:
        return [p for p in self._files if p.endswith(_DOCUMENTS) and not is_changelog(p)]

    @cached_property
    def vocabulary(self) -> dict[str, frozenset[str]]:
        """Return the words of each module."""
        self.side.source.prefetch(self.modules)
        return {path: words_in(self.read(path)) for path in self.modules}

    @cached_property
    def all_words(self) -> frozenset[str]:
        return frozenset().union(*self.vocabulary.values())

    def is_data(self, path: str) -> bool:
        """Return whether a file lies among a package's modules, for them to read."""
        if path.endswith((".py", ".pyi", ".typed", ".md", ".rst")) or self._is_test(path):
            return False
        return path.startswith(self._package_folders)

    def is_template(self, path: str) -> bool:
        """Return whether a file is a template or SQL, which an application reads from anywhere."""
        is_offered = role_of(self.local(path).partition("/")[0]) not in _NOT_OFFERED
        return bool(_TEMPLATE.search(path)) and is_offered and not self._is_test(path)

    def from_root(self, path: str) -> str:
        root = max((r for r in self.roots if r == "." or path.startswith(f"{r}/")), key=len)
        return posixpath.relpath(path, root)

    @cached_property
    def _is_test(self) -> Callable[[str], bool]:
        return FileRoles(self.side.source).belongs_to_tests

    @cached_property
    def _package_folders(self) -> tuple[str, ...]:
        inits = (path for path in self.modules if path.endswith("/__init__.py"))
        return tuple(path.removesuffix("__init__.py") for path in inits)

    @cached_property
    def _files(self) -> list[str]:
        return sorted(self.side.source.files(self.side.project))
