"""How much a search may try, for changes of each size."""

from twinrun.checks.behavior.search import Budget

BUDGET = Budget(programs=1200, work=6000, patience=100)


def test_the_budget_grows_with_the_change_up_to_a_limit():
    sizes = [BUDGET.for_edits(count) for count in (1, 9, 36, 144, 5000)]
    assert [each.programs for each in sizes] == [400, 1200, 1697, 2400, 2400]
    assert [each.work for each in sizes] == [3600, 6000, 8485, 12000, 12000]
    assert [each.patience for each in sizes] == [100, 100, 141, 200, 200]
