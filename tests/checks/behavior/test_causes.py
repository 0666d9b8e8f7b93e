"""Which edit a difference is blamed on, and which differences are one."""

from dataclasses import replace

from support.behavior import program
from twinrun.checks.behavior.causes import by_cause
from twinrun.checks.behavior.intent import Judgement
from twinrun.checks.behavior.symptoms import SymptomLog
from twinrun.model.finding import Intent

PRICES = """
    RATE = 20


    def net(cents: int) -> int:
        return cents - 1


    def gross(cents: int) -> int:
        return net(cents) * 2


    def tax(cents: int) -> int:
        return cents * RATE // 100


    def grade(points: int) -> str:
        if points > 90:
            return "a"
        if points > 50:
            return "b"
        return "c"
    """


def blamed(cases):
    return [case.spot.target.unit.name for case in cases]


def test_of_two_edits_that_ran_the_one_whose_return_removes_the_difference_is_the_cause(change):
    harmless = ("net(cents) * 2", "2 * net(cents)")
    shop = change(PRICES, ("cents - 1", "cents - 2"), harmless)
    assert blamed(shop.causes("shop.gross(5)")) == ["net"]


def test_one_edit_seen_through_several_calls_is_one_cause(change):
    shop = change(PRICES, ("cents - 1", "cents - 2"))
    [case] = shop.causes("shop.gross(5)", "shop.net(5)")
    assert case.difference.program.lines[-1] == "shop.net(5)"


def test_a_constant_is_blamed_for_the_function_that_reads_it(change):
    shop = change(PRICES, ("RATE = 20", "RATE = 21"))
    assert blamed(shop.causes("shop.tax(100)")) == ["RATE"]


def test_two_edits_of_one_function_that_act_apart_are_two_causes(change):
    shop = change(PRICES, ('"a"', '"A"'), ('"c"', '"C"'))
    lines = [case.spot.line for case in shop.causes("shop.grade(95)", "shop.grade(5)")]
    assert sorted(lines) == [19, 22]


def test_a_crash_comes_before_another_result(change):
    shop = change(PRICES, ('"a"', '"A"'), ("cents - 1", "1 // cents"))
    assert blamed(shop.causes("shop.grade(95)", "shop.net(0)")) == ["net", "grade"]


def test_a_difference_that_does_not_repeat_is_dropped(change):
    source = "import random\n\n\ndef draw():\n    return random.random()\n"
    shop = change(source, ("random.random()", "1 + random.random()"))
    assert shop.causes("shop.draw()") == []


def test_one_difference_of_a_rewritten_class_has_one_cause(change):
    by_hand = """class Money:
    def __init__(self, cents):
        self.cents = cents

    def __repr__(self):
        return f"Money(cents={self.cents})"
"""
    shop = change(
        by_hand,
        (by_hand, "import dataclasses\n@dataclasses.dataclass\nclass Money:\n    cents: int\n"),
    )
    own = "class Own(shop.Money): pass"
    assert len(shop.causes(f"{own}; repr(Own(3))", f"{own}; money = Own(1)")) == 1


def test_one_class_in_place_of_another_is_told_once(change):
    classes = "class Coin: pass\nclass Note: pass\n"
    source = f"{classes}def fee():\n    return Coin()\ndef tip():\n    return  Coin()\n"
    shop = change(source, ("return Coin", "return Note"), ("return  Coin", "return Note"))
    assert len(shop.causes("shop.fee()", "shop.tip()")) == 1


def test_a_crash_that_is_an_accident_is_not_listed_as_intended_too(change):
    shop = change("def share(count: int):\n    return 1\n", ("1", "1 // count"))
    [accident] = shop.causes("shop.share(0)")
    meant = replace(accident, judgement=Judgement(Intent.INTENDED))
    assert by_cause([meant, accident], shop.targets, lambda _: False) == [[accident]]
    assert by_cause([meant], shop.targets, lambda _: False) == [[meant]]


def test_a_plain_value_is_no_receiver_for_a_method(change):
    source = "class Till:\n    rate = 2\n    def fee(self, days: int):\n        return days * 2\n"
    assert change(source, ("* 2", "* self.rate")).causes("shop.Till.fee('a', 1)") == []


