import json
from xml.etree import ElementTree

import msgspec
from msgspec.structs import replace

from support.reports import PATH, finding, sample_report
from twinrun.model.report import Gap, Verdict
from twinrun.render import formats, markdown


def render(name, report=None):
    return formats.render(report or sample_report(), name)


def test_sarif_tells_new_from_old_and_says_what_did_not_run():
    [run] = json.loads(render("sarif"))["runs"]
    results, rules = run["results"], run["tool"]["driver"]["rules"]
    assert [r["baselineState"] for r in results] == ["new"] * 4 + ["unchanged"]
    assert [r["level"] for r in results] == ["error", "error", "warning", "note", "note"]
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in rules)
    assert all(rules[r["ruleIndex"]]["id"] == r["ruleId"] for r in results)
    assert results[0]["partialFingerprints"] == {
        "twinrunFindingId/v1": "000000000001",
        "primaryLocationLineHash": "000000000001:1",
    }
    assert "before: 0" in results[0]["message"]["text"]
    place = results[1]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "tests/a%20b%2Cc.py"
    assert results[3]["suppressions"][0]["justification"] == "Three weeks now."
    [invocation] = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert invocation["toolExecutionNotifications"][0]["message"]["text"] == "mypy: too slow"


def test_code_scanning_is_given_no_old_or_accepted_finding():
    [every], [run] = (json.loads(render(name))["runs"] for name in ("sarif", "code-scanning"))
    assert [r["message"] for r in run["results"]] == [r["message"] for r in every["results"][:3]]
    assert run["invocations"] == every["invocations"]


def test_github_keeps_to_ten_annotations_of_a_level_and_counts_the_rest():
    many = (*(finding(n, "ruff", "unused") for n in range(10, 40)), *sample_report().findings)
    lines = render("github", replace(sample_report(), findings=many)).splitlines()
    errors = [line for line in lines if line.startswith("::error")]
    assert (len(errors), "incomplete" in errors[0]) == (10, True)
    assert errors[-1].endswith("::24 more are in the job's summary and log.")
    assert sum(line.startswith(("::warning", "::notice")) for line in lines) == 2


def test_github_annotates_what_is_new_and_writes_the_step_summary(repo, tmp_path):
    saved, page = tmp_path / "report.json", tmp_path / "summary.md"
    saved.write_bytes(msgspec.json.encode(sample_report()))
    page.write_text("Earlier step.\n")
    env = {"GITHUB_STEP_SUMMARY": str(page)}
    shown = repo.twinrun("report", "show", saved, "--format", "github", env=env).stdout
    commands = [line for line in shown.splitlines() if line.startswith("::")]
    assert commands[0] == "::error title=twinrun%3A incomplete::mypy: too slow"
    assert commands[2:] == [
        "::error file=tests/a b%2Cc.py,line=3,title=P1 pytest::assert 22 == 15%0AE  22",
        f"::warning file={PATH},line=9,endLine=10,title=P2 diff-coverage::no test runs 2 lines",
        f"::notice file={PATH},line=33,title=P1 behavior::`renew()` changed"
        "%0Aaccepted: Three weeks now.",
    ]
    assert page.read_text().startswith("Earlier step.\n### twinrun: FAIL")


def test_gitlab_lists_what_is_new_and_what_was_not_checked():
    issues = json.loads(render("gitlab"))
    assert [i["severity"] for i in issues] == ["critical", "critical", "minor", "info", "blocker"]
    assert issues[0]["location"] == {"path": PATH, "lines": {"begin": 8}}
    assert len({issue["fingerprint"] for issue in issues}) == len(issues)


def test_junit_fails_on_blocking_findings_only():
    top = ElementTree.fromstring(render("junit"))
    assert [top.get(total) for total in ("failures", "errors", "skipped")] == ["2", "2", "1"]
    assert "assert longest([]) == 0" in top.find("*[@name='behavior']/*/failure").text
    assert "no test runs" in top.find("*[@name='diff-coverage']/*/system-out").text
    assert "F401" not in render("junit")


def test_no_format_shows_an_incomplete_review_as_clean():
    gap = Gap("found no check to run", "Name one.")
    report = replace(sample_report(), verdict=Verdict.INCOMPLETE, findings=(), checks=())
    for name in formats.FORMATS:
        assert gap.message in render(name, replace(report, gaps=(gap,))), name


def test_markdown_that_is_cut_keeps_the_verdict_and_counts_the_rest():
    many = tuple(finding(number, "ruff", "word " * 50) for number in range(500))
    text = markdown.render(replace(sample_report(), findings=many), limit=10_000)
    shown = text.count("**P1**")
    assert 9000 < len(text) <= 10_000
    assert text.startswith("### twinrun: FAIL · 500 blocking")
    assert "mypy: too slow" in text
    assert f"{500 - shown} more findings" in text
