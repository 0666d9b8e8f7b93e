import ast

import pytest

from twinrun.source import python as syntax
from twinrun.source.python import roles
from twinrun.source.python.roles import Role


@pytest.mark.parametrize(
    ("code", "bound", "read"),
    [
        ("a, (b, *c) = d.e = f", "a b c", "d f"),
        ("total += step", "total", "total step"),
        ("table[key] = 1", "", "table key"),
        ("import a.b, c.d as e", "a e", ""),
        ("from a import *", "*", ""),
        ("xs = [x for x in x if y]", "xs", "x y"),
        ("@wrap\ndef f(a, b=b):\n    c = a + d", "f", "wrap b d"),
        ("class A(A):\n    n = 1", "A", "A"),
        ("try:\n    import a\nexcept E as error:\n    a = None", "a error", "E"),
        ("with f() as a:\n    for b in (c := a): pass", "a b c", "f a"),
        ("match a:\n    case {'k': [b, *c], **d}: pass", "d b c", "a"),
    ],
)
def test_names_that_a_statement_binds_and_reads(code, bound, read):
    (node,) = ast.parse(code).body
    assert syntax.bound_names(node) == bound.split()
    assert syntax.names_in([node]).read == set(read.split())


def test_only_assignments_assign():
    body = syntax.parse(b"a, b = c = (d := 1)\ne: int\ntype F = int\nfor g in h: pass").tree.body
    assert list(map(syntax.assigned_names, body)) == [["a", "b", "c"], ["e"], ["F"], []]


def test_a_module_and_its_file():
    files = {"src/a/__init__.py", "src/a/b.py", "src/a/b/__init__.py", "c.py", "my-tool/d.py"}
    assert syntax.module_file("a.b", [".", "src"], files) == "src/a/b/__init__.py"
    assert syntax.module_file("c", ["src", "."], files) == "c.py"
    assert syntax.module_file("", ["src/a"], files) == "src/a/__init__.py"
    assert syntax.module_file("d", ["."], files) is None
    assert set(syntax.importable_modules(files, [".", "src"]).values()) == {"a", "a.b", "c"}
    assert syntax.root_above("src/a/b/__init__.py", files) == "src"
    assert syntax.root_above("c.py", files) == "."


def test_a_new_function_and_a_line_deleted_from_a_chained_call_are_changes():
    old = b"def f(q):\n    return (\n        q.a()\n        .b()\n    )\ndef g():\n    'Old.'\n"
    new = old.replace(b"        .b()\n", b"").replace(b"Old", b"New") + b"def h(): pass\n"
    changed = syntax.changed_functions(syntax.parse(old), syntax.parse(new))
    assert [each.name for each in changed] == ["f", "h"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("src/shop/contest.py", set()),
        ("./shop/testclient.py", set()),
        ("shop/unit_tests/data.json", {Role.TESTS}),
        ("docs/examples/setup.py", {Role.DOCS, Role.EXAMPLES, Role.TOOLING}),
        (".github/scripts/conftest.py", {Role.HIDDEN, Role.SCRIPTS, Role.TESTS}),
        ("{{cookiecutter.name}}/_vendor/six.py", {Role.DATA, Role.VENDORED}),
    ],
)
def test_roles_of_the_parts_of_a_path(path, expected):
    assert roles.roles_in(path) == expected


def test_prose_is_what_only_people_read():
    assert all(map(roles.is_prose, ["a/b.md", "docs/logo.png", "LICENSE-MIT", "CHANGES.txt"]))
    assert not any(map(roles.is_prose, ["docs/conf.py", "words.txt", "README.py", "a/page.html"]))