def test_a_warning_is_no_difference_where_base_did_not_get_that_far(change):
    source = "import warnings\ndef fee(days):\n    warnings.warn('old')\n    return 1\n"
    shop = change(source, ("return 1\n", "return 0 + 1\nMOST = 3\n"))
    assert shop.causes("shop.fee(shop.MOST)") == []


def test_arguments_that_no_longer_fit_are_blamed_on_the_function_that_refuses_them(change):
    source = """
        class Till:
            def __init__(self):
                self._sum = 0

            def open(self, loud=False):
                return self._sum
        """
    edits = ("_sum = 0", "_total = 0"), ("return self._sum", "return self._total")
    shop = change(source, *edits, (", loud=False", ""))
    call = "shop.Till().open(loud=True)"
    assert blamed(shop.causes(call, real=[call])) == ["Till.open"]


def test_no_file_or_variable_of_one_program_reaches_the_next(change):
    source = """
        import os

        def open_till():
            os.environ["TILL"] = "open"
            os.makedirs("till/drawer")

        def state():
            return os.environ.get("TILL"), os.listdir(), 1
        """
    shop = change(source, (", 1", ", 2"))
    [case] = shop.causes("shop.open_till()", "shop.state()")
    assert case.difference.before == "(None, [], 1)"


def test_a_difference_that_needs_what_an_earlier_program_left_behind_is_not_kept(change):
    source = """
        _SOLD = []

        def sell():
            _SOLD.append(1)
            return 1

        def count():
            return len(_SOLD) * 1
        """
    shop = change(source, ("return 1", "return 2"), ("* 1", "* 2"))
    programs = [program("shop.sell()"), program("shop.count()")]
    runs = zip(programs, shop.workers.run(programs), strict=True)
    found = [d for each, pair in runs for d in shop.comparer.differences(each, *pair)]
    symptoms = SymptomLog(shop.targets, shop.comparer, shop.workers)

    symptoms.keep_repeatable(found)

    assert len(found) == 2
    assert [each for group in symptoms.groups.values() for each in group.best] == found[:1]


def test_one_crash_is_told_once_though_its_message_holds_an_address(change):
    source = """
        _KEYS = object(), object()

        def fee():
            return 1

        def tip():
            return 2

        def _rate(number):
            return {}[_KEYS[number]]
        """
    shop = change(source, ("return 1", "return _rate(0)"), ("return 2", "return _rate(1)"))
    assert len(shop.causes("shop.fee()", "shop.tip()")) == 1


def test_a_wrong_input_that_base_never_looked_at_is_dropped(change):
    shop = change(
        "def join(words, gap=' '):\n    return ' '.join(words)\n", ("' '.join", "gap.join")
    )
    real = ["shop.join(['a', 'b'], ' ')"]
    assert shop.causes("shop.join(['a', 'b'], None)", real=real) == []
    assert blamed(shop.causes("shop.join(['a', 'b'], '+')", real=real)) == ["join"]


def test_a_wrong_type_gains_nothing_from_a_block_that_sound_inputs_run_too(change):
    source = "def twice(size, is_on=True):\n    if is_on:\n        return size * 2\n"
    shop = change(source, ("size * 2", "size + 2"))
    [first] = shop.causes("shop.twice('a')", "shop.twice(3)", real=["shop.twice(2)"])
    assert first.difference.program.lines[-1] == "shop.twice(3)"


def test_a_value_that_comes_from_where_a_side_is_installed_is_dropped(change):
    source = "import os\n\n\ndef inode():\n    return os.stat(__file__).st_ino\n"
    assert change(source, (".st_ino", ".st_ino + 0")).causes("shop.inode()") == []


def test_a_new_warning_and_another_order_of_keys_are_differences(change):
    source = "from warnings import warn\ndef old(): pass\ndef row(): return dict(b=1, a=2)\n"
    shop = change(source, ("pass", "warn('x', DeprecationWarning)"), ("b=1, a=2", "a=2, b=1"))
    assert blamed(shop.causes("shop.old()", "shop.row()")) == ["row", "old"]
