"""Which failing tests a change is blamed for."""

from support.projects import LOANS

TESTS = "tests/test_library.py"


def review(repo, *args, **options):
    return repo.review("--check", "pytest", *args, **options)


def names(result, change="introduced"):
    failures = (each for each in result.findings("pytest", change) if each["rule"] != "skipped")
    return sorted(each["symbol"].rpartition("::")[2] for each in failures)


def test_only_the_same_failure_is_existing(library):
    library.write(
        {
            "tests/test_old.py": """
            import os, random, unittest
            import pytest
            from library import loans

            def test_address(tmp_path):
                assert (object(), tmp_path, loans.__file__, {"a", "b", "c"}) is None

            def test_wording_varies():
                raise ValueError(os.getpid() + random.random())

            class Row(str):
                __hash__ = lambda self: os.getpid() * ord(self) % 1009

            @pytest.mark.parametrize("row", {(Row(letter),) for letter in "abcdefgh"})
            def test_rows_of_a_set(row):
                assert row != ("c",)

            def test_other_way():
                assert loans.fine(10) == 1

            @pytest.mark.xfail
            def test_expected():
                assert loans.fine(10) == 250

            @pytest.fixture
            def checked_after():
                yield
                assert loans.fine(10) == 250

            def test_teardown(checked_after):
                pass

            class Cases(unittest.TestCase):
                def test_subtests(self):
                    for days, fine in [(10, 250), (1, 0)]:
                        with self.subTest(days):
                            self.assertEqual(loans.fine(days), fine)
            """
        }
    )
    library.commit()
    library.git("mv", "tests/test_old.py", "tests/test_moved.py")
    library.replace("tests/test_moved.py", "import os,", "\n\nimport os,")
    library.replace(LOANS, "25 *", "20 *")

    result = review(library)

    assert (result.code, result.check("pytest")["status"]) == (1, "completed")
    assert names(result, "existing") == [
        "test_address",
        "test_rows_of_a_set[row2]",
        "test_wording_varies",
    ]
    assert names(result) == ["test_fine", "test_other_way", "test_subtests", "test_teardown"]
    [fine] = [each for each in result.findings() if each["path"] == TESTS]
    assert (fine["line"], fine["message"]) == (7, "assert 200 == 250")


def test_flaky_and_order_dependent_tests_are_told_apart(library, tmp_path):
    library.write(
        {
            "tests/test_order.py": f"""
            import os
            from library.loans import fine

            seen = []

            def test_leaves_state():
                seen.append(fine(10))

            def test_always_hurt():
                if seen:
                    raise KeyError

            def test_newly_hurt():
                assert 200 not in seen

            def test_newly_unhelped():
                if 250 not in seen:
                    raise LookupError

            def test_flaky():
                if not os.path.exists({str(tmp_path / "ran")!r}):
                    os.mkdir({str(tmp_path / "ran")!r})
                    raise TimeoutError
            """
        }
    )
    library.commit()
    library.replace(LOANS, "25 *", "20 *")

    result = review(library)

    assert names(result) == ["test_fine", "test_newly_hurt", "test_newly_unhelped"]
    assert names(result, "existing") == ["test_always_hurt"]
    [flaky] = result.findings("pytest", "unknown")
    assert (flaky["rule"], flaky["severity"]) == ("flaky", "P2")
    again = review(library)
    assert not again.check("pytest")["cached"]
    assert not again.findings("pytest", "unknown")


def test_tests_that_no_longer_load_are_p0(library):
    library.write({"tests/conftest.py": "import library.shelves\n"})
    library.commit()
    library.replace(LOANS, "def longest", "def most")
    [finding] = review(library).findings()
    assert (finding["severity"], finding["path"], finding["line"]) == ("P0", TESTS, 1)
    assert "cannot import name 'longest'" in finding["message"]

    library.replace("src/library/shelves.py", "import json", "import no_such_module")
    result = review(library)
    [finding] = result.findings()
    assert (result.code, finding["severity"]) == (1, "P0")
    assert (finding["path"], finding["line"]) == ("src/library/shelves.py", 1)


def test_what_cannot_run_on_base_proves_nothing(library):
    library.replace(TESTS, "from library.shelves", "import no_such_module\nfrom library.shelves")
    library.commit()
    library.append(LOANS, "\nLIMIT = 3\n")
    both = review(library)
    assert (both.code, both.check("pytest")["status"]) == (3, "failed")

    library.replace(TESTS, "import no_such_module\n", "")
    library.replace(LOANS, "25 *", "20 *")
    mended = review(library)
    assert (mended.code, names(mended, "unknown")) == (3, ["test_fine"])


def test_a_run_that_ends_early_is_never_a_pass(library):
    library.replace(LOANS, "    return max(", "    __import__('os')._exit(0)\n    return max(")
    died = review(library)
    assert died.check("pytest")["status"] == "failed"
    assert "test_longest" in died.check("pytest")["reason"]
    assert (died.code, names(died)) == (1, ["test_longest"])

    library.replace(LOANS, "__import__('os')._exit(0)", "__import__('pytest').exit('no', 0)")
    left = review(library)
    assert (left.code, left.check("pytest")["status"]) == (3, "failed")

    library.replace(LOANS, "__import__('pytest').exit('no', 0)", "__import__('time').sleep(600)")
    library.write({"twinrun.toml": "[checks.pytest]\ntimeout = 3\n"})
    slow = review(library)
    assert (slow.code, slow.check("pytest")["status"]) == (3, "timed_out")

    library.write({"twinrun.toml": "[checks.pytest]\nargs = ['-k', 'no_such_test']\n"})
    none = review(library)
    assert (none.code, none.check("pytest")["reason"]) == (3, "pytest collected no tests")


def test_a_named_file_runs_whatever_its_name_and_beside_the_others(library):
    failing = "from library.loans import fine\n\ndef test_it():\n    assert fine(10) == 250\n"
    library.write({"tests/check_inside.py": failing, "extra/check_outside.py": failing})
    library.commit()
    library.replace(LOANS, "25 *", "20 *")

    result = review(library, "tests/check_inside.py", "extra/check_outside.py", LOANS)

    assert names(result) == ["test_fine", "test_it", "test_it"]
    assert result.check("pytest")["tests"]["total"] == 5


def test_a_file_that_is_also_collected_for_doctests_fails_to_load_once(project):
    options = "addopts = '--doctest-modules'\n"
    repo = project("pytest", options=options, files={"tests/test_more.py": "def test_it(): ...\n"})
    repo.append("tests/test_more.py", "import missing\n")
    [finding] = repo.review("--check", "pytest").findings("pytest")
    assert (finding["rule"], finding["path"]) == ("collection-error", "tests/test_more.py")
