"""The pure parts: outlines, reach, signatures, mutants, scripts, shards and renames."""

from textwrap import dedent

import pytest

from twinrun.checks.tests.events import Failed, Test, read_events
from twinrun.checks.tests.failures import signature
from twinrun.checks.tests.mutants import mutants_of
from twinrun.checks.tests.renames import id_on_base
from twinrun.checks.tests.selection.edits import is_same_on_import
from twinrun.checks.tests.selection.outline import outline
from twinrun.checks.tests.selection.reach import tests_reaching as reaching
from twinrun.checks.tests.selection.traces import TraceIndex
from twinrun.checks.tests.shards import _digest, combine_shards, read_durations
from twinrun.checks.tests.standalone import script_for
from twinrun.checks.tests.statements import statements_of
from twinrun.guest.suite.twinrun_suite.plan import share
from twinrun.model.check import ShardWork
from twinrun.source import python as syntax
from twinrun.source.git import Diff, FileChange
from twinrun.system.errors import InputError

MODULE = '''
LIMIT = 3
TEXT = """
# kept
"""


class Loan:
    days = 14

    def due(self, grace=1):
        """When."""
        return self.days + grace

    @njit
    def fast(self):
        return 7
'''


@pytest.mark.parametrize(
    ("old", "new", "is_on_import"),
    [
        ("days + grace", "days - grace", False),
        ("LIMIT = 3", "# Why.\n\nLIMIT = 3", False),
        ("        return self", "        # Why.\n        return self", False),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("# kept", "# text", True),
        ("days = 14", "days = 15", True),
        ("grace=1", "grace=2", True),
        ("When.", ">>> 1", True),
        ("return self", "yield self", True),
        ("return 7", "return 8", True),
        ("return 7", "return (", True),
    ],
)
def test_what_takes_effect_on_import(old, new, is_on_import):
    before, after = outline(MODULE.encode()), outline(MODULE.replace(old, new).encode())
    assert is_same_on_import(before, after) != is_on_import


def reached(calls, callers, edited="load"):
    """Tests are numbered from 1, and `callers` says of each pair whether it may keep a result."""
    index = TraceIndex(
        tests=[Test(str(number), "", None) for number in range(1, 6)],
        outlines={"m": outline(b"")},
        calls={"m": {name: sum(1 << n for n in tests) for name, tests in calls.items()}},
        callers={
            ("m", callee): {("m", caller): keeps} for (callee, caller), keeps in callers.items()
        },
    )
    return [int(test.id) for test in index.among(reaching([("m", edited)], index))]


def test_a_caller_that_may_keep_a_result_spreads_an_edit_to_its_later_tests():
    calls = {"load": [2], "get": [1, 2, 4]}
    assert reached(calls, {("load", "get"): True}) == [2, 4]
    assert reached(calls, {("load", "get"): False}) == [2]


def test_a_cache_further_up_counts_only_where_the_edit_got_to_it():
    callers = {("load", "parse"): False, ("parse", "get"): True}
    assert reached({"load": [1], "parse": [1, 2], "get": [1, 2, 3]}, callers) == [1, 3]
    assert reached({"load": [1], "parse": [1, 2], "get": [2, 3]}, callers) == [1]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("<A object at 0x7f3a2c001>", "<A object at 0x7f99aa0b2>", True),
        ("<shop.Cart...x7f3a2c>", "<shop.Cart...x7f99aa>", True),
        ("OSError: '/tmp/tmpa1/x'", "OSError: '/tmp/tmpb2/x'", True),
        ("took 1.52s at 10:01:02", "took 1.71s at 10:01:09", True),
        ('File "a.py", line 3', 'File "a.py", line 9', True),
        ("assert 0x10 == 1", "assert 0x20 == 1", False),
        ("assert 1.5 == 1", "assert 2.5 == 1", False),
        ("KeyError: 'a'", "ValueError: 'a'", False),
    ],
)
def test_signatures(one, other, is_same):
    first, second = (signature(Failed("t", "call", text), None) for text in (one, other))
    assert (first == second) == is_same


