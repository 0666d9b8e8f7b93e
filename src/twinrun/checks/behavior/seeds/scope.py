"""Complete a few statements with the imports and definitions that they use, or drop them."""

from __future__ import annotations

import ast
import copy
import posixpath
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from twinrun.checks.behavior.program import BUILTINS, Program, Statement, statement
from twinrun.checks.behavior.seeds.flatten import MEMBER, SEEN, flatten
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.wire import PublicCallable
from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS, parse_natively

_MOST_STATEMENTS = 24
_LONGEST_STATEMENT = 5000
# What a reproduction cannot lean on, or what makes a run slow or unrepeatable.
_UNWANTED_MODULES = re.compile(
    r"(_?pytest|unittest|mock|hypothesis|freezegun|time_machine|doctest|subprocess|threading|gc"
    r"|multiprocessing|concurrent|socket|signal|importlib|linecache|tracemalloc|timeit|pdb)\b"
)
_PRIVATE = re.compile(
    r"\.__(dict|slots|file|doc|version|annotations|code|module|path|[gs]etstate|reduce\w*)__"
    r"|\.__\w+_\w+__|\b(vars|dir|getsizeof|getsource|getmembers)\(|attr\([^,]+, '_|sys\.modules"
)
_PRIVATE_ATTRIBUTE = re.compile(r"\.(_[A-Za-z]\w*|_\w+__\w*[^\W_])\b")
_STANDARD_MODULES = sys.stdlib_module_names - {"this", "antigravity"}
_NAMED_TUPLE = {"_asdict", "_replace", "_fields", "_make"}


@dataclass(eq=False)
class SeedScope:
    """A test module, a test class or a document."""

    path: str
    parent: SeedScope | None = None
    # The statements that give each name its value. Those of a module are flattened on demand.
    bindings: dict[str, list[ast.stmt | str]] = field(default_factory=lambda: defaultdict(list))
    stars: list[str] = field(default_factory=list)
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))

    def texts(self, name: str) -> list[str]:
        found = self.bindings.get(name, [])
        found[:] = [
            text
            for each in found
            for text in ([each] if isinstance(each, str) else flatten([copy.deepcopy(each)]))
        ]
        return [text for text in map(str, found) if name in statement(text).binds]


