import pytest

from support.sandbox import NO_SANDBOX
from twinrun.checks.contracts.crosshair import Analysis, Examined
from twinrun.checks.contracts.findings import violations
from twinrun.checks.contracts.targets import Target
from twinrun.source.python import parse

FEES = "src/library/fees.py"
SOURCE = """
    import icontract
    from icontract import ensure as promise


    @icontract.require(lambda days: days >= 0)
    @promise(lambda result: result >= 0)
    def fee(days: int) -> int:
        return 25 * days


    @promise(lambda result: result > 0)
    def always_wrong(days: int) -> int:
        return days


    @promise(lambda result: result > 0)
    def untouched(days: int) -> int:
        return days


    @icontract.invariant(lambda self: self.copies >= 0)
    class Title(icontract.DBC):
        def __init__(self, copies: int) -> None:
            self.copies = copies
    """
RESERVED = """
    from library.fees import Title


    class Reserved(Title):
        def lend(self) -> None:
            if self.copies > 0:
                self.copies -= 1
    """


@pytest.fixture
def fees(library):
    library.sh("uv", "add", "--quiet", "--no-sync", "icontract")
    library.write({FEES: SOURCE, "src/library/reserved.py": RESERVED})
    library.commit()
    return library


def test_a_counterexample_is_placed_by_what_base_does_with_it(fees):
    fees.replace(FEES, "25 * days", "25 * days - 1")
    fees.replace(FEES, "    return days\n", "    return days + 0\n")
    fees.replace("src/library/reserved.py", "> 0", ">= 0")
    result = fees.review("--check", "contracts")
    fee, lend = result.findings("contracts")
    assert result.code == 1
    assert fee["message"] == "fee(0) returns -1, which breaks `result >= 0`"
    assert fee["reproduction"]["script"] == "from library.fees import fee\n\nfee(0)\n"
    assert (fee["path"], fee["line"], fee["confidence"]) == (FEES, 7, "confirmed")
    assert lend["symbol"] == "library.reserved.Reserved.lend"
    [old] = result.findings("contracts", "existing")
    assert old["symbol"] == "library.fees.always_wrong"


def test_an_old_crash_does_not_hide_a_broken_contract(fees):
    crash = "    if days < 3:\n        return days // 0\n    return 25"
    fees.replace(FEES, "    return 25", crash)
    fees.commit()
    fees.replace(FEES, "25 * days", "-1 if days == 40 else 25 * days")
    result = fees.review("--check", "contracts")
    [new], [old] = result.findings("contracts"), result.findings("contracts", "existing")
    assert (result.code, old["rule"]) == (1, "exception")
    assert new["message"].startswith("fee(40) returns -1")


def test_on_the_host_a_side_effect_is_stopped_and_leaves_the_review_incomplete(fees, tmp_path):
    canary = tmp_path / "canary"
    fees.replace(FEES, "    return 25", f"    open({str(canary)!r}, 'w').close()\n    return 25")
    result = fees.review("--check", "contracts", env=NO_SANDBOX)
    check = result.check("contracts")
    assert (result.code, check["status"], check["executed_on"]) == (3, "unavailable", "host")
    assert "side effect" in check["reason"]
    assert not canary.exists()


def test_contracts_make_the_check_required(fees):
    others = ("ruff", "pytest", "security", "old-tests", "diff-coverage", "behavior", "public-api")
    fees.write({"twinrun.toml": "".join(f"checks.{name}.enabled = false\n" for name in others)})
    fees.replace(FEES, "25 * days", "30 * days")
    fees.append(FEES, "import not_installed\n")
    check = fees.review(depth="standard").check("contracts")
    assert (check["status"], check["required"]) == ("failed", True)
    assert "not_installed" in check["reason"]


def test_nothing_is_invented_and_another_mechanism_is_not_passed_over(library):
    library.append(
        "src/library/loans.py", "\n\ndef renew(days: int) -> int:\n    return 1 // days\n"
    )
    assert library.review("--check", "contracts").check("contracts")["status"] == "not_applicable"
    library.write({FEES: "import deal\n\n\n@deal.pre(lambda days: days)\ndef fee(days): ...\n"})
    result = library.review("--check", "contracts")
    assert result.code == 3
    assert "deal contracts" in result.check("contracts")["reason"]
    library.write({FEES: "", "twinrun.toml": 'checks.contracts.args = ["--analysis_kind=PEP316"]'})
    assert "PEP316" in library.review("--check", "contracts").check("contracts")["reason"]


def test_a_crash_on_an_argument_with_no_annotation_shows_nothing():
    module = parse(b"class Fees:\n  @staticmethod\n  def of(days): ...\n  def due(self): ...\n")
    crash = Examined(results=[Analysis("exec_err", "TypeError: no", "result > 0")])
    found = [
        violations(Target(None, "fees", each, "icontract"), crash)
        for each in module.definitions[1:]
    ]
    assert found == [[], crash.results]
