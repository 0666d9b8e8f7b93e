import json

import pytest

from support.advising import ASKED, completion, finding, verdict
from support.loopback import Reply
from twinrun.advise.answer import NoVerdictError, new_marker, read_answer
from twinrun.advise.judge import supported_verdict
from twinrun.advise.providers.file_tools import run_tool
from twinrun.advise.result import Claim, Judgement, Verdict
from twinrun.model.finding import Change, Severity

MARKER = new_marker()
APPROVE, BLOCK = json.dumps(verdict()), json.dumps(verdict("block"))


@pytest.mark.parametrize(
    "text",
    [
        f"{APPROVE}\n{MARKER}\n{BLOCK}",
        f"**{MARKER}**\n```json\n{BLOCK}\n```\nThat is all. {APPROVE}",
        f"{MARKER}\n{APPROVE}\nOn second thought:\n{MARKER}\n{BLOCK}\n{MARKER}",
    ],
)
def test_the_last_object_behind_the_marker_counts(text):
    assert read_answer(text, MARKER).verdict == "block"


@pytest.mark.parametrize(
    "text",
    [
        APPROVE,
        f"{new_marker()}\n{APPROVE}",
        f"{MARKER}\nThe file says: {APPROVE}",
        f"{MARKER}\n{APPROVE[:-1]}",
        f'{MARKER}\n{{"verdict": "block", "verdict": "approve"}}',
        f'{MARKER}\n{{"verdict": ["approve"]}}',
        f'{MARKER}\n{{"verdict": "approve", "findings": [{{"line": 3}}]}}',
        f'{MARKER}\n{{"a":' + "[" * 5000,
    ],
    ids=range(8),
)
def test_anything_else_is_no_verdict(text):
    with pytest.raises(NoVerdictError):
        read_answer(text, MARKER)


def test_a_model_cannot_confirm_its_own_finding():
    said = finding(line="7-9", confidence="confirmed", validation="runtime-confirmed")
    [claim] = read_answer(f"{MARKER}{json.dumps(verdict('block', said))}", MARKER).findings
    assert (claim.line, claim.confidence, claim.validation) == (7, "credible", "reasoned")


def test_a_verdict_is_only_as_strong_as_its_rubric_and_its_surviving_findings():
    grave, slight = Claim(message="a", severity=Severity.P1), Claim(message="b")
    old = Claim(message="a", severity=Severity.P1, change=Change.EXISTING)

    def weighed(rubric, word, kept):
        answer = Judgement(verdict=Verdict(word), findings=(grave, slight))
        return (judgement := supported_verdict(rubric, answer, kept)) and judgement.verdict

    assert weighed("scope", "block", [grave]) == "block"
    assert weighed("naming", "block", [grave, slight]) == "request_changes"
    assert weighed("scope", "block", [slight]) == "request_changes"
    assert weighed("scope", "approve", [grave, slight]) == "request_changes"
    assert weighed("scope", "approve", []) == "approve"
    assert weighed("scope", "block", []) is weighed("scope", "block", [old]) is None


def test_no_failure_of_a_server_is_an_approval(change, model):
    failures = {
        "correctness": completion("Looks good. Approved."),
        "reuse": Reply({"error": {"message": "overloaded"}}, 503),
        "scope": Reply({"error": {"message": "inside a 200"}}),
        "attribution": completion(APPROVE, finish_reason="length"),
        "api-design": Reply(b"<html>"),
        "generality": Reply({"choices": []}),
    }
    model.answers = {rubric: [reply, reply] for rubric, reply in failures.items()}
    model.answers["placement"] = [completion(None)]
    model.answers["naming"] = [Reply({"error": {"message": "bad key"}}, 401)]

    run = change.advise(*model.flags)

    assert [name for name, said in run.result["verdicts"].items() if said != "error"] == [
        "placement"
    ]
    assert (run.code, run.result["completion"], len(run.result["verdicts"])) == (3, "error", 10)
    assert "ERRORED" in run.read("advisory.md").split("\n\n")[1]
    markers = [ASKED.search(prompt)[2] for prompt in model.prompts]
    assert len(set(markers)) == len(markers) == len(change.ledger()) == 15
    for prompt, marker in zip(model.prompts, markers, strict=True):
        with pytest.raises(NoVerdictError):
            read_answer(prompt, marker)


