"""Cut one test out of its file as a script, where it needs nothing else of the test suite."""

import ast
import copy
from collections.abc import Callable

from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS

_LONGEST = 60
_CLASS_HOOKS = ("setup_class", "setup_method")


def script_for(module: syntax.Module, name: str, is_test_code: Callable[[str], bool]) -> str | None:
    """Write a test as a script. `is_test_code` says which modules belong to the tests."""
    test = module.definition(name)
    if not test or not isinstance(test.node, ast.FunctionDef) or not module.is_native:
        return None
    function = copy.copy(test.node)
    tables = [
        each for each in function.decorator_list if syntax.dotted(each).endswith("parametrize")
    ]
    function.decorator_list = [
        d for d in function.decorator_list if "mark." not in syntax.dotted(d)
    ]
    subject: ast.stmt = function
    if test.parent and isinstance(test.parent.node, ast.ClassDef):
        subject = holder = copy.copy(test.parent.node)
        holder.body = [each for each in holder.body if not _is_test(each)] + [function]
    call = _call(test, tables)
    if call is None:
        return None
    statements = _needed(module.tree.body, [subject, *ast.parse(call).body])
    nodes = [node for each in statements for node in ast.walk(each)]
    if any(_ties_to_suite(node, is_test_code) for node in nodes):
        return None
    script = syntax.unparse(ast.Module(statements, [])) + "\n"
    return script if script.count("\n") <= _LONGEST else None


def _call(test: syntax.Definition, tables: list[ast.expr]) -> str | None:
    """Return the statements that run a test, once for each row of its `parametrize` tables."""
    name, holder = test.node.name, test.parent
    wanted = [each.name for each in test.parameters[bool(holder) :] if each.default is None]
    loops, given = [], set()
    for table in tables:
        match table:
            case ast.Call(args=[names, rows]) if "param(" not in syntax.unparse(rows):
                words = [each.value for each in ast.walk(names) if isinstance(each, ast.Constant)]
                columns = " ".join(map(str, words)).replace(",", " ").split()
                loops.append(f"for {', '.join(columns)} in {syntax.unparse(rows)}:")
                given.update(columns)
    if set(wanted) != given or not all(word.isidentifier() for word in given):
        return None
    if holder and any("TestCase" in base for base in holder.bases):
        return f"{holder.name}.setUpClass()\n{holder.name}({name!r}).debug()"
    if holder and any(getattr(each, "name", "") in _CLASS_HOOKS for each in holder.node.body):
        return None
    target = f"{holder.name}().{name}" if holder else name
    lines = [*loops, f"{target}({', '.join(wanted)})"]
    return "\n".join("    " * depth + line for depth, line in enumerate(lines))


def _needed(body: list[ast.stmt], ending: list[ast.stmt]) -> list[ast.stmt]:
    """Return the module's statements that the ending depends on, and then the ending."""
    own = {name for each in ending for name in _bound(each)}
    used = _used(ending) - own
    kept: dict[int, ast.stmt] = {}
    while more := {
        number: node
        for number, node in enumerate(body)
        if number not in kept and (_bound(node) & used or _is_future(node))
    }:
        kept |= more
        used |= _used(list(more.values())) - own
    return [*(_trimmed(kept[number], used) for number in sorted(kept)), *ending]


def _bound(node: ast.stmt) -> set[str]:
    """Return the names that a statement binds, or alters as `TABLE[key] = value` does."""
    return {*syntax.bound_names(node), *_used(getattr(node, "targets", []))}


def _used(nodes: list[ast.stmt]) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def _trimmed(node: ast.stmt, used: set[str]) -> ast.stmt:
    if isinstance(node, ast.Import | ast.ImportFrom) and not _is_future(node):
        node = copy.copy(node)
        node.names = [each for each in node.names if syntax.alias_name(each) in used]
    return node


def _ties_to_suite(node: ast.AST, is_test_code: Callable[[str], bool]) -> bool:
    match node:
        case ast.ImportFrom(module=module, level=level):
            return bool(level) or is_test_code(module or "")
        case ast.Import(names=names):
            return any(is_test_code(each.name) for each in names)
    return isinstance(node, ast.Name) and node.id == "__file__"


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, DEFINITIONS) and node.name.startswith("test")
