"""What is compared, and how tests become standalone programs."""

import ast
import textwrap

import pytest

from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.difference import Effect
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.outline import parts
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.reproduction import write
from twinrun.checks.behavior.seeds.flatten import flatten
from twinrun.checks.behavior.wire import Raised, Run, Step
from twinrun.guest.behavior.observe import VALUE, Observer
from twinrun.guest.behavior.shapes import fits, shape_of


def code_of(source):
    found = parts(ast.parse(textwrap.dedent(source)))
    return {name: [row.code for row in part.rows] for name, part in found.items()}


def raised(*classes, deliberate=False):
    return Raised("builtins", classes[0], classes, "", (("shop.py", 1),), deliberate)


def differences(before, after, arguments=(), line="f()"):
    runs = (Run((Step({VALUE: seen}, (), arguments),)) for seen in (before, after))
    return Comparer(["/srv/base"], ("1.0", "1.1")).differences(Program((line,)), *runs)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f(a): return a", "def f(a: int) -> int:\n  'Text.'\n  return cast(int, a)"),
        ("def f(): raise KeyError('a')", "def f(): raise KeyError(f'no {b}')"),
        ("from a import b, c", "from a import c\nfrom a import b"),
        ("x = 1", "x = 1\nif TYPE_CHECKING:\n  import y"),
    ],
)
def test_an_edit_that_cannot_show_is_no_change(old, new):
    assert code_of(old) == code_of(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f(a=1): pass", "def f(a=True): pass"),
        ("f = lambda: 1 if a else 2", "f = lambda: 1 if a else 3"),
        ("def f():\n  if a:\n    b()\n  c()", "def f():\n  if a:\n    b()\n    c()"),
        ("def f(): raise KeyError('a')", "def f(): raise OSError('a')"),
        ("class A:\n  x: int = 1", "class A:\n  x: str = 1"),
    ],
)
def test_a_small_edit_is_a_change(old, new):
    assert code_of(old) != code_of(new)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[nan, 0.30000000000000004]", "[nan, 0.3]"),
        ("[{'a': 1, 'b': 2}]", "[{'b': 2, 'a': 1}]"),
        ("'<a at 0x7f3a2b1c0d90>'", "'<a at 0x7f3a2b1c0e10>'"),
        ("'/srv/base/a.txt'", "'/srv/head/a.txt'"),
        ("'shop/1.0'", "'shop/1.1'"),
        ("<Cart>", "<BigCart Cart>"),
        (raised("LookupError"), raised("KeyError", "LookupError")),
    ],
)
def test_the_incidental_is_no_difference(before, after):
    assert differences(before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        ("0", raised("IndexError"), Effect.CRASHES),
        ("0", raised("ValueError", deliberate=True), Effect.REJECTS),
        (raised("ValueError", deliberate=True), "0", Effect.ACCEPTS),
        (raised("IndexError"), "0", Effect.FIXED),
        (raised("ValueError", deliberate=True), raised("KeyError"), Effect.OTHER_ERROR),
    ],
)
def test_an_exception_is_judged_by_who_meant_it(before, after, effect):
    assert [each.effect for each in differences(before, after)] == [effect]


def test_an_input_of_the_wrong_type_counts_for_less_or_not_at_all():
    [found] = differences("0", raised("TypeError"), [("f:a", "NoneType", False)])
    assert found.fit is Fit.NONE
    assert differences("0", "1", [("f:a", "dict", False)]) == []
    assert differences(raised("TypeError"), "1", [("f:a", "NoneType", False)]) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1, 1.0),
        (1, True),
        ([float("nan")], [0.0]),
        (None, 0),
        (iter([1]), None),
        ({1}, frozenset({1})),
    ],
)
def test_a_reproduction_tells_equal_looking_values_apart(before, after):
    observe = Observer(lambda kind: False, repr)
    [found] = differences(observe(before)[VALUE], observe(after)[VALUE])
    script = write(found).script

    exec(script, {"f": lambda: before})
    with pytest.raises(AssertionError):
        exec(script, {"f": lambda: after})


def test_an_object_is_seen_through_its_public_face():
    class Shelf:
        def __init__(self):
            self.name, self._count = "a", 2

        def __iter__(self):
            return iter(range(self._count))

    assert Observer(lambda kind: kind is Shelf, repr)(Shelf()) == {
        VALUE: "<Shelf>",
        f"list(itertools.islice({VALUE}, 30))": "[0, 1]",
        f"{VALUE}.name": "'a'",
    }


@pytest.mark.parametrize(
    ("annotation", "value", "verdict"),
    [
        ("list[int] | None", [1], True),
        ("list[int] | None", ["a"], False),
        ("float", 1, True),
        ("Literal['a']", "b", False),
        ("dict[str, OnlyForTypeCheckers]", {"a": 1}, None),
    ],
)
def test_a_value_is_held_to_its_annotation(annotation, value, verdict):
    assert fits(value, shape_of(annotation, {})) is verdict


def test_assertions_become_the_values_that_they_judge():
    body = """
        self.assertEqual(self.cart.total(), 3)
        with pytest.raises(KeyError):
            cart.remove("a")
        self.assertRaises(KeyError, cart.remove, "b")
        for item in cart:
            assert not item.price == 0
        """
    assert flatten(ast.parse(textwrap.dedent(body)).body) == [
        "self_cart.total()",
        "cart.remove('a')",
        "cart.remove('b')",
        "for item in cart:\n    seen.append(item.price)",
    ]


def test_a_slice_keeps_what_may_have_changed_its_objects():
    lines = (
        "import shop",
        "a = shop.Cart()",
        "b = shop.Cart()",
        "a.add(1)",
        "b.add(2)",
        "a.total()",
    )
    assert Program(lines).slice(5).lines == (
        "import shop",
        "a = shop.Cart()",
        "a.add(1)",
        "a.total()",
    )
