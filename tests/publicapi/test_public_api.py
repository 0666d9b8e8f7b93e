from support.projects import LOANS
from support.sandbox import NO_SANDBOX

SHIM = """

def __getattr__(name):
    if name == "longest":
        return most
    raise AttributeError(name)
"""


def test_a_run_settles_what_reading_cannot(library, sandbox):
    library.replace(LOANS, "def longest", "def most")
    library.replace(LOANS, "def fine", "def penalty")
    library.append(LOANS, SHIM)
    result = library.review("--check", "public-api")
    [finding] = result.findings("public-api")
    assert result.code == 0
    assert (finding["symbol"], finding["path"], finding["line"]) == ("library.loans.fine", LOANS, 1)
    assert (finding["severity"], finding["confidence"]) == ("P2", "confirmed")
    assert finding["reproduction"]["script"] == "from library.loans import fine\n"
    assert library.review("--check", "public-api").check("public-api")["cached"]


def test_with_no_sandbox_only_what_was_read_is_reported(library):
    library.replace(LOANS, "def longest", "def most")
    library.append(LOANS, SHIM)
    library.replace("src/library/shelves.py", "title: str", "title: str, floor: int")
    [finding] = library.review("--check", "public-api", env=NO_SANDBOX).findings("public-api")
    assert (finding["rule"], finding["confidence"]) == ("required-parameter", "credible")


def test_a_module_that_no_longer_parses_is_not_a_pass(library):
    library.append(LOANS, "def (:\n")
    assert library.review("--check", "public-api").code == 3
