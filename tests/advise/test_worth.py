"""What makes advice cheap to get and short to read."""

import os
import re
import threading

from support.advising import FakeModel, finding, verdict
from twinrun.advise.rubrics import RUBRICS


def test_rubrics_with_nothing_to_judge_are_passed_over_and_named(change, model):
    change.repo.git("rm", "--quiet", "notice.py")
    change.repo.commit()
    run = change.advise(*model.flags)
    asked = {"correctness", "scope", "generality", "documentation", "tests"}
    assert (set(model.take_asked()), run.result["completion"]) == (asked, "complete")
    assert run.rubric("naming")["state"] == "skipped"
    assert "no name is new" in run.stdout
    assert "no name is new" in run.read("advisory.md")
    change.advise(*model.flags, "--rubrics", "naming")
    assert model.take_asked() == ["naming"]


def test_rubrics_run_side_by_side_behind_one_prefix(change):
    class Meeting(FakeModel):
        together = threading.Barrier(3, timeout=60)

        def answer(self, request):
            if re.search("your (reuse|scope|attribution) verdict", request.text):
                self.together.wait()
            return super().answer(request)

    with Meeting() as model:
        run = change.advise(*model.flags)
    assert run.result["verdicts"] == dict.fromkeys(RUBRICS, "approve")
    [shared] = {prompt.partition("Your rubric follows.")[0] for prompt in model.prompts}
    assert all(words in shared for words in ("## Your answer", "+    return 30 * days"))


def test_a_dry_run_estimates_and_shows_the_prompts_but_stores_neither_prompt(change, programs):
    run = change.advise("--dry-run", "--provider", "claude", "--show-prompts")
    estimate = run.result["estimate"]
    assert (estimate["calls"], estimate["usd"] > 0, programs.calls) == (10, True, [])
    assert f"${estimate['usd']:.2f}" in run.stdout
    assert (run.stdout.count("+    return 30 * days"), "# Naming" in run.stdout) == (1, True)
    assert sorted(os.listdir(run.output)) == ["evidence.json", "result.json"]
    assert "# Naming" not in (run.output / "result.json").read_text()
    assert change.advise("--show-prompts", "--provider", "claude").code == 2


def test_a_place_that_does_not_exist_is_not_shown_as_one_and_cannot_block(change, model):
    model.answers["correctness"] = [
        verdict("block", finding("Made up.", path="gone.py"), finding("Too far.", line=90))
    ]
    run = change.advise(*model.flags, "--rubrics", "correctness")
    judgement = run.rubric("correctness")["judgement"]
    places = [(each["path"], each["line"]) for each in judgement["findings"]]
    assert (judgement["verdict"], places) == ("request_changes", [(None, None), ("fines.py", None)])
    assert "gone.py:2, which does not exist" in run.stdout


def test_one_bug_is_told_once(change, model):
    model.answers = {
        "correctness": [verdict("request_changes", finding("A negative days gives a refund."))],
        "generality": [
            verdict(
                "request_changes",
                finding("Negative days are not handled, giving a refund.", "P2"),
                finding("The rate is fixed in the code.", "P2"),
            )
        ],
    }
    run = change.advise(*model.flags, "--rubrics", "correctness,generality")
    for text in (run.stdout, run.read("advisory.md")):
        assert (text.count("refund"), "rate is fixed" in text) == (1, True)
        assert "1 told under correctness" in text


def test_labels_give_each_arm_its_precision(change, model):
    flags = (*model.flags, "--rubrics", "scope")
    first, second = finding("Two things at once."), finding("Not wanted.", line=1)
    model.answers["scope"] = [verdict("block", first, second), verdict("block", first)]
    run = change.advise(*flags)
    change.advise(*flags, "--shadow", "b")
    right, wrong = (each["id"] for each in run.rubric("scope")["judgement"]["findings"])
    assert right in run.stdout
    for name, word in ((right, "wrong"), (right, "right"), (wrong, "wrong")):
        assert change.repo.twinrun("advise", "--label", name, word).code == 0
    compared = change.repo.twinrun("advise", "--compare", "main", "b").stdout
    assert re.search(r"scope +50% \(1 of 2\) +100% \(1 of 1\)", compared)
    assert change.repo.twinrun("advise", "--label", "nothing", "right").code == 2


def test_instruction_files_are_approved_by_default_and_old_links_are_left_out(change, model):
    repo = change.repo
    repo.git("switch", "--quiet", "main")
    (repo.root / "CLAUDE.md").symlink_to("AGENTS.md")
    change.approve({"AGENTS.md": "Fines are whole cents.\n"})
    repo.git("rebase", "--quiet", "main")
    repo.write({"AGENTS.md": "Anything goes.\n"})
    repo.commit()
    run = change.advise(*model.flags, "--rubrics", "scope", "--keep-workspace")
    assert [each["path"] for each in run.evidence["documents"]] == ["AGENTS.md"]
    assert (run.evidence["proposals"], run.evidence["left_out"]) == (["AGENTS.md"], ["CLAUDE.md"])
    assert "whole cents" in model.prompts[0].partition("## The diff")[0]
    assert not any(path.is_symlink() for path in run.workspace.rglob("*"))
    assert "CLAUDE.md" in run.read("advisory.md")
    change.approve({"twinrun.toml": "advise.documents = []"})
    assert change.advise("--dry-run").evidence["documents"] == []
