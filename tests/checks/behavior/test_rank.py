"""Which differences are shown first."""

from dataclasses import replace

from support.behavior import Change
from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.fit import Fit
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.rank import cause_score, difference_score, example_score
from twinrun.checks.behavior.wire import Raised, Run, Step
from twinrun.guest.behavior.observe import VALUE


def raised(name, deliberate=False):
    return Raised("builtins", name, (name,), "", (("shop.py", 1),), deliberate)


def difference(before, after, line="fee(1)", arguments=(), distance=0):
    runs = (Run((Step({VALUE: seen}, (), arguments),)) for seen in (before, after))
    [found] = Comparer([], None).differences(Program((line,), distance=distance), *runs)
    return found


def is_falling(scores):
    scores = list(scores)
    return scores == sorted(set(scores), reverse=True)


def test_a_crash_leads_and_a_fixed_crash_comes_last():
    ordered = [
        difference("1", raised("KeyError")),
        difference("1", "2"),
        difference(raised("ValueError", deliberate=True), "1"),
        difference("1", "2", arguments=[("fee:days", "NoneType", False)]),
        difference(raised("KeyError"), "1"),
    ]
    assert is_falling(map(difference_score, ordered))


def test_a_wrong_result_for_a_plain_input_beats_a_crash_on_an_odd_one():
    crash = raised("TypeError")
    ordered = [
        difference("1", "2"),
        difference("1", crash, arguments=[("fee:days", "NoneType", False)]),
        difference("1", crash, arguments=[("fee:days", "list", None)]),
    ]
    assert is_falling(map(example_score, ordered))


def test_a_short_input_near_a_real_one_is_the_best_example():
    ordered = [
        difference("1", "2"),
        difference("1", "2", "fee(1, rate=2)"),
        difference("1", "2", distance=3),
    ]
    assert is_falling(map(example_score, ordered))


def test_a_cause_goes_later_if_it_is_indirect_or_deprecated():
    source = "def fee(days):\n    return 1\n\n\ndef old():\n    return warn('deprecated')\n"
    change = Change(source, ("return 1", "return 2"), (source[source.index("def old") :], ""))
    fee, old = change.units
    direct, indirect = difference("1", "2"), difference("1", "2", "total(1)")
    ordered = [(direct, fee), (indirect, fee), (indirect, old)]
    assert is_falling(cause_score(*each, set()) for each in ordered)


def test_a_new_type_that_a_test_passes_is_no_odd_input():
    [unit] = Change("def fee(days):\n    return 1\n", ("1", "2")).units
    written, made_up = (replace(difference("1", "2", distance=n), fit=Fit.NEAR) for n in (0, 1))
    ordered = [written, difference("1", "2", distance=2), made_up]
    assert is_falling(example_score(each) + cause_score(each, unit, set()) for each in ordered)
