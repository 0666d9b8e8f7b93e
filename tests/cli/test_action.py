"""The GitHub Action: linted, and its review step run as a runner would run it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from support.github import FakeGitHub
from support.projects import LOANS
from support.repo import TWINRUN

ACTION = Path(__file__).parents[2] / "action.yml"


def run_review_step(repo, temp, **env):
    [step] = [s for s in yaml.safe_load(ACTION.read_text())["runs"]["steps"] if s.get("id")]
    (temp / "twinrun/bin").mkdir(parents=True)
    (temp / "twinrun/bin/twinrun").symlink_to(TWINRUN)
    runner = {
        "RUNNER_TEMP": str(temp),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
    }
    inputs = {"ARGS": "", "BEFORE": "", "DEPTH": "quick", "POST": "", "PULL": ""} | env
    result = repo.run("bash", "-e", "-o", "pipefail", "-c", step["run"], env=runner | inputs)
    report = Path((temp / "output").read_text().strip().removeprefix("report="))
    return result, json.loads(report.read_text())


def test_on_a_pull_request_it_annotates_posts_and_fails(library, tmp_path):
    library.git("switch", "--quiet", "--create", "topic")
    library.append(LOANS, "import os\n")
    library.commit()
    with FakeGitHub(library) as github:
        github.open_pull()
        result, report = run_review_step(library, tmp_path / "runner", PULL="7", POST="true")
    assert (result.code, report["verdict"]) == (1, "fail")
    assert f"::error file={LOANS},line=9" in result.stdout
    assert "twinrun: FAIL" in (tmp_path / "runner/summary").read_text()
    assert len(github.comments) == 1


def test_a_push_reviews_its_commits_and_a_schedule_everything(library, tmp_path):
    before = library.git("rev-parse", "HEAD")
    library.append(LOANS, "LIMIT = 3\n")
    library.commit()
    result, report = run_review_step(library, tmp_path / "a", BEFORE=before, ARGS="--check\nruff")
    assert (result.code, report["source"]["base"]["commit"]) == (0, before)
    result, report = run_review_step(library, tmp_path / "b", ARGS="--check ruff")
    assert (result.code, report["request"]["scope"]) == (1, "full")


def test_actionlint_accepts_it(repo):
    """actionlint reads the steps of a workflow only, so the action's are given to it as one."""
    if not shutil.which("actionlint", path=repo.env["PATH"]):
        pytest.skip("needs actionlint; see scripts/install-actionlint")
    action = yaml.safe_load(ACTION.read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    steps = [*action["runs"]["steps"], {"uses": "./", "with": dict.fromkeys(inputs, "x")}]
    workflow = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"review": {"runs-on": "ubuntu-latest", "steps": steps}},
    }
    repo.write({"action.yml": ACTION.read_bytes(), ".github/workflows/a.yml": yaml.dump(workflow)})
    done = repo.run("actionlint")
    assert (done.code, done.stdout) == (0, "")
