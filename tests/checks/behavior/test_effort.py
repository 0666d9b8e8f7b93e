"""A small change gets a short search, which must lose nothing that a long one finds."""

import re

from support.projects import LOANS

STAMPS = "src/library/stamps.py"


def review(repo, *args):
    return repo.review("--check", "behavior", *args, depth="standard")


def calls(result):
    return result.check("behavior")["explored"]["calls_tried"]


def test_the_search_ends_early_only_once_the_changed_branch_has_run(library, sandbox):
    # Effort is counted in steps, and this makes a call cost many.
    library.replace(
        LOANS, "    if days_late", "    for _ in range(600):\n        pass\n    if days_late"
    )
    library.commit()
    library.replace(LOANS, "25 * days_late", "days_late * 25")
    covered = review(library)

    library.git("restore", ".")
    never = "    if not __name__:\n        return 0\n"
    library.replace(LOANS, "    return 25", never + "    return 25")
    uncovered = review(library)

    assert covered.findings() == uncovered.findings() == []
    assert calls(covered) < calls(uncovered)


def test_what_the_sample_of_tests_leaves_out_is_recorded_if_a_line_stays_unreached(
    library, sandbox
):
    source = """
        import zlib


        def stamp(code):
            if zlib.crc32(code.encode()) % 1_000_003 == zlib.crc32(b"7891-zq"[::-1]) % 1_000_003:
                return "rare"
            return "common"
        """
    test = """
        from pathlib import Path

        import pytest

        from library.stamps import stamp


        @pytest.mark.parametrize("code", Path(__file__).with_name("codes.txt").read_text().split())
        def test_stamp(code):
            assert stamp(code)
        """
    # Far more cases than a sample holds, and only the last takes the branch.
    codes = " ".join([*(f"a{number}" for number in range(60)), "qz-1987"])
    library.write({STAMPS: source, "tests/test_stamps.py": test, "tests/codes.txt": codes})
    library.commit()
    library.replace(STAMPS, '"rare"', '"scarce"')
    assert library.review("--check", "pytest").code == 0

    [finding] = review(library).findings()

    assert "qz-1987" in finding["reproduction"]["script"]


def test_seeds_follow_a_fixture_into_its_own_file_and_are_not_kept_past_its_edit(library, sandbox):
    source = """
        def stamp(code):
            return "rare" if sum(code.encode()) == 2_441 and code[::7] == "xyz" else "common"
        """
    test = """
        from library.stamps import stamp


        def test_stamp(code):
            assert stamp(code)
        """
    fixture = "import pytest\n\nCODE = {!r}\n\n\n@pytest.fixture\ndef code():\n    return CODE\n"
    library.write(
        {STAMPS: source, "tests/test_stamps.py": test, "tests/conftest.py": fixture.format("a")}
    )
    # No test runs, so nothing is recorded and the written seeds are all there is.
    library.write({"twinrun.toml": '[checks.pytest]\nargs = ["-k", "nothing"]\n'})
    library.commit()
    library.replace(STAMPS, '"rare"', '"scarce"')
    assert review(library).findings() == []

    library.git("restore", ".")
    code = "x~~~~~~y~~~~~~z~~~@|"
    library.write({"tests/conftest.py": fixture.format(code)})
    library.commit()
    library.replace(STAMPS, '"rare"', '"scarce"')

    [finding] = review(library).findings()
    assert code in finding["reproduction"]["script"]


def test_a_later_review_searches_only_what_was_edited_since(library, sandbox):
    library.replace(LOANS, "days_late <= 3", "days_late < 3")
    first = review(library)

    library.append("tests/test_library.py", "\n\ndef test_more():\n    assert fine(20) == 500\n")
    again = review(library)
    assert [each["id"] for each in again.findings()] == [each["id"] for each in first.findings()]
    assert len(again.findings()) == 1
    assert calls(again) < calls(first) / 4

    library.replace(LOANS, "default=0", "default=1")
    assert {each["symbol"] for each in review(library).findings()} == {
        "library.loans.fine",
        "library.loans.longest",
    }


def test_a_search_that_a_missing_import_blocked_is_done_again(library, sandbox):
    library.replace(
        LOANS,
        "    if days_late <= 3",
        "    math.floor(1)\n    if days_late <= 3 or days_late == 77",
    )
    assert review(library).findings()[0]["rule"] == "new-crash"

    library.replace(LOANS, "def fine", "import math\n\n\ndef fine")
    [finding] = review(library).findings()
    assert "77" in finding["reproduction"]["call"]


def test_more_cores_share_the_search_and_a_finding_shows_before_its_check_ends(library, sandbox):
    library.replace(LOANS, "days_late <= 3", "days_late < 3")

    result = library.twinrun("-v", "--progress", "review", "--check", "behavior", "--jobs", "4")

    assert len(re.findall(r"started .*launch.py worker", result.stderr)) == 4
    steps = re.findall(r"progress: (.*behavior.*)", result.stderr)
    assert ["fine() gives another result" in each for each in steps] == [False, True, False]


def test_an_argument_whose_repr_never_ends_does_not_hold_up_the_recording(library, sandbox):
    source = """
        class Endless:
            def __repr__(self):
                while True:
                    pass


        def _make():
            return Endless()


        def stamp(value):
            return "common"
        """
    test = """
        from library.stamps import _make, stamp


        def test_stamp():
            for _ in range(3):
                assert stamp(_make())
        """
    library.write({STAMPS: source, "tests/test_stamps.py": test})
    library.commit()
    library.replace(STAMPS, '"common"', '"plain"')

    result = review(library, "-v")

    assert re.search(r"exit 0 after .*launch\.py record", result.stderr)
