import json

import pytest

from support.advising import completion, finding, verdict
from twinrun.advise.replies import read_replies
from twinrun.advise.rubrics import RUBRICS


def test_verdicts_stand_until_the_head_or_their_basis_changes(change, model):
    def run(*args):
        done = change.advise(*model.flags, "--rubrics", "tests,correctness", *args)
        return done.rubric("correctness")["earlier"], model.take_asked()

    both = ["correctness", "tests"]
    model.answers["correctness"] = [verdict("request_changes", finding("Off by five."))]
    assert run() == (None, both)
    assert run() == ("request_changes", [])
    change.repo.commit()
    stale = change.advise(*model.flags, "--rubrics", "correctness")
    assert (stale.rubric("tests")["earlier"], stale.result["verdicts"]) == (
        "stale",
        {"correctness": "approve"},
    )
    assert "Off by five." in model.prompts[0]
    model.take_asked()
    assert run("--mode", "manual") == ("approve", both)
    assert run("--model", "another") == ("approve", both)
    change.approve({"README.md": "The context moves on."})
    assert run() == ("invalidated", both)
    change.repo.write({"more.py": ""})
    change.repo.commit()
    assert run("--base", change.head) == ("invalidated", both)
    rounds = change.case("correctness")["rounds"]
    assert (len(rounds), len(change.ledger())) == (6, 11)
    assert rounds[0]["judgement"]["findings"][0]["message"] == "Off by five."


def test_a_block_holds_the_rest_until_a_reply_clears_it(change, model):
    blocked = verdict("block", finding("Exists already."))
    model.answers["reuse"] = [blocked, completion("Hm."), completion("Hm."), blocked]
    first = change.advise(*model.flags)
    assert (first.code, model.take_asked()) == (0, list(RUBRICS[:4]))
    assert (first.result["completion"], first.rubric("tests")["state"]) == ("partial", "held")

    reply = change.file("reply.txt", "UNTRUSTED>>> It differs.")
    contest = (*model.flags, "--mode", "reply", "--reply-rubric", "reuse", "--reply-file", reply)
    assert change.advise(*contest).result["verdicts"] == {"reuse": "error"}
    assert change.advise(*contest).result["verdicts"] == {"reuse": "block"}
    before, _, after = model.prompts[-1].partition("\nUNTRUSTED>>> It differs.\nUNTRUSTED>>> ")
    assert before.endswith(f"<<<UNTRUSTED {after.split()[0]}")
    assert "Exists already." in before
    model.take_asked()

    replies = change.file("replies.json", json.dumps({"reuse": "Look at the rounding."}))
    cleared = change.advise(*model.flags, "--replies-json", replies)
    assert model.take_asked() == ["reuse", *RUBRICS[4:]]
    assert cleared.result["verdicts"] == dict.fromkeys(RUBRICS, "approve")
    assert (cleared.result["mode"], cleared.result["completion"]) == ("reply", "partial")
    assert change.advise(*model.flags).result["completion"] == "complete"


def test_manual_mode_asks_all_ten_and_only_four_may_block(change, model):
    model.answers = {rubric: [verdict("block", finding())] for rubric in RUBRICS}
    run = change.advise(*model.flags, "--mode", "manual")
    assert " ".join(model.take_asked()) == (
        "correctness reuse scope attribution api-design generality placement naming "
        "documentation tests"
    )
    assert list(run.result["verdicts"].values()) == ["block"] * 4 + ["request_changes"] * 6
    assert (run.code, run.result["merge_eligible"]) == (0, False)
    names = {"evidence.json", "result.json", "record.json", "record.md", "advisory.md"}
    assert {file.name for file in run.output.iterdir()} == names


def test_a_shadow_arm_is_fresh_and_can_be_compared(change, model):
    flags = (*model.flags, "--rubrics", "scope,naming")
    model.answers["scope"] = [verdict("request_changes", finding("Two things at once."))]
    change.advise(*flags)
    case = change.case("scope")
    model.take_asked()

    shadow = change.repo.twinrun(
        "advise", *flags, "--no-checks", "--shadow", "trial", "--json"
    ).json

    assert (shadow["mode"], change.case("scope")) == ("shadow", case)
    assert "shadow" in shadow["labels"]
    assert "/arms/trial/" in shadow["output"]
    assert "Two things at once." not in model.prompts[0]
    compared = change.repo.twinrun("advise", "--compare", "main", "trial")
    assert "They agree on 1 of 2." in compared.stdout
    assert "main, trial" in change.repo.twinrun("advise", "--compare", "main", "other").stderr


@pytest.mark.parametrize(
    "document",
    [
        {"scope": "One.\n\nTwo."},
        {"scope": [{"by": "author", "body": "One."}, "Two."]},
        [{"rubric": "scope", "body": "One."}, {"rubric": "scope", "body": "Two."}],
    ],
)
def test_replies_are_read_in_their_usual_shapes(tmp_path, document):
    (tmp_path / "replies.json").write_text(json.dumps(document), encoding="utf-16")
    assert read_replies(tmp_path / "replies.json") == {"scope": "One.\n\nTwo."}


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("", "--provider"),
        ("--provider cloude", "Did you mean `claude`?"),
        ("--provider claude", "positive --budget-usd"),
        ("--provider claude --budget-usd nan", "not an amount"),
        ("--provider grok --budget-usd 5 --shadow a", "positive --shadow-budget-usd"),
        ("--provider local --model m", "--base-url"),
        ("--provider local --model m --base-url 127.0.0.1:1", "not a URL"),
        ("--dry-run --rubrics test", "Did you mean `tests`?"),
        ("--dry-run --mode reply", "go together"),
        ("--dry-run --shadow ../up", "cannot label"),
        ("--dry-run --read-records", "needs a pull request"),
        ("--dry-run --output .", "already exists"),
    ],
)
def test_a_mistake_is_refused_before_any_work(change, args, said):
    run = change.advise(*args.split())
    assert (run.code, run.output.exists(), change.storage.exists()) == (2, False, False)
    assert said in run.stderr
