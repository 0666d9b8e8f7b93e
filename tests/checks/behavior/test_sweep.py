"""The systematic steps from a program, and the small parts that proof and intent stand on."""

import re
from random import Random

import pytest

from support.behavior import Change, program
from twinrun.checks.behavior.claims import claim
from twinrun.checks.behavior.mutate.call_index import CallIndex
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.patterns import samples
from twinrun.checks.behavior.reverts import pieces
from twinrun.checks.behavior.sweep import sweep
from twinrun.checks.behavior.sweep.objects import of_each_class
from twinrun.checks.behavior.wire import Parameter, PublicCallable

SOURCE = """
    class Base:
        def cut(self, text, at=0, strict=False):
            if isinstance(text, bytes) or re.match(r"(begin|end)\\s+\\d", text):
                return None
            return text[at:]
    """
[TARGET] = Change(SOURCE, ("isinstance(text, bytes) or ", "")).targets.all
OPTIONS = (
    Parameter("at", required=False, default="0"),
    Parameter("strict", required=False, default="False"),
)
CUT = PublicCallable(
    "cut", "Base.cut", (Parameter("text"), *OPTIONS), receiver="self", kind="instance"
)
BASE = PublicCallable("Base", "Base", (), "shop", bases=("Base",), methods=(CUT,))
KNIFE = PublicCallable("Knife", "Knife", (), "shop", bases=("Knife", "Base"), methods=(CUT,))
VALUES = ValueMaker(Random(0), CallIndex([BASE, KNIFE], []), TARGET)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("knife.cut('abcdefg', 2)", "knife.cut('abcdefg', 7)"),
        ("knife.cut('abcdefg', 2)", "knife.cut('abcdefg', 10**20)"),
        ("knife.cut('abcdefg', 2)", "knife.cut('abcdefg')"),
        ("knife.cut('abcdefg', 2)", "knife.cut('abcdefg', 2, strict=True)"),
        ("knife.cut('abcdefg', 2)", "knife.cut('', 2)"),
        ("knife.cut('x y')", "knife.cut('x end 1')"),
        ("knife.cut('x y')", "knife.cut(b'"),
        ("knife.cut([1])", "knife.cut(iter([1]))"),
        ("knife.cut(lambda: [1])", "knife.cut(lambda: iter([1]))"),
        ("knife.cut(lambda x: x)", "knife.cut(lambda x, **options: x)"),
        ("knife.cut(Knife)", "knife.cut(type('MyKnife', (Knife,), {}))"),
        ("@knife.cut\ndef f(): ...", "f = knife.cut(f, strict=True)"),
        ("knife.cut('a')", "pickle.loads(pickle.dumps(knife))"),
    ],
)
def test_a_sweep_takes_the_step(text, expected):
    draft = Draft(program(f"knife = shop.Knife(); {text}"), VALUES, {"knife": KNIFE.bases}, ())
    assert any(each.lines[-1].startswith(expected) for each in sweep(draft))


def test_each_class_below_a_changed_one_is_used_but_not_the_base_by_itself():
    lines = {line for each in of_each_class(VALUES) for line in each.lines}
    assert {"knife = Knife()", "len(knife)"} <= lines
    assert not any("Base()" in line for line in lines)


def test_a_pattern_has_a_match_for_each_way_through_it():
    pattern = r"^(?P<sign>[+-])?(ab|cd)\d{2}x*$"
    found = samples(pattern)
    assert all(re.match(pattern, each) for each in found)
    assert {"+ab11x", "ab11x", "-ab11x", "+cd11x", "+ab11"} <= set(found)
    assert samples("plain words") == samples("(unclosed+") == []


def test_a_change_comes_apart_within_one_line():
    [unit] = Change("def fee(n):\n    return 5 if n > 3 else 0\n", ("5 if n >", "6 if n >=")).units
    assert [(each.line, each.text.split("return ")[1].strip()) for each in pieces(unit)] == [
        (2, "6 if n > 3 else 0"),
        (2, "5 if n >= 3 else 0"),
    ]


LONG = list(range(100, 130))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([1, 2], [1, 3], "x == [1, 2]"),
        ({"files": LONG, "n": 1}, {"files": LONG, "n": 2}, "x['n'] == 1"),
        (LONG, LONG[1:], "100 in x"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "list(x) == ['a', 'b']"),
        ("-" * 70 + "old", "-" * 70 + "new", "'------------old' in x"),
    ],
)
def test_a_claim_is_about_the_part_that_differs(before, after, expected):
    assert claim("x", repr(before), repr(after)) == expected


def test_a_name_that_becomes_a_function_has_no_pieces():
    [unit] = Change("size = len\n", ("size = len", "def size(x):\n    return 1")).units
    assert pieces(unit) == []
