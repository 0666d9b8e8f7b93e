from __future__ import annotations


def dearest(prices: list[int]) -> int:
    return max(prices, default=0)


def postage(subtotal: int) -> int:
    return 0 if subtotal >= 5000 else 350


def to_pay(prices: list[int]) -> int:
    return sum(prices) + postage(sum(prices))
