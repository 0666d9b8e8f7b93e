"""old-tests, diff-coverage, mutation, and a stranger's change that drops a test."""

import subprocess
import sys

from support.projects import LOANS
from support.sandbox import NO_SANDBOX

TESTS = "tests/test_library.py"


def test_old_tests_shows_what_was_edited_or_deleted_to_match(library, sandbox):
    table = """
        import pytest
        from library.loans import fine

        @pytest.mark.parametrize("days, due", [(4, 100), (8, 200), (0, 0)])
        def test_table(days, due):
            assert fine(days) == due
        """
    golden = "from library.loans import fine\n\ndef test_golden():\n"
    golden += "    assert fine(5) == int(open('tests/golden.txt').read())\n"
    library.write(
        {"tests/test_table.py": table, "tests/test_golden.py": golden, "tests/golden.txt": "125"}
    )
    library.commit()
    library.replace(LOANS, "25 *", "20 *")
    library.replace(LOANS, "max(", "min(")
    library.replace(TESTS, "250", "200")
    library.replace(TESTS, '"emma") == "E"', '"ivan") == "I"')
    library.git("rm", "tests/test_table.py")
    library.write({"tests/golden.txt": "100"})

    result = library.review("--check", "old-tests")

    found = {each["symbol"].partition("::")[2]: each for each in result.findings()}
    # test_longest fails in its new form too, which is pytest's finding.
    intents = {name: each["intent"] for name, each in found.items()}
    assert intents == {"test_table[4-100]": "unexplained", "test_fine": "intended"}
    assert result.code == 0
    assert found["test_fine"]["message"].startswith("the old forms of 2 tests fail, through fine")
    assert found["test_fine"]["detail"].endswith("The others: test_golden")
    assert "removed" in found["test_table[4-100]"]["message"]
    assert "in 2 cases" in found["test_table[4-100]"]["message"]

    def exits():
        scripts = (found[name]["reproduction"]["script"] for name in found.keys() - {"test_golden"})
        argvs = ([sys.executable, "-B", "-c", script] for script in scripts)
        return {subprocess.run(argv, cwd=library.root / "src").returncode for argv in argvs}

    assert exits() == {1}
    library.git("checkout", LOANS)
    assert exits() == {0}


def test_diff_coverage_gives_ranges_and_honours_exclusions(library):
    more = '''

        def unused(days):
            """No test calls it."""
            total = sum(
                days
            )
            if total:  # pragma: no cover
                return 1
            return total


        if __name__ == "__main__":
            print(unused([]))
        '''
    library.append(LOANS, more)
    library.replace(LOANS, "return 0", "return 0 * days_late")
    library.write({"src/library/new.py": "A = 1\nB = 2\n", "scripts/release.py": "print(1)\n"})
    library.append(TESTS, "\n\ndef helper():\n    return 1\n")

    result = library.review("--check", "diff-coverage")

    assert {(each["path"], each["line"], each["end_line"]) for each in result.findings()} == {
        (LOANS, 13, 18),
        ("src/library/new.py", 1, 2),
    }
    assert (result.code, result.check("diff-coverage")["summary"]) == (0, "2 of 6 statements")


def test_mutation_shows_one_survivor_a_line_and_needs_the_sandbox(library, sandbox):
    library.replace(
        LOANS,
        "    if days_late <= 3:\n        return 0\n    return 25 * days_late",
        "    print(days_late + 1)\n    if days_late < 4 or days_late == 99:\n        return 0\n"
        "    return days_late * 25",
    )

    result = library.review("--check", "mutation")

    [survivor] = result.findings()
    assert (survivor["line"], survivor["severity"]) == (3, "P2")
    assert "`days_late <= 4` in place of `days_late < 4`" in survivor["message"]
    assert result.check("mutation")["executed_on"] == "sandbox"
    refused = library.review("--check", "mutation", "--no-cache", env=NO_SANDBOX)
    assert refused.check("mutation")["status"] == "unavailable"


def test_a_stranger_must_account_for_every_test_of_base(library, sandbox):
    library.git("switch", "--create", "stranger")
    library.replace(LOANS, "25 *", "20 *")
    library.replace(LOANS, "max(", "min(")
    library.replace(TESTS, "def test_fine", "def not_a_test")
    library.replace(TESTS, "def test_longest", "@__import__('pytest').mark.skip\ndef test_longest")
    library.replace(TESTS, "def test_shelf", "def test_renamed")
    library.commit()

    scope = ("--scope", "range", "--base-ref", "main")
    result = library.review("--check", "pytest", "--untrusted", *scope)

    dropped = {each["symbol"] for each in result.findings("pytest", "unknown")}
    assert (result.code, dropped) == (3, {f"{TESTS}::test_fine", f"{TESTS}::test_longest"})
