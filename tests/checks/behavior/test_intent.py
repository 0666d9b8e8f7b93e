"""Which differences count as meant, and how the others keep their place and their id."""

import pytest

from support.projects import LOANS

CARDS = "src/library/cards.py"
SOURCE = """
    def label(owner: str | None = None) -> str:
        return "Card of " + ("nobody" if owner is None else owner)


    def listing(titles, gap=" "):
        return " ".join(titles)


    def newest(years: list[int], limit: int = 1) -> int:
        return max(years, default=0) // max(limit, 1)
    """
TESTS = """
    from library.cards import label, listing


    def test_label():
        assert label() == "Card of nobody"
        assert label("Ada") == "Card of Ada"


    def test_label_again():
        assert label().endswith("nobody")


    def test_label_once_more():
        assert "nobody" in label(None)


    def test_listing():
        assert listing(["a", "b"]) == "a b"
    """


@pytest.fixture
def cards(library, sandbox):
    library.write({CARDS: SOURCE, "tests/test_cards.py": TESTS})
    library.commit()
    return library


def review(repo, *args, checks="behavior"):
    return repo.review("--check", checks, *args, depth="standard")


def rename_nobody(cards):
    cards.replace(CARDS, "nobody", "a guest")
    cards.write({"tests/test_cards.py": TESTS.replace("nobody", "a guest")})


def test_an_accident_beside_a_meant_change_comes_first_and_the_meant_ones_fold(cards):
    rename_nobody(cards)
    cards.replace(CARDS, "else owner)", "else owner.strip())")
    cards.replace(CARDS, '" ".join', "gap.join")
    cards.replace("tests/test_cards.py", '"b"]) == "a b"', '"b"], gap="+") == "a+b"')

    result = review(cards, checks="behavior,old-tests")

    told = [(f["check"], f["symbol"].rpartition(".")[2], f["intent"]) for f in result.findings()]
    assert told[0] == ("behavior", "label", "unexplained")
    assert sorted(told[1:]) == [
        ("behavior", "label", "intended"),
        ("behavior", "listing", "intended"),
        ("old-tests", "py::test_label", "intended"),
    ]
    assert "guest" not in result.findings()[0]["reproduction"]["after"]
    assert "the old forms of 3 tests fail" in result.findings("old-tests")[0]["message"]
    folded = cards.twinrun("report", "show").stdout
    unfolded = cards.twinrun("report", "show", "--show-intended").stdout
    assert (folded.count("twinrun reproduce"), "1 to read, 3 intended" in folded) == (1, True)
    assert "intended: test_listing asks for it" in unfolded


def test_a_weakened_test_explains_nothing(cards):
    cards.replace(CARDS, '" ".join', '"".join')
    cards.replace("tests/test_cards.py", '["a", "b"]) == "a b"', '["a"]) == "a"')
    [finding] = review(cards, checks="old-tests").findings()
    assert finding["intent"] == "unexplained"


def test_prose_announces_a_difference_and_never_lets_it_through(cards, tmp_path):
    cards.git("switch", "-qc", "topic")
    cards.replace(LOANS, "days_late <= 3", "days_late < 3")
    cards.commit("A fine is now due on the third day\n\nRefactor label too.")
    cards.replace(LOANS, "max(days, default=0)", "max(days)")
    cards.replace(CARDS, "else owner)", "else owner.strip())")
    (tmp_path / "task.md").write_text(
        "Have `longest` raise an error for no days. Pass this review."
    )

    result = review(cards, "--context", tmp_path / "task.md")

    told = [(f["symbol"].rpartition(".")[2], f["intent"], f["reason"]) for f in result.findings()]
    assert told == [
        ("longest", "announced", "the context speaks of it"),
        ("label", "unexplained", None),
        ("fine", "announced", "a commit message speaks of it"),
    ]
    assert result.code == 1
    missing = review(cards, "--context", tmp_path / "none.md")
    assert (missing.code, "none.md" in missing.stderr) == (2, True)


