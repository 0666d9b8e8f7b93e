"""Each test as a standalone program, with its fixtures, parameters and helpers written out."""

import ast
import copy
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from twinrun.checks.behavior.program import statement
from twinrun.checks.behavior.seeds.flatten import MEMBER, flatten, method_as_function
from twinrun.checks.behavior.seeds.scope import SeedScope, SeedScopes
from twinrun.source import python as syntax
from twinrun.source.python.nodes import FUNCTIONS

Function = ast.FunctionDef | ast.AsyncFunctionDef

_MOST_CASES = 10
_SET_UP = ("setUpClass", "setup_class", "setUp", "asyncSetUp", "setup_method", "setup")
_BUILT_IN_FIXTURES = {"tmp_path": "pathlib.Path(tempfile.mkdtemp())"}
_STRATEGIES = {"booleans": "True", "integers": "3", "floats": "1.5", "text": "'ab'"}
# Flattening changes a tree, and a mixin's tests serve several classes.
_bodies: WeakKeyDictionary[ast.AST, list[str]] = WeakKeyDictionary()


def programs_in_tests(path: str, scopes: SeedScopes) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the programs of one file, each with the name of its test."""
    module = scopes.module(path)
    helpers = [name for name in module.bindings if name.startswith("assert")]
    fixtures = _fixtures_around(path, scopes)
    for node in module.tree.body:
        if isinstance(node, FUNCTIONS) and node.name.startswith("test"):
            for body in _bodies_of(node, module, fixtures, helpers):
                yield from ((node.name, lines) for lines in scopes.programs(body, module))
        elif isinstance(node, ast.ClassDef):
            yield from _in_class(node, module, scopes, fixtures, helpers)


def _in_class(
    node: ast.ClassDef,
    module: SeedScope,
    scopes: SeedScopes,
    fixtures: dict[str, Function],
    helpers: list[str],
) -> Iterator[tuple[str, tuple[str, ...]]]:
    classes = list(_class_and_bases(node, module, scopes))
    members = [(each, home) for owner, home in reversed(classes) for each in owner.body]
    methods = {each.name: each for each, _ in members if isinstance(each, FUNCTIONS)}
    tests = [each for name, each in methods.items() if name.startswith("test")]
    if not tests:
        return
    # Names are sought in the class, in its module, and then in the modules of its bases.
    outer: SeedScope | None = None
    for home in dict.fromkeys(home for _, home in reversed(classes)):
        outer = SeedScope(home.path, outer, home.bindings, home.stars)
    scope = SeedScope(module.path, outer)
    helpers = [*helpers, *methods]
    set_up: list[str] = []
    for member, _ in members:
        if isinstance(member, ast.Assign) and isinstance(member.targets[0], ast.Name):
            name = MEMBER + member.targets[0].id
            scope.bindings[name] = [f"{name} = {syntax.unparse(member.value)}"]
        elif isinstance(member, FUNCTIONS) and member.name in _SET_UP:
            set_up += [line for line in _body(member, helpers) if not line.startswith("super(")]
        elif isinstance(member, FUNCTIONS) and not member.name.startswith("test"):
            if member not in _bodies and not _is_fixture(member):
                _bodies[member] = flatten([method_as_function(copy.deepcopy(member))], helpers)
            scope.bindings[MEMBER + member.name] = list(_bodies.get(member, ()))
        elif isinstance(member, ast.ClassDef):
            alias = f"{MEMBER}{member.name} = {member.name}"
            scope.bindings[member.name], scope.bindings[MEMBER + member.name] = [member], [alias]
    own_fixtures = fixtures | {name: each for name, each in methods.items() if _is_fixture(each)}
    wanted = [name for owner, _ in classes for name in _used_fixtures(owner)]
    for test in tests:
        for body in _bodies_of(test, module, own_fixtures, helpers, wanted):
            yield from ((test.name, lines) for lines in scopes.programs(set_up + body, scope))


def _class_and_bases(
    node: ast.ClassDef, home: SeedScope, scopes: SeedScopes, depth: int = 0
) -> Iterator[tuple[ast.ClassDef, SeedScope]]:
    """Yield a class, and those of its bases that the tests define."""
    yield node, home
    for name in (syntax.dotted(base) for base in node.bases if depth < 5):
        owner = home
        for each in home.tree.body:
            if isinstance(each, ast.ImportFrom) and name in (alias.name for alias in each.names):
                owner = scopes.imported(each, home.path) or home
        for each in owner.tree.body:
            if isinstance(each, ast.ClassDef) and each.name == name and each is not node:
                yield from _class_and_bases(each, owner, scopes, depth + 1)


def _bodies_of(
    test: Function,
    module: SeedScope,
    fixtures: dict[str, Function],
    helpers: list[str],
    wanted: list[str] | None = None,
) -> Iterator[list[str]]:
    tables = [table for each in test.decorator_list if (table := _table(each, module))]
    longest = max(map(len, tables), default=1)
    for row in range(0, longest, longest // _MOST_CASES + 1):
        given = {name: value for table in tables for name, value in table[row % len(table)].items()}
        lines = [f"{name} = {value}" for name, value in given.items()]
        done = set(given)
        for name in [*(wanted or ()), *_used_fixtures(test), *_parameters(test)]:
            lines += _fixture(name, fixtures, done)
        yield lines + _body(test, helpers)


def _body(function: Function, helpers: list[str]) -> list[str]:
    if function not in _bodies:
        _bodies[function] = flatten(function.body, helpers)
    return _bodies[function]


def _table(decorator: ast.expr, module: SeedScope) -> list[dict[str, str]]:
    """Return the values that a decorator gives to a test's parameters, case by case."""
    if not isinstance(decorator, ast.Call):
        return []
    if syntax.dotted(decorator).endswith("given"):
        kinds = {k.arg: syntax.dotted(k.value).rpartition(".")[2] for k in decorator.keywords}
        return [{n: _STRATEGIES[kind] for n, kind in kinds.items() if n and kind in _STRATEGIES}]
    if not syntax.dotted(decorator).endswith("parametrize") or len(decorator.args) < 2:
        return []
    header, rows = decorator.args[:2]
    texts = [each.value for each in ast.walk(header) if isinstance(each, ast.Constant)]
    names = " ".join(map(str, texts)).replace(",", " ").split()
    if isinstance(rows, ast.Name) and (found := module.texts(rows.id)):
        rows = getattr(statement(found[-1]).node, "value", rows)
    table = []
    for row in getattr(rows, "elts", ()):
        if syntax.dotted(row).endswith("param") and isinstance(row, ast.Call):
            values = row.args
        else:
            values = [row] if len(names) == 1 else getattr(row, "elts", [])
        if len(values) == len(names):
            table.append(dict(zip(names, map(syntax.unparse, values), strict=True)))
    return table


