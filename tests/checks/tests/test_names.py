"""An edit outside the bodies of functions selects the tests that can notice it, and no others."""

import pytest

from support.projects import LOANS

TERMS = "src/library/terms.py"
FILES = {
    "src/library/__init__.py": "from library.terms import *\n",
    TERMS: '''
        import math

        DAYS = 14
        LONG = DAYS * 2
        HOOKS = []


        def hook(function):
            HOOKS.append(function)
            return function


        def due(start, grace=1):
            """The last day."""
            return start + DAYS + grace


        def overdue(day):
            return math.floor(day) > LONG


        class Card:
            limit = 5

            def left(self, used):
                return self.limit - used


        class Gold(Card):
            pass
        ''',
    "src/library/settings.py": "IS_OPEN = True\n",
    "src/library/late.py": "VALUE = 1\n",
    "src/library/rules/__init__.py": "",
    "tests/test_terms.py": """
        import importlib
        import os

        import pytest

        import library
        from library import terms
        from library.terms import due as last_day

        SETTINGS = importlib.import_module("library.settings")


        def test_due():
            assert last_day(0) == 15


        def test_overdue():
            assert not terms.overdue(28)


        def test_exported():
            assert library.DAYS == 14


        def test_docstring():
            assert last_day.__doc__ == "The last day."


        def test_gold():
            assert terms.Gold().limit == 5


        def test_hooks():
            assert terms.HOOKS == []


        def test_settings():
            assert vars(SETTINGS)["IS_" + "OPEN"]


        def test_late():
            __import__("library.la" + "te")


        def test_rules():
            found = os.listdir(os.path.dirname(library.__file__) + "/rules")
            assert [each for each in found if each[0] != "_"] == []
        """,
}
ALL = 12


@pytest.fixture
def warm(library):
    library.write(FILES)
    library.commit()
    library.append("README.md", "More.\n")
    assert review(library) == (ALL, set())
    return library


def review(repo, *args, depth="quick"):
    result = repo.review("--check", "pytest", *args, depth=depth)
    failed = {(each["symbol"] or "").rpartition("::test_")[2] for each in result.findings()}
    return result.check("pytest")["tests"]["selected"], failed


def test_a_commit_with_a_helper_an_import_a_file_and_a_test_runs_few_tests(warm):
    warm.write(
        {"src/library/money.py": "CENTS = 25\n\n\ndef cost(days):\n    return CENTS * days\n"}
    )
    warm.replace(LOANS, "def fine(", "import re\nfrom library.money import cost\n\n\ndef fine(")
    warm.replace(LOANS, "25 * days_late", "_rounded(cost(days_late))")
    warm.append(LOANS, "\n\ndef _rounded(cents):\n    return cents + 1\n")
    warm.append("tests/test_terms.py", "\n\ndef test_more():\n    assert last_day(1) == 16\n")
    new = "from library.money import cost\n\n\ndef test_cost():\n    assert cost(1) == 0\n"
    warm.write({"tests/test_money.py": new, "docs/money.md": "Cents."})

    # Beside those three, one test looks through a module, and one lists a folder above it.
    selected, failed = review(warm)
    assert (selected <= 5, failed) == (True, {"fine", "cost"})


EDITS = [
    ("DAYS = 14", "DAYS = 13", {"due", "overdue", "exported"}),
    ("grace=1", "grace=2", {"due"}),
    ("The last day.", "The end.", {"docstring"}),
    ("limit = 5", "limit = 6", {"gold"}),
    ("import math\n", "", {"overdue"}),
    ("    pass", "    def __getattribute__(self, name): ...", {"gold"}),
]


def test_each_kind_of_edit_reaches_the_tests_that_fail_for_it(warm):
    for old, new, failing in EDITS:
        text = (warm.root / TERMS).read_text()
        warm.replace(TERMS, old, new)
        selected, failed = review(warm)
        assert (failed, selected < ALL) == (failing, True), new
        (warm.root / TERMS).write_text(text)
        assert review(warm)[1] == set()


def test_what_may_do_anything_on_import_runs_every_test(warm):
    warm.append(TERMS, "\n\n@hook\ndef remind(): ...\n")
    assert review(warm) == (ALL, {"hooks"})
    warm.replace("src/library/settings.py", "True", "False")
    assert review(warm) == (ALL, {"hooks", "settings"})


def test_an_import_that_fails_and_a_file_that_is_listed_are_noticed(warm):
    warm.write({"src/library/late.py": "VALUE = MISSING\n", "src/library/rules/new.py": ""})
    selected, failed = review(warm)
    assert (failed, selected < ALL) == ({"late", "rules"}, True)

    warm.replace(LOANS, "def longest(days: list[int])", "def longest(days: Missing[int])")
    assert "tests/test_library.py" in review(warm)[1]


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_full_run_traces_only_what_the_edit_reaches_and_forgets_nothing(project, version):
    watcher = (
        "import sys\n\n\ndef test_hook():\n    print(sys.getprofile(), file=open({!r}, 'w'))\n"
    )
    repo = project("pytest", version=version)
    note = repo.root.parent / "hook"
    repo.write({"tests/test_hook.py": watcher.format(str(note))})
    repo.commit()
    repo.append("README.md", "More.\n")
    review(repo)

    repo.replace(LOANS, "25 * days_late", "_daily() * days_late")
    repo.append(LOANS, "\n\ndef _daily():\n    return 25\n")
    assert review(repo, depth="standard") == (4, set())
    assert note.read_text() == "None\n"

    repo.replace(LOANS, "return 25", "return 20")
    repo.replace("src/library/shelves.py", "upper", "lower")
    assert review(repo) == (2, {"fine", "shelf"})
