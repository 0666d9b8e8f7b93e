from shop.basket import dearest, to_pay


def test_dearest():
    assert dearest([300, 900, 120]) == 900


def test_a_small_order_pays_postage():
    assert to_pay([1000]) == 1350


def test_a_large_order_is_posted_free():
    assert to_pay([4000, 2000]) == 6000
