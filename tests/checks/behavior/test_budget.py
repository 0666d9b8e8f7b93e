"""How much a search may try, for changes of each size."""

from twinrun.checks.behavior.search import Budget

BUDGET = Budget(programs=1200, work=6000, patience=100)


def test_the_budget_grows_with_the_change_up_to_a_limit():
    sizes = [BUDGET.for_edits(count) for count in (1, 9, 36, 500, 5000)]
    assert [each.programs for each in sizes] == [400, 1200, 2400, 3000, 3000]
    assert [each.work for each in sizes] == [3600, 6000, 12000, 15000, 15000]
    assert [each.patience for each in sizes] == [100, 100, 200, 250, 250]
