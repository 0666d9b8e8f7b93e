"""The behavior check, through the CLI. A review costs seconds, so each holds several changes."""

import hashlib
import os
import subprocess
import sys

import pytest

from support.projects import LOANS
from support.sandbox import NO_SANDBOX, under_both

DESK = "src/library/desk.py"
SOURCE = """
    import os
    import random
    import textwrap
    import time

    LONGEST_CODE = 40


    class Card:
        def __init__(self, owner: str) -> None:
            self.owner = owner
            self._books: list[str] = []

        def borrow(self, title: str) -> None:
            self._books.append(title)

        def __iter__(self):
            yield from self._books


    def is_code(text: str) -> bool:
        return len(text) <= LONGEST_CODE


    def first_due(days: list[int]) -> int:
        return sorted(days)[0] if days else 0


    def greet(name: str) -> None:
        print("Hello,", name)


    def weeks(days: int) -> int:
        count = 0
        while days > 0:
            days, count = days - 7, count + 1
        return count


    async def queue_place(ahead: int) -> int:
        return ahead + 1


    def logged(function):
        def wrapper(*args):
            return [function.__name__, function(*args)]

        return wrapper


    class _Wrapper(textwrap.TextWrapper):
        def _split(self, text):
            return text.split(",")


    def wrap(text: str) -> list[str]:
        return _Wrapper().wrap(text)


    def ticket(desk: str) -> str:
        return desk + str(random.random()) + str(time.time())


    def clerk() -> str:
        return os.environ.get("USER", "nobody")


    def genres(names: list[str]) -> list[str]:
        return list(set(names))


    def check_age(age: int) -> None:
        if age < 0:
            raise ValueError("negative age")


    def mean(values: list[float]) -> float:
        return sum(values) / len(values) if values else float("nan")
    """
TESTS = """
    import pytest

    from library import desk


    @pytest.fixture
    def card():
        return desk.Card("ada")


    def test_card(card):
        card.borrow("emma")
        assert list(card) == ["emma"]


    def test_logged():
        @desk.logged
        def renew(days):
            return days

        assert renew(3)
    """


@pytest.fixture
def desk(library, sandbox):
    library.write({DESK: SOURCE, "tests/test_desk.py": TESTS})
    library.commit()
    return library


def review(repo, *args, **options):
    return repo.review("--check", "behavior", *args, depth="standard", **options)


def passes(repo, finding):
    script = finding["reproduction"]["script"]
    env = os.environ | {"PYTHONPATH": str(repo.root / "src")}
    done = subprocess.run([sys.executable, "-B", "-c", script], env=env, capture_output=True)
    return done.returncode == 0


@under_both
def test_each_cause_is_shown_once_with_a_reproduction(desk):
    desk.replace(LOANS, "days_late <= 3", "days_late < 3")
    desk.replace(LOANS, "max(days, default=0)", "max(days)")
    desk.replace(DESK, "LONGEST_CODE = 40", "LONGEST_CODE = 39")
    desk.replace(DESK, "return sorted(days)[0]", "days.sort()\n    return days[0]")
    desk.replace(DESK, '"Hello,", name', '"Hello,", name.strip()')
    desk.replace(DESK, 'split(",")', 'split(",", 1)')
    desk.replace(DESK, "ahead + 1", "max(ahead, 0) + 1")
    desk.replace(DESK, "function.__name__,", "function.__name__.title(),")
    desk.replace(DESK, "from self._books", "from dict.fromkeys(self._books)")

    result = review(desk)

    findings = {each["symbol"].removeprefix("library."): each for each in result.findings()}
    assert len(findings) == len(result.findings())
    assert set(findings) == {
        *("loans.fine", "loans.longest", "desk.LONGEST_CODE", "desk.first_due", "desk.greet"),
        *("desk.queue_place", "desk.logged", "desk.Card.__iter__", "desk._Wrapper._split"),
    }
    crash = findings.pop("loans.longest")
    assert (crash["severity"], crash["line"], result.code) == ("P1", 8, 1)
    assert crash["message"] == "longest() now raises ValueError where it returned"
    assert crash["reproduction"]["call"] == "longest([])"
    assert findings["loans.fine"]["reproduction"]["script"] == (
        "from library.loans import fine\n\nassert fine(3) == 0\n"
    )
    assert {(each["severity"], each["confidence"]) for each in findings.values()} == {
        ("P2", "confirmed")
    }
    check = result.check("behavior")
    assert check["executed_on"] == "sandbox"
    assert check["explored"]["functions_reached"] == check["explored"]["changed_functions"] == 8

    again = review(desk)
    assert again.check("behavior")["cached"]
    assert again.findings() == result.findings()

    assert not any(passes(desk, each) for each in result.findings())
    desk.git("restore", ".")
    assert all(passes(desk, each) for each in result.findings())


def test_what_no_caller_can_rely_on_is_no_difference(desk):
    desk.replace(
        DESK, "str(random.random()) + str(time.time())", 'f"{random.random()}{time.time()}"'
    )
    desk.replace(DESK, "list(set(names))", "[*{name for name in names}]")
    desk.replace(DESK, '"nobody")', '"nobody").replace("sandbox", "")')
    desk.replace(DESK, "age < 0", "not age >= 0")
    desk.replace(DESK, '"negative age"', '"an age cannot be negative"')
    desk.replace(DESK, "sum(values) / len(values)", "sum(v / len(values) for v in values)")
    desk.write({DESK: (desk.root / DESK).read_bytes().replace(b"_books", b"_titles")})

    result = review(desk, "--expect-same-behavior")

    assert (result.findings(), result.code) == ([], 0)
    assert result.check("behavior")["explored"]["calls_tried"] > 1000