def test_a_damaged_record_ends_the_events_and_a_lone_surrogate_does_not():
    data = b'{"event": "began", "test": "a\\udc80"}\n{"event": "ended", "te'
    assert [event.test for event in read_events(data)] == ["a?"]


@pytest.mark.parametrize(
    ("code", "mutated"),
    [
        ("return é >= 10", ["return (é > 10)", "return é >= (11)"]),
        ("total += tax", ["total -= tax"]),
        ("save(a and b)", ["save((a or b))", "pass"]),
        ("logger.info('%d', n + 1)", []),
        ("if n > 1: warnings.warn('x')", []),
        ("raise ValueError(n + 1)", []),
        ("x = get(timeout=5)", []),
    ],
)
def test_mutants(code, mutated):
    data = f"def f():\n    {code}\n".encode()
    statements = statements_of(syntax.parse(data))[1:]
    mutants = [each for statement in statements for each in mutants_of(data, statement, {2})]
    assert [each.source.decode().split("\n")[1].strip() for each in mutants] == mutated


def test_a_script_holds_only_what_its_test_needs():
    module = syntax.parse(
        dedent("""
        import os, unittest
        from tests.helpers import build
        from .data import ROWS

        RATE = 2

        def double(n):
            return n * RATE

        def test_plain():
            assert double(2) == 4

        def test_fixture(tmp_path): ...
        def test_helper(): build()
        def test_relative(): ROWS

        class Cases(unittest.TestCase):
            def setUp(self):
                self.n = double(1)
            def test_other(self): os.abort()
            def test_method(self):
                self.assertEqual(self.n, 3)
        """).encode()
    )

    def script(name):
        return script_for(module, name, lambda name: name.startswith("tests"))

    assert "import" not in script("test_plain")
    exec(script("test_plain"), {})
    assert "os" not in script("Cases.test_method").split()
    with pytest.raises(AssertionError, match="2 != 3"):
        exec(script("Cases.test_method"), {})
    assert [script(f"test_{name}") for name in ("fixture", "helper", "relative")] == [None] * 3


@pytest.mark.parametrize("durations", [{}, {"t0": 100.0, "t1": 1.0, "t2": 0.0, "t3": 1.0}])
def test_shards_hold_each_test_once_in_whatever_order_it_was_collected(durations):
    ids = [f"t{number}" for number in range(7)]
    orders = (ids, ids[::-1], ids[3:] + ids[:3])
    parts = [
        share(order, {"index": n + 1, "count": 3}, durations) for n, order in enumerate(orders)
    ]
    assert sorted(name for part in parts for name in part) == ids
    assert {"t0"} in parts if durations else sorted(map(len, parts)) == [2, 2, 3]


def test_shards_that_do_not_add_up_fail():
    whole = _digest(["a", "b"])
    first, second = ShardWork(whole, ("a",)), ShardWork(whole, ("b",))
    assert combine_shards([first, second]).status == "completed"
    assert combine_shards([first, first]).reason == "some tests ran in no shard"
    assert "different tests" in combine_shards([first, ShardWork("other", ("b",))]).reason


@pytest.mark.parametrize("text", ["", "[]", '{"a": "slow"}', '{"a": -1}', '{"a": NaN}'])
def test_a_bad_durations_file_is_refused(tmp_path, text):
    (tmp_path / "durations").write_text(text)
    with pytest.raises(InputError, match="durations"):
        read_durations(tmp_path / "durations")


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("tests/unit/test_b.py::test_x[a.b]", "tests/test_a.py::test_x[a.b]"),
        ("tests/unit/test_b.py", "tests/test_a.py"),
        ("tests.unit.test_b.Cases.test_x", "tests.test_a.Cases.test_x"),
    ],
)
def test_ids_follow_a_renamed_file(new, old):
    change = FileChange(None, None, "app/tests/test_a.py", "app/tests/unit/test_b.py")
    assert id_on_base(new, change.path, Diff((change,))) == old
