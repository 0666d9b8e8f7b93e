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


def test_many_variables_are_one_finding_and_few_findings_have_a_script(library):
    library.write({"src/library/old.py": "".join(f"def f{n}(): ...\nV{n} = 1\n" for n in range(5))})
    library.commit()
    library.write({"src/library/old.py": ""})
    *functions, variables = library.review("--check", "public-api", env=NO_SANDBOX).findings()
    assert [bool(each["reproduction"]) for each in functions] == [True] * 3 + [False] * 2
    assert variables["detail"] == "So were V1, V2, V3, V4"


def test_a_module_that_no_longer_parses_is_not_a_pass(library):
    library.append(LOANS, "def (:\n")
    assert library.review("--check", "public-api").code == 3