def test_a_refactor_must_be_reached_and_may_not_differ(desk):
    desk.append(DESK, "\n\ndef _unused(count):\n    return count + 1\n")
    desk.commit()
    desk.replace(DESK, "    return count + 1", "    return 1 + count")
    unreached = review(desk, "--expect-same-behavior")
    assert unreached.code == 3
    assert "_unused" in unreached.check("behavior")["reason"]

    desk.git("restore", ".")
    desk.replace(DESK, "if age < 0", "if age <= 0")
    [finding] = review(desk, "--expect-same-behavior").findings()
    assert (finding["severity"], finding["rule"]) == ("P1", None)

    desk.write({"twinrun.toml": f'[[accept]]\nid = "{finding["id"]}"\nreason = "Meant."\n'})
    desk.write({DESK: b"# A line further down.\n" + (desk.root / DESK).read_bytes()})
    accepted = review(desk, "--expect-same-behavior")
    assert ([each["accepted"] for each in accepted.findings()], accepted.code) == (["Meant."], 0)


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_call_that_no_longer_ends_blocks(desk, python, version):
    desk.replace(DESK, "while days > 0", "while days != 0")
    [finding] = review(desk, "--python", python(version)).findings()
    assert (finding["severity"], finding["message"]) == ("P1", "weeks() no longer ends")


def test_shards_divide_the_changed_functions(desk):
    desk.replace(LOANS, "days_late <= 3", "days_late < 3")
    desk.replace(LOANS, "default=0", "default=1")
    shards = [review(desk, "--shard", f"{index}/2") for index in (1, 2)]
    symbols = sorted(each["symbol"] for shard in shards for each in shard.findings())
    assert symbols == ["library.loans.fine", "library.loans.longest"]


def test_calls_are_recorded_from_tests_that_read_files_and_no_secret_is(library, sandbox):
    source = """
        import hashlib


        def stamp(code):
            digest = hashlib.sha256(code.encode()).hexdigest()
            return "rare" if digest.startswith(("KNOWN", "SECRET")) else "common"
        """
    test = """
        import os
        from pathlib import Path

        from library.stamps import stamp


        def test_stamp():
            assert stamp(Path(__file__).with_name("code.txt").read_text())
            assert stamp(os.environ.get("LIBRARY_TOKEN", ""))
        """
    secret = "hunter2-hunter2"
    for name, value in (("KNOWN", "qz-1987"), ("SECRET", secret)):
        source = source.replace(name, hashlib.sha256(value.encode()).hexdigest()[:12])
    library.write(
        {"src/library/stamps.py": source, "tests/test_stamps.py": test, "tests/code.txt": "qz-1987"}
    )
    library.commit()
    library.replace("src/library/stamps.py", '"rare"', '"scarce"')

    result = review(library, env={"LIBRARY_TOKEN": secret})

    [finding] = result.findings()
    assert "qz-1987" in finding["reproduction"]["script"]
    assert secret not in result.stdout + result.stderr


def test_calls_are_replayed_when_a_dependency_changes(library, sandbox):
    source = """
        import inflection


        def plural(word):
            '''
            >>> plural("passerby")
            '''
            return inflection.pluralize(word)
        """
    library.write({"src/library/words.py": source})
    library.sh("uv", "add", "--quiet", "--no-sync", "inflection==0.3.1")
    library.commit()
    library.sh("uv", "add", "--quiet", "--no-sync", "inflection==0.5.1")

    [finding] = review(library).findings()

    assert (finding["symbol"], finding["path"]) == ("inflection", "uv.lock")
    assert "passerby" in finding["reproduction"]["script"].lower()


def test_nothing_is_generated_without_a_sandbox_or_a_change_of_code(library):
    library.replace(
        LOANS, "def fine(days_late: int) -> int:", 'def fine(days_late):\n    """Cents."""'
    )
    assert review(library, env=NO_SANDBOX).check("behavior")["status"] == "not_applicable"

    library.replace(LOANS, "25 *", "26 *")
    check = review(library, "--allow-trusted-host-execution", env=NO_SANDBOX).check("behavior")
    assert (check["executed_on"], check["explored"]["variations_tried"]) == ("host", 0)
    assert "calls_tried" not in check["explored"]
    result = review(library, "--sandbox-only", env=NO_SANDBOX)
    assert (result.check("behavior")["status"], result.code) == ("unavailable", 3)


def test_an_input_of_the_wrong_type_does_not_block_though_its_module_loads_late(library, sandbox):
    desk = """
        import operator

        from library import loans


        def charge(days: int) -> int:
            '''
            >>> charge(4)
            '''
            return operator.methodcaller("_owed", days)(loans)
        """
    library.write({DESK: desk})
    library.append(LOANS, "\n\ndef _owed(days):\n    return 25 * days if days else 0\n")
    library.commit()
    library.replace(LOANS, "25 * days if days else 0", "25 * days")

    findings = review(library).findings()

    assert [each["severity"] for each in findings] == ["P2"]


def test_a_test_that_draws_at_random_is_recorded_alike_each_time(library, sandbox):
    code = """
        import hashlib

        def is_odd(card: int, seal: str) -> bool:
            if hashlib.sha256(str(card).encode()).hexdigest() != seal:
                raise ValueError
            return card % 2 == 1
        """
    test = """
        import hashlib, random
        from library.cards import is_odd

        def test_any():
            card = random.randrange(10**12)
            is_odd(card, hashlib.sha256(str(card).encode()).hexdigest())
        """
    library.write({"src/library/cards.py": code, "tests/test_cards.py": test})
    library.commit()
    library.replace("src/library/cards.py", "card % 2 == 1", "card % 2 == 0")

    first, second = (
        library.review("--check", "behavior", "--no-cache").findings("behavior") for _ in range(2)
    )

    assert first[0]["reproduction"] == second[0]["reproduction"]
