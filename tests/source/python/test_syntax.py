import ast
import subprocess
import sys
import textwrap

import pytest

from twinrun.source.python import (
    Differences,
    Parameter,
    differences,
    module_name,
    parse,
    scan_imports,
    unparse,
)


def read(text):
    return parse(textwrap.dedent(text).lstrip("\n").encode())


CART = """
    '''A cart.'''
    import os.path, json as j
    from ..money import Cents as C
    if TYPE_CHECKING:
        from . import rules

    LIMIT = 10

    class Cart(Base):
        size = 1

        @app.get("/total")
        async def total(self, a, /, b: int = 2, *rest, c, d="#", **more) -> C:  # noqa
            import math
            def inner():
                return f"{a!r:>{b}}"
            return inner()

    def empty():
        return Cart()
    """


def test_definitions_imports_and_comments():
    module = read(CART)
    spans = [(d.name, d.kind, d.start, d.end) for d in module.definitions]
    assert spans == [
        ("Cart", "class", 9, 17),
        ("Cart.total", "method", 12, 17),
        ("empty", "function", 19, 20),
    ]
    total = module.definition_at(16)
    assert (total.decorators, total.returns, total.is_async) == (("app.get",), "C", True)
    assert total.parameters[1:] == (
        Parameter("a", "positional-only"),
        Parameter("b", "positional", "int", "2"),
        Parameter("rest", "var-positional"),
        Parameter("c", "keyword-only"),
        Parameter("d", "keyword-only", None, "'#'"),
        Parameter("more", "var-keyword"),
    )
    assert [
        (i.absolute("shop.web.cart"), i.binds, i.in_function, i.type_checking)
        for i in module.imports
    ] == [
        ("os.path", "os", False, False),
        ("json", "j", False, False),
        ("shop.money", "C", False, False),
        ("shop.web", "rules", False, True),
        ("math", "math", True, False),
    ]
    assert [(c.line, c.text) for c in module.comments] == [(13, "# noqa")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return Cart()", "'''Why.'''\n        return (Cart( ))  # so", Differences()),
        ("LIMIT = 10", "LIMIT = 10.0", Differences(module_level=True)),
        ("size = 1", "size = True", Differences(class_level=("Cart",))),
        ("a!r", "a!s", Differences(changed=("Cart.total",))),
        ("= 2", "= 3", Differences(changed=("Cart.total",), headers=("Cart.total",))),
        ("def empty", "def blank", Differences(added=("blank",), removed=("empty",))),
        ("def empty", "def empty[T]", Differences(changed=("empty",), headers=("empty",))),
        ("LIMIT = 10", "LIMIT = 10; type N = int", Differences(module_level=True)),
    ],
)
def test_differences_name_only_the_code_that_changed(old, new, expected):
    assert differences(read(CART), read(CART.replace(old, new))) == expected


NEWER = """
    type Pair[T = int] = tuple[T, T]
    lazy from shop import cart

    class Box[
        T: (int, str),  # bound

        *Ts,
        **P = [int],
    ]:
        async def show[U](self, d: dict[str, U]) -> str:
            try:
                return "é" f"{d["#"]:>{self.width}} {f"{"\\n".join(d)}"}"  # shown
            except KeyError, ValueError,:
                return t"def no[T]() {cart.label(
                    d
                )!r}"

    def last(): ...
    """


def test_syntax_newer_than_the_interpreter_keeps_its_names_and_places():
    module = read(NEWER)
    assert module.error is None
    spans = [(d.name, d.start, d.end) for d in module.definitions]
    assert spans == [("Box", 4, 16), ("Box.show", 10, 16), ("last", 18, 18)]
    assert [(i.module, i.name, i.line) for i in module.imports] == [("shop", "cart", 2)]
    assert [(c.line, c.text) for c in module.comments] == [(5, "# bound"), (12, "# shown")]
    calls = [node for node in ast.walk(module.tree) if isinstance(node, ast.Attribute)]
    segments = {ast.get_source_segment(module.text, node) for node in calls}
    assert segments == {'"\\n".join', "self.width", "cart.label"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("T = int", "T = str"), ("(int, str)", "int"), ("self.width", "w"), ('t"def', 'f"def')],
)
def test_a_change_inside_newer_syntax_is_a_difference(old, new):
    assert differences(read(NEWER), read(NEWER.replace(old, new)))
    assert not differences(read(NEWER), read(NEWER.replace("  # bound\n", "")))


@pytest.mark.parametrize(
    "data",
    [
        "# coding: latin-1\ndef café():\n    return 'é'\n".encode("latin-1"),
        "\ufeff# é\r\ndef café():\r\n    return 'é'\r\n".encode(),
        "# \x0c\u2028\rdef café():\r    return 'é'".encode(),
    ],
)
def test_encodings_and_line_ends(data):
    [found] = parse(data).definitions
    [plain] = read("def café(): return 'é'").definitions
    assert (found.name, found.lines, found.fingerprint) == ("café", range(2, 4), plain.fingerprint)


@pytest.mark.parametrize(
    "tail",
    [
        b"def f(:\n",
        b"def f[T(): pass\n",
        b"print 'old'\n",
        b"x = '\xff'\n",
        b"x = 1\0\n",
        b"x = " + b"(" * 5000 + b")" * 5000,
        b"x = " + b"-" * 100_000 + b"1",
        b"type X = int\n" + b"".join(b" " * n + b"if 'x':\n" for n in range(1200)),
    ],
    ids=lambda tail: ascii(tail[:12]),
)
def test_a_broken_file_says_so_and_keeps_its_imports(tail):
    module = parse(b"from a import (b,\n c)  # why\n" + tail)
    assert not module.ok
    assert [each.name for each in module.imports] == ["b", "c"]
    assert len(module.comments) <= 1
    assert differences(read("from a import b, c"), module).module_level


def test_long_chains_and_huge_numbers_have_fingerprints():
    module = read(f"def f(a={'+'.join('1' * 900)}, b=0x{'f' * 9000}): pass")
    [found] = module.definitions
    assert found.fingerprint
    assert len(found.parameters) == 2


def test_module_names():
    roots = (".", "src")
    assert module_name("src/shop/__init__.py", roots) == "shop"
    assert module_name("tests/test_a.py", roots) == "tests.test_a"
    assert module_name("tests/test_a.py", ["src"]) is None
    assert module_name(".github/run.py", roots) is None
    assert module_name("src/shop/data.json", roots) is None


def test_ordinary_code_loads_no_grammar_and_warns_of_nothing():
    script = r"""
import sys
from twinrun.source.python import parse
assert parse(b"x = '\\d'  # a").comments
assert "tree_sitter" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-Walways", "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_scan_finds_the_imports_that_a_parse_does():
    lines = [
        "import a.b as c, d  # import no",
        "from . import (e,  # f, (g)\n    h as i,\n)",
        "from ..j \\\n    import *",
        "x = 'import no'; import k",
        "if x: from l import importer",
        "def f():\n    '''\n    import no\n    '''\n    yield from important",
        "    from.m import n",
    ]
    text = "\n".join(lines)
    scanned = [each[:5] for each in scan_imports(text.replace("\n", "\r\n"))]
    assert scanned == [each[:5] for each in parse(text.encode()).imports]
    assert len(scanned) == 8


@pytest.mark.parametrize(
    "code",
    ["[*x for x in xs]", "{**f(a, b) for a in xs}", "f((*x for x in xs))", "[*a, [b for b in c]]"],
)
def test_unpacking_in_a_comprehension(code):
    assert unparse(parse(f"lazy import a\n{code}\n".encode()).tree.body[1]) == code