class SeedScopes:
    def __init__(self, files: SideFiles, catalog: Sequence[PublicCallable]) -> None:
        self.files = files
        self._public = {entry.name: entry.module for entry in reversed(catalog)}
        self.homes_asked: dict[str, str | None] = {}
        self._modules: dict[str, SeedScope] = {}
        self._tests = frozenset(files.tests)

    def public_home(self, name: str) -> str | None:
        """Return the module that offers a name to callers."""
        home = self.homes_asked[name] = self._public.get(name)
        return home

    def module(self, path: str, data: bytes | None = None) -> SeedScope:
        if path not in self._modules:
            parsed = syntax.parse(self.files.read(path) if data is None else data)
            is_native = parsed.ok and parsed.is_native
            tree = parse_natively(parsed.text) if is_native else copy.deepcopy(parsed.tree)
            scope = self._modules[path] = SeedScope(path, tree=tree)
            for node in tree.body:
                for name in syntax.bound_names(node):
                    if name == "*":
                        scope.stars.append(syntax.unparse(node))
                    else:
                        scope.bindings[name].append(node)
        return self._modules[path]

    def conftests(self, path: str) -> list[SeedScope]:
        """Return the conftest files whose fixtures a file may use, the nearest first."""
        paths = (str(folder / "conftest.py") for folder in PurePosixPath(path).parents)
        return [self.module(each) for each in paths if each in self._tests]

    def imported(self, node: ast.stmt, importer: str) -> SeedScope | None:
        """Return the test module that a `from` statement reads."""
        if not isinstance(node, ast.ImportFrom):
            return None
        folder = posixpath.dirname(importer)
        folders = [posixpath.join(folder, *[".."] * (node.level - 1))]
        if not node.level:
            folders += [self.files.side.project, *self.files.roots, posixpath.dirname(folder)]
        path = syntax.module_file(node.module or "", folders, self._tests)
        return self.module(path) if path else None

    def programs(self, body: Sequence[str], scope: SeedScope) -> Iterator[tuple[str, ...]]:
        """Yield `body` with all that it needs: whole or, if long, as a slice for each value."""
        lines = _Completer(self).of(body, scope)
        lines = _with_plain_members(lines)
        program = Program(self._without_idle_methods(lines)).without_unused_imports()
        statements = program.statements
        if all(each.is_import for each in statements):
            return
        if len(statements) <= _MOST_STATEMENTS:
            yield program.lines
            return
        shown = [place for place, each in enumerate(statements) if each.is_expression]
        for place in shown[:: len(shown) // 40 + 1]:
            for keep_calls in (True, False):
                lines = program.slice(place, keep_calls=keep_calls).lines
                if len(lines) <= _MOST_STATEMENTS:
                    yield lines
                    break

    def _without_idle_methods(self, lines: tuple[str, ...]) -> tuple[str, ...]:
        """Drop the methods of a long helper class that this program does not use."""
        if not any(line.count("\n    def ") > 3 for line in lines):
            return lines
        uses = Counter(re.findall(r"\w+", " ".join(lines)))
        kept = []
        for each in map(statement, lines):
            rows, node = each.text.split("\n"), each.node
            members = node.body[1:] if isinstance(node, ast.ClassDef) and not node.bases else []
            for member in reversed(members):
                if isinstance(member, ast.FunctionDef) and member.name[0] != "_":
                    first = syntax.span(member).start
                    if uses[member.name] == 1 and member.name not in self.files.all_words:
                        # The blank line above goes with it.
                        start = first - 1 if rows[first - 2] else first - 2
                        del rows[start : member.end_lineno]
            kept.append("\n".join(rows))
        return tuple(kept)

    def guess(self, name: str) -> str | None:
        """Return the import for a name, since examples often leave theirs out."""
        if module := self.public_home(name):
            return f"from {module} import {name}"
        if name in self.files.packages or name in _STANDARD_MODULES:
            return f"import {name}"
        return f"{SEEN} = []" if name == SEEN else None

    def public_form(self, each: Statement, importer: str) -> str | None:
        """Return an import as a caller outside the repository could write it."""
        node = each.node
        assert isinstance(node, ast.Import | ast.ImportFrom)
        alias = node.names[0]
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        if isinstance(node, ast.ImportFrom) and node.level:
            own = syntax.module_name(importer, self.files.roots) or ""
            module = syntax.Import(module, None, None, node.level, 0).absolute(own)
        full = f"{module}.{alias.name}" if isinstance(node, ast.ImportFrom) else module
        top = module.partition(".")[0]
        is_test = any(top in path.removesuffix(".py").split("/") for path in self._tests)
        if _UNWANTED_MODULES.match(module) or (is_test and top not in self.files.packages):
            return None
        if not re.search(r"(^|\.)(_|tests?\b)", full):
            is_relative = isinstance(node, ast.ImportFrom) and node.level
            return f"from {module} import {syntax.unparse(alias)}" if is_relative else each.text
        if isinstance(node, ast.ImportFrom) and (home := self.public_home(alias.name)):
            return f"from {home} import {syntax.unparse(alias)}"
        return None


class _Completer:
    def __init__(self, scopes: SeedScopes) -> None:
        self._scopes = scopes
        self._lines: list[str] = []
        self._bound: set[str] = set(BUILTINS)
        self._failed: set[str] = set()

    def of(self, body: Sequence[str], scope: SeedScope) -> tuple[str, ...]:
        self._own = {name for text in body for name in statement(text).binds}
        for text in body:
            if not self._add(text, scope, scope):
                self._bound -= statement(text).binds
                self._failed |= statement(text).binds
        return tuple(self._lines)

    def _add(self, text: str, home: SeedScope, scope: SeedScope) -> bool:
        each = statement(text)
        if each.is_import:
            return self._import(each, home)
        if each.text != text or len(text) > _LONGEST_STATEMENT or _is_private(text):
            return False
        # A function may use what is defined after it.
        later = self._own | each.binds if isinstance(each.node, DEFINITIONS) else set()
        for name in sorted(each.reads - self._bound):
            if not self._define(name, scope) and name not in later:
                return False
        self._lines.append(text)
        self._bound |= each.binds
        return True

    def _import(self, each: Statement, scope: SeedScope) -> bool:
        if helper := self._scopes.imported(each.node, scope.path):
            alias = each.node.names[0]  # type: ignore[attr-defined]
            if not self._define(alias.name, helper, again=True):
                return False
            return not alias.asname or self._add(f"{alias.asname} = {alias.name}", helper, helper)
        text = self._scopes.public_form(each, scope.path)
        if text and text not in self._lines:
            self._lines.append(text)
        self._bound |= each.binds if text else set()
        return bool(text)

    def _define(self, name: str, scope: SeedScope, *, again: bool = False) -> bool:
        if name in self._bound or (name in self._failed and not again) or len(self._lines) > 200:
            return name in self._bound
        self._failed.add(name)
        # A fixture that was written out here uses the names of its own file.
        for home in [*_outward(scope), *self._scopes.conftests(scope.path)]:
            if texts := home.texts(name):
                # A class's members see those of the class under test, wherever they are defined.
                added = [self._add(text, home, scope if home.parent else home) for text in texts]
                if any(added):
                    self._failed.discard(name)
                return any(added)
        if guess := self._scopes.guess(name):
            return self._add(guess, scope, scope)
        stars = [(star, home) for home in _outward(scope) for star in home.stars]
        return any(self._add(star.replace("*", name), home, home) for star, home in stars[:1])


def _outward(scope: SeedScope | None) -> Iterator[SeedScope]:
    while scope:
        yield scope
        scope = scope.parent


def _is_private(text: str) -> bool:
    """Return whether a statement uses a private name that it does not itself define."""
    names = set(_PRIVATE_ATTRIBUTE.findall(text)) - _NAMED_TUPLE
    defines = (
        re.search(rf"(self\.|def |^\s+){name}\b *[=(:]", text, re.MULTILINE) for name in names
    )
    return bool(_PRIVATE.search(text)) or not all(defines) or (bool(names) and "class " not in text)


def _with_plain_members(lines: tuple[str, ...]) -> tuple[str, ...]:
    taken = BUILTINS.union(*(statement(line).binds | statement(line).reads for line in lines))
    pattern = re.compile(rf"\b{MEMBER}_*([A-Za-z]\w*)")
    return tuple(pattern.sub(lambda m: m[0] if m[1] in taken else m[1], line) for line in lines)