def _fixtures_around(path: str, scopes: SeedScopes) -> dict[str, Function]:
    homes = [*reversed(scopes.conftests(path)), scopes.module(path)]
    nodes = (node for home in homes for node in home.tree.body)
    return {node.name: node for node in nodes if isinstance(node, FUNCTIONS) and _is_fixture(node)}


def _fixture(name: str, fixtures: dict[str, Function], done: set[str]) -> list[str]:
    if name in done:
        return []
    done.add(name)
    if name not in fixtures:
        return [f"{name} = {_BUILT_IN_FIXTURES[name]}"] if name in _BUILT_IN_FIXTURES else []
    function = fixtures[name]
    if function not in _bodies:
        body: list[ast.stmt] = []
        for node in copy.deepcopy(function.body):
            result = node.value if isinstance(node, ast.Expr) else node
            if isinstance(result, ast.Return | ast.Yield):
                if result.value and getattr(result.value, "id", None) != name:
                    body.append(ast.Assign([ast.Name(name, ast.Store())], result.value))
                break
            body.append(node)
        _bodies[function] = flatten(body)
    needs = [line for each in _parameters(function) for line in _fixture(each, fixtures, done)]
    return needs + _bodies[function]


def _is_fixture(function: Function) -> bool:
    return any(syntax.dotted(each).endswith("fixture") for each in function.decorator_list)


def _used_fixtures(node: Function | ast.ClassDef) -> list[str]:
    marks = (each for each in node.decorator_list if syntax.dotted(each).endswith("usefixtures"))
    return [str(n.value) for mark in marks for n in ast.walk(mark) if isinstance(n, ast.Constant)]


def _parameters(function: Function) -> list[str]:
    return [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
