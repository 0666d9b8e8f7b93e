"""What each mutation makes of a program."""

import ast
from random import Random

import pytest

from support.behavior import Change, program
from twinrun.checks.behavior.mutate import arguments, calls, mutate, sequences
from twinrun.checks.behavior.mutate.call_index import CallIndex
from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.values import ValueMaker
from twinrun.checks.behavior.wire import Parameter, PublicCallable, Shape

SOURCE = "def fee(days, rate=1):\n    return rate if days > 30 else 0\n"
[TARGET] = Change(SOURCE, ("> 30", ">= 30")).targets.all
NUMBER = Shape("class", "int")
PARAMETERS = (Parameter("days", shape=NUMBER), Parameter("rate", required=False, shape=NUMBER))
FEE = PublicCallable("fee", "fee", PARAMETERS, "shop")
LENGTH = PublicCallable("__len__", "Cart.__len__", (), receiver="self", kind="instance")
CART = PublicCallable("Cart", "Cart.__init__", (), "shop", bases=("Cart",), methods=(LENGTH,))
INDEX = CallIndex([FEE, CART], [program("shop.fee(4321)")])


def results(mutation, text, tries=200):
    found = []
    for seed in range(tries):
        values = ValueMaker(Random(seed), INDEX, TARGET)
        try:
            mutant = mutation(Draft(program(text), values, {"cart": ["Cart"]}, [("7", "365")]))
        except IndexError:
            continue
        found += [mutant] if mutant else []
    return found


@pytest.mark.parametrize(
    ("mutation", "text", "expected"),
    [
        (arguments.change_constant, "shop.fee(7)", "shop.fee(30)"),
        (arguments.change_constant, "shop.fee(7)", "shop.fee(29)"),
        (arguments.make_empty, "shop.fee([7])", "shop.fee([])"),
        (arguments.make_empty, "shop.fee(7)", "shop.fee(None)"),
        (arguments.change_type, "shop.fee(7)", "shop.fee(7.5)"),
        (arguments.use_example, "shop.fee(7)", "shop.fee(4321)"),
        (arguments.reuse, "shop.fee(7, 2)", "shop.fee(7, 7)"),
        (arguments.reshape, "shop.fee([1, 2])", "shop.fee([2, 1])"),
        (arguments.meet_comparison, "shop.fee(7)", "shop.fee(365)"),
        (arguments.name_container, "shop.fee([7])", "data = [7]; shop.fee(data)"),
        (calls.drop_argument, "shop.fee(7, rate=2)", "shop.fee(7)"),
        (calls.add_argument, "shop.fee(7)", "shop.fee(7, rate=30)"),
        (calls.swap_arguments, "shop.fee(7, 2)", "shop.fee(2, 7)"),
        (calls.pass_otherwise, "shop.fee(7)", "shop.fee(days=7)"),
        (calls.subclass, "shop.Cart()", "class MyCart(shop.Cart):\n    pass; MyCart()"),
        (sequences.follow_up, "cart = shop.Cart()", "cart = shop.Cart(); len(cart)"),
        (sequences.repeat, "shop.fee(7)", "shop.fee(7); shop.fee(7)"),
        (sequences.omit, "shop.fee(7); shop.fee(8)", "shop.fee(8)"),
    ],
)
def test_a_mutation_can_give(mutation, text, expected):
    assert program(expected) in results(mutation, text)


def test_mutants_parse_count_their_distance_and_depend_on_the_seed_alone():
    text = "cart = shop.Cart(); shop.fee({'é': [1, -2.5]}, rate=b'a')"
    mutants = results(mutate, text)
    assert len(set(mutants)) > 100
    assert all(ast.parse("\n".join(each.lines)).body for each in mutants)
    assert {each.distance for each in mutants} == {1, 2, 3}
    assert mutants == results(mutate, text)


def test_a_call_is_made_from_a_signature_alone():
    made = sequences.from_signature(ValueMaker(Random(0), INDEX, TARGET), FEE, None)
    seen = []
    exec(made.lines[1], {"fee": lambda days, rate=1: seen.append((type(days), type(rate)))})
    assert (made.lines[0], seen) == ("from shop import fee", [(int, int)])