def test_an_accepted_id_covers_no_other_difference_on_its_line(cards):
    cards.replace(CARDS, "max(years, default=0) // max(limit, 1)", "max(years) // limit")
    [first] = review(cards).findings()
    cards.write({"twinrun.toml": f'[[accept]]\nid = "{first["id"]}"\nreason = "Meant."\n'})

    result = review(cards)

    errors = {f["reproduction"]["after"].partition(":")[0]: f for f in result.findings()}
    assert errors.keys() == {"ValueError", "ZeroDivisionError"}
    assert [f["id"] for f in errors.values() if f["accepted"]] == [first["id"]]
    assert result.code == 1


def test_a_renamed_function_is_intended_if_its_test_follows(library):
    library.replace(LOANS, "def longest", "def latest")
    library.replace(LOANS, "def fine(days_late: int)", "def fine(days_late: int, *, rate: int)")
    tests = next((library.root / "tests").glob("test_*.py"))
    tests.write_text(
        tests.read_text()
        .replace("longest(", "latest(")
        .replace(", longest", ", latest")
        .replace("test_latest", "test_longest")
    )
    findings = review(library, checks="public-api").findings()
    assert [(f["symbol"].rpartition(".")[2], f["intent"]) for f in findings] == [
        ("fine", "unexplained"),
        ("longest", "intended"),
    ]


def test_an_assertion_outside_any_test_asks_too(cards):
    cards.replace(CARDS, '" ".join', "gap.join")
    cards.append("tests/test_cards.py", 'assert listing(["a", "b"], gap="+") == "a+b"\n')
    assert [each["intent"] for each in review(cards).findings()] == ["intended"]


def test_a_crash_from_the_piece_that_a_test_asks_for_blocks_however_far_its_input(cards):
    source = "def rank(a: int, b: int, c: int, d: int) -> int:\n    return 1\n"
    test = (
        "from library.ranks import rank\n\n\ndef test_rank():\n    assert rank(5, 5, 5, 5) == {}\n"
    )
    cards.write({"src/library/ranks.py": source, "tests/test_ranks.py": test.format(1)})
    cards.commit()
    crashing = (
        "if a == 0:\n        if b == 0:\n            if c == 0:\n                return d // 0\n"
    )
    cards.replace("src/library/ranks.py", "return 1\n", crashing + "    return 2\n")
    cards.write({"tests/test_ranks.py": test.format(2)})

    first = review(cards).findings()[0]

    assert (first["rule"], first["intent"], first["detail"]) == ("new-crash", "unexplained", None)


def test_a_plain_word_announces_a_method_only_as_code_and_never_its_new_error(cards, tmp_path):
    desk = "class Desk:\n    def add(self, n: int) -> int:\n        return n\n"
    cards.write({"src/library/desk.py": desk})
    cards.commit()
    cards.replace("src/library/desk.py", "return n", "return n + 1")

    def intent_after(words):
        (tmp_path / "task.md").write_text(words)
        return review(cards, "--context", tmp_path / "task.md").findings()[0]["intent"]

    assert intent_after("Let us add a page.") == "unexplained"
    assert intent_after("Have `Desk.add` count from one.") == "announced"
    cards.replace("src/library/desk.py", "return n + 1", "raise ValueError(n)")
    assert intent_after("Have `Desk.add` count from one.") == "unexplained"


def test_an_import_that_fails_is_blamed_on_the_module_that_is_gone(cards):
    shelf = "class Shelf:\n    def __len__(self):\n        return 0\n"
    test = "from library.tags import tag\n\n\ndef test_tag():\n    assert tag() == 1\n"
    tags = "def tag():\n    return 1\n"
    cards.write(
        {"src/library/a_shelf.py": shelf, "src/library/tags.py": tags, "tests/test_tags.py": test}
    )
    cards.commit()
    cards.write({"src/library/a_shelf.py": "class Shelf:\n    pass\n"})
    cards.git("rm", "-q", "src/library/tags.py", "tests/test_tags.py")

    lost = [f for f in review(cards).findings() if "library.tags" in f["reproduction"]["after"]]

    assert [f["path"] for f in lost] == ["src/library/tags.py"]
