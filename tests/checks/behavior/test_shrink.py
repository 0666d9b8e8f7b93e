"""A program is cut down to what its difference needs, and then proved."""

from twinrun.checks.behavior.findings import prove
from twinrun.checks.behavior.shrink import shrink

CART = """
    class Cart:
        def __init__(self, owner: str = ""):
            self._prices = []

        def add(self, price: int) -> None:
            self._prices.append(price)

        def total(self) -> int:
            return sum(self._prices)


    def largest(prices: list[int], note: str = "") -> int:
        return max(prices)
    """


def shrunk(shop, text):
    [case] = shrink(shop.causes(text), shop.workers, shop.comparer, shop.targets)
    return "; ".join(case.difference.program.lines[1:])


def test_items_arguments_and_variables_that_do_not_matter_go(change):
    shop = change(CART, ("max(prices)", "max(price for price in prices if price != 7)"))
    text = "other = shop.Cart(); data = [1, 2, 7, 3]; shop.largest(data, note='spring')"
    assert shrunk(shop, text) == "shop.largest([7, 3])"


def test_the_calls_that_build_the_state_stay(change):
    shop = change(CART, ("sum(self._prices)", "sum(set(self._prices))"))
    text = "cart = shop.Cart('ada'); cart.add(4); cart.add(5); cart.add(4); cart.total()"
    assert shrunk(shop, text) == "cart = shop.Cart(); cart.add(4); cart.add(4); cart.total()"


def test_only_a_script_that_holds_on_another_day_is_proof(change):
    source = """
        import time


        def today() -> int:
            return time.gmtime().tm_year


        def one() -> int:
            return 1
        """
    shop = change(source, (".tm_year", ".tm_year + 1"), ("return 1", "return 2"))
    causes = [[case] for case in shop.causes("shop.today()", "shop.one()")]
    assert len(causes) == 2

    [(_, reproduction)] = prove(causes, shop.workers, shop.comparer, shop.targets, 10)

    assert reproduction.script == "import shop\n\nassert shop.one() == 1\n"
