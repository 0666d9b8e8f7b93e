"""A generated input blocks only if it is a real caller's, and the error is the project's own."""

import pytest

from support.projects import LOANS
from twinrun.checks.behavior.blame import doubts

STEPS = """
    class Steps:
        def __init__(self, start, step):
            self._start, self._step = start, step

        def size(self):
            return 1
    """
CASES = {
    "combines types": (
        STEPS,
        ("return 1", "return 1 if self._start + self._step else 1"),
        "shop.Steps('a', 2).size()",
        ["shop.Steps(0, 2).size()", "shop.Steps('a', 'b').size()"],
    ),
    "iterator ends": (
        "def walk(n: int):\n    while n != 0:\n        yield n\n        n -= 1\n",
        ("n != 0", "n > 0"),
        "next(shop.walk(-1))",
        [],
    ),
    "calling code": (
        "def parts(text: str):\n    return text.split(',')\n",
        ("','", "'%'"),
        "(only,) = shop.parts('a%b')",
        [],
    ),
    "variable 'PROFILE'": (
        "import os\ndef home(name: str):\n    return None\n",
        ("None", "os.getenv('PROFILE') + name"),
        "shop.home('a')",
        [],
    ),
    "no longer use": (
        "def first(items: str):\n    return items[0]\n",
        ("items: str):\n    return items[0]", "items: list):\n    return items.pop(0)"),
        "shop.first('ab')",
        [],
    ),
    "base does not know": (
        "def load(options):\n    return 0\n",
        ("return 0", "return len(options.get('depth', ''))"),
        "shop.load(dict(depth=None))",
        ["shop.load(dict(size=None))"],
    ),
    "that assertion": (
        "def half(n: int):\n    return n // 2\n",
        ("    return", "    assert n > 0\n    return"),
        "shop.half(0)",
        [],
    ),
}


@pytest.mark.parametrize("doubt", CASES)
def test_a_crash_that_may_be_no_fault(change, doubt):
    source, edit, call, real = CASES[doubt]
    shop = change(source, edit)
    [case] = shop.causes(call, real=real)
    assert doubt in next(doubts(case, shop.comparer.usage))


def test_a_crash_on_a_real_combination_has_no_doubt(change):
    shop = change(STEPS, ("return 1", "return 1 if self._start // self._step else 1"))
    [case] = shop.causes("shop.Steps(3, 0).size()", real=["shop.Steps(4, 2).size()"])
    assert list(doubts(case, shop.comparer.usage)) == []


def test_a_cache_hides_neither_the_lines_nor_the_types_of_a_call(change):
    source = "import functools\n@functools.cache\ndef size(n: int):\n    return 1\n"
    shop = change(source, ("return 1", "return int(n < 9)"))
    assert shop.causes("shop.size('a')", "x = shop.size('a')") == []


def test_what_was_not_compared_is_named_and_gets_no_tick(library, sandbox):
    source = "import ctypes\n\n\ndef volume() -> int:\n    return ctypes.CDLL('none').level() + 1\n"
    library.write({"src/library/sound.py": source})
    library.commit()
    library.append(LOANS, "\n\ndef fresh():\n    return 1\n")
    assert "behavior – only new code" in library.twinrun("review", "--check", "behavior").stdout

    library.replace("src/library/sound.py", "+ 1", "+ 2")
    printed = library.twinrun("review", "--check", "behavior").stdout
    assert "behavior ✓" not in printed
    assert printed.endswith("not compared: fresh (new), volume (OSError on both sides)\n")
    assert library.review("--check", "behavior", "--expect-same-behavior").code == 3