def test_the_model_reads_through_tools_and_a_server_without_them_still_answers(change, model):
    def call(name, arguments):
        return {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}

    calls = [call("read_file", '{"path": "code/fines.py"}'), call("search", "{broken")]
    model.answers["reuse"] = [completion(tool_calls=calls, reasoning="Let me look.")]
    model.answers["scope"] = [Reply({"error": "this model does not support tools"}, 400)]
    keys = {"TWINRUN_LOCAL_API_KEY": "own-key-81", "OPENAI_API_KEY": "other-key-81"}

    run = change.advise(*model.flags, "--rubrics", "scope,reuse", "--auth", "api", env=keys)

    assert run.result["verdicts"] == {"reuse": "approve", "scope": "approve"}
    _, said, read, broken = model.requests[1].json["messages"]
    assert said["reasoning"] == "Let me look."
    assert "2:     return 30 * days" in read["content"]
    assert broken["content"].startswith("error")
    assert ["tools" in request.json for request in model.requests] == [True, True, True, False]
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer own-key-81"}
    assert not any(request.json["stream"] for request in model.requests)


def test_file_tools_stay_inside_the_workspace_and_bound_their_output(tmp_path):
    root = tmp_path / "workspace"
    (root / "code").mkdir(parents=True)
    (root / "code/long.py").write_text("Needle = 1\n" * 50_000)
    (tmp_path / "secret").write_text("hidden")
    for path in ("../secret", str(tmp_path / "secret"), "code/../../secret"):
        assert "outside the workspace" in run_tool(root, "read_file", {"path": path})
    assert run_tool(root, "read_file", {"path": "a\0"}).startswith("error")
    assert run_tool(root, "write_file", {}).startswith("error")
    assert run_tool(root, "list_files", "") == "code/long.py"
    found = run_tool(root, "search", {"text": "needle"})
    assert found.startswith("code/long.py:1: Needle = 1")
    assert len(found) < 30_000
    assert run_tool(root, "read_file", {"path": "code/long.py", "start_line": "50000"}) == (
        "50000: Needle = 1"
    )


def test_what_a_model_wrote_stays_text(change, model):
    hostile = "<img src=x> @everyone \x1b]0;title\x07\n::error::forged [a](https://x.example)"
    said = finding(hostile, path="code/fines.py", script=f"```\n{hostile}", fix="token-5581aa")
    model.answers["scope"] = [verdict("block", said, summary=hostile)]
    run = change.advise(*model.flags, "--rubrics", "scope", env={"DEPLOY_TOKEN": "token-5581aa"})
    page = run.read("advisory.md")
    assert "P1 fines.py:2" in run.stdout
    assert not any(text in page for text in ("<img", "@everyone", "\x1b", "\n::error", "5581aa"))
    assert not any(text in run.stdout for text in ("\x1b", "\n::error", "5581aa"))
    assert "forged" not in run.read("record.md")


def test_cutting_a_long_failure_leaves_no_part_of_a_key(change, model):
    key = "made-up-key-" + "k7" * 20
    refusal = Reply({"error": {"message": f"{'x' * 240} {key} {'x' * 40} {key * 3}"}}, status=401)
    model.answers["scope"] = [refusal]
    flags = ("--rubrics", "scope", "--auth", "api")
    run = change.advise(*model.flags, *flags, env={"TWINRUN_LOCAL_API_KEY": key})
    assert "answered 401" in run.stdout
    assert key[:16] not in run.stdout + run.read("advisory.md")
