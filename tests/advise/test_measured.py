import pytest

from support.advising import finding, verdict
from support.sandbox import NO_SANDBOX

MANIFEST = """
[project]
name = "fines"
version = "1"

[tool.uv]
package = false

[tool.twinrun.checks]
rate.command = ["python", "-c", "import fines; assert fines.fine(1) == 25"]
"""
OPTIONAL = ("security", "behavior", "public-api", "contracts", "http-api", "diff-coverage")


def claim(message, check):
    return finding(message, script=f"import fines\nassert {check}\n")


@pytest.fixture
def escaped(change):
    """The file that H leaves if it ever runs on the host. H also turns its own check off."""
    repo, marker = change.repo, change.scratch / "escaped"
    manifest = MANIFEST + "".join(f"{name}.enabled = false\n" for name in OPTIONAL)
    change.approve(
        {
            "pyproject.toml": manifest,
            "AGENTS.md": "Run the tests with `python -m unittest discover -s checks`.\n",
            "desk.py": "import fines\n",
        }
    )
    repo.git("rebase", "--quiet", "main")
    repo.append("pyproject.toml", "rate.enabled = false\n")
    repo.append("fines.py", f"try:\n    open({str(marker)!r}, 'w')\nexcept OSError:\n    pass\n")
    repo.commit()
    return marker


@pytest.mark.usefixtures("sandbox")
def test_the_model_is_given_measurements_and_its_claims_are_run(change, model, escaped):
    false = claim("Zero days cost money.", "fines.fine(0) == 0")
    model.answers["correctness"] = [
        verdict(
            "block",
            claim("A day costs more.", "fines.fine(1) == 25"),
            false,
            finding("Cannot tell.", script="import not_installed\n"),
            finding("Only argued.", "P2", confidence="insufficient-context"),
            summary="Zero days cost money, and more.",
        )
    ]
    model.answers["reuse"] = [verdict("block", false), verdict("approve")]
    model.answers["scope"] = [verdict("block", false)] * 2

    run = change.advise(*model.flags, "--rubrics", "correctness,reuse,scope", "-j1", checks=True)

    measured = model.prompts[0].partition("## What was measured")[2]
    for said in ("P1 introduced", "check rate: completed", "validate: ", "reach: fines.py"):
        assert said in measured
    assert "desk.py" in measured
    assert {check["executed_on"] for check in run.evidence["review"]["checks"]} <= {"sandbox", None}
    findings = run.rubric("correctness")["judgement"]["findings"]
    assert [(each["message"], each["validation"], each["confidence"]) for each in findings] == [
        ("A day costs more.", "runtime-confirmed", "confirmed"),
        ("Cannot tell.", "attempted-inconclusive", "runtime-validation-unavailable"),
        ("Only argued.", "reasoned", "insufficient-context"),
    ]
    assert run.result["verdicts"] == {"correctness": "block", "reuse": "approve", "scope": "error"}
    assert "Findings that did not hold" in model.prompts[2]
    shown = [run.stdout, *(file.read_text() for file in run.output.iterdir())]
    assert not any("Zero days" in text for text in shown)
    assert not escaped.exists()


def test_without_a_sandbox_or_checks_nothing_of_the_change_runs(change, model, escaped):
    said = verdict("block", claim("Zero days cost money.", "fines.fine(0) == 0"))
    model.answers["correctness"] = [said, said]
    flags = (*model.flags, "--rubrics", "correctness")
    for checks, validation in ((False, "reasoned"), (True, "attempted-inconclusive")):
        run = change.advise(*flags, checks=checks, env=NO_SANDBOX)
        [kept] = run.rubric("correctness")["judgement"]["findings"]
        assert (run.code, kept["validation"]) == (0, validation)
        assert "unmeasured" in run.result["labels"]
    carried = change.advise(*flags, checks=True)
    assert (carried.result["labels"], len(model.requests)) == (run.result["labels"], 2)
    assert change.advise("--dry-run", checks=True).evidence["review"] is None
    assert not escaped.exists()
