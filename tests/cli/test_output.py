"""What a real review prints, on both streams."""

import re

from support.projects import LOANS
from support.snapshots import assert_snapshot, scrubbed

REVIEW = ("review", "--depth", "quick", "--all-tests")


def test_a_pass_a_failure_and_a_mistake(library):
    library.replace(LOANS, "max(days, default=0)", "max([0, *days])")
    assert_snapshot(__file__, "pass.txt", scrubbed(library.twinrun(*REVIEW)))
    library.replace(LOANS, "25 * days_late", "20 * days_late")
    assert_snapshot(__file__, "fail.txt", scrubbed(library.twinrun(*REVIEW)))
    assert_snapshot(
        __file__, "mistake.txt", scrubbed(library.twinrun(*REVIEW, "--check", "pytets"))
    )


def test_the_log_goes_to_stderr_wherever_the_flag_stands(repo):
    repo.write({"AGENTS.md": "Be brief.\n"})
    repo.commit()
    quiet = repo.twinrun("map", "audit", "--json")
    assert not quiet.stderr
    for words, with_output in (("map audit -v", False), ("-v map --verbose audit", True)):
        loud = repo.twinrun(*words.split(), "--json")
        assert loud.stdout == quiet.stdout
        assert re.search(r"exit 0 after .* git ", loud.stderr)
        assert ("| " in loud.stderr) == with_output
