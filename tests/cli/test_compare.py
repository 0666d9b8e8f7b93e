import pytest

from support.projects import LOANS
from support.sandbox import NO_SANDBOX

FINE = "from library.loans import fine\n"


@pytest.fixture
def compare(library):
    library.replace(LOANS, "<= 3", "< 3")

    def run(script, *args, **options):
        library.write({"../try.py": script})
        before = library.contents()
        result = library.twinrun("compare", "../try.py", *args, **options)
        assert library.contents() == before
        return result

    return run


@pytest.mark.usefixtures("sandbox")
def test_compare_tells_same_from_different_from_no_conclusion(compare, library):
    differs = compare(f"{FINE}print(fine(3))\n".replace("\n", "\r\n").encode("utf-8-sig"), "--json")
    outputs = [differs.json[side]["output"] for side in ("base", "head")]
    assert (differs.code, outputs) == (1, ["0", "75"])
    for script, code, said in [
        (f"{FINE}print(fine(4), object(), __file__)", 0, "100"),
        (f"{FINE}fine(3)", 0, "printed nothing"),
        ("from library.loans import longest\nlongest(None)", 0, "TypeError"),
        (f"{FINE}def test_it():\n    assert fine(3) == 0", 1, "assert 75 == 0"),
        (f"{FINE}def test_a():\n    assert 0\ndef test_b(): ...", 3, "first failure"),
        ("print(fine(3))", 3, "NameError"),
        ("import os\nprint(os.urandom(9))", 3, "two runs of base"),
    ]:
        result = compare(script)
        assert (result.code, said in result.stdout) == (code, True), script

    library.append("tests/test_library.py", "def test_new():\n    assert fine(3) == 75\n")
    assert library.twinrun("compare", "tests/test_library.py::test_new").code == 1
    assert library.twinrun("compare", "missing.py").code == 2


def test_compare_runs_on_the_host_only_when_it_is_told_to(compare):
    script = f"{FINE}print(fine(3))"
    refused = compare(script, env=NO_SANDBOX)
    assert (refused.code, "--allow-trusted-host-execution" in refused.stdout) == (3, True)
    allowed = compare(script, "--allow-trusted-host-execution", env=NO_SANDBOX)
    assert (allowed.code, "nothing was isolated" in allowed.stdout) == (1, True)
