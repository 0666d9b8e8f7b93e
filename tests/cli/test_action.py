"""The GitHub Action: linted, and its review step run as a runner would run it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.github import FakeGitHub
from support.projects import LOANS
from support.repo import TWINRUN, Repo

ACTION = Path(__file__).parents[2] / "action.yml"


def examples():
    guide = (ACTION.parent / "docs/guide/ci.md").read_text()
    return [yaml.safe_load(text) for text in re.findall(r"(?s)```yaml\n(.*?)```", guide)]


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


def test_it_reviews_the_merge_and_comments_on_the_pull_requests_own_lines(library, tmp_path):
    library.write({"late.py": "import os\n\nA = os.sep\nB = 1\nC = 2\nD = 3\nE = 4\nF = 5\n"})
    library.commit()
    library.git("switch", "--quiet", "--create", "topic")
    library.append("late.py", "G = os.sep\n")
    library.commit()
    library.git("switch", "--quiet", "main")
    library.replace("late.py", "import os\n\nA = os.sep\n", "")
    base = library.commit()
    with FakeGitHub(library) as github:
        github.open_pull(head="topic")
        job = github.check_out_merge()
        options = {"PULL": "7", "POST": "true"}
        result, report = run_review_step(job, tmp_path / "a", **options)
        assert (result.code, report["source"]["base"]["commit"]) == (1, base)
        [finding] = [each for each in report["findings"] if each["change"] == "introduced"]
        assert (finding["rule"], finding["line"]) == ("F821", 6)
        assert "::error file=late.py,line=9," in result.stdout
        assert [(each["path"], each["line"]) for each in github.review_comments] == [("late.py", 9)]

        # A job that is run again judges its own merge, and leaves the newer commit's comment alone.
        library.git("switch", "--quiet", "topic")
        library.commit()
        github.open_pull()
        result, _ = run_review_step(job, tmp_path / "b", **options)
        assert (result.code, "Not posted" in result.stderr) == (1, True)


def test_after_a_force_push(library, tmp_path):
    def review(branch, name, before):
        job = Repo(tmp_path / name, library.env | {"GITHUB_REF": f"refs/heads/{branch}"})
        library.git("clone", "--quiet", "--no-local", "--branch", branch, ".", job.root)
        assert job.run("git", "cat-file", "-e", before).code
        options = {"BEFORE": before, "DEFAULT_BRANCH": "main", "ARGS": "--check ruff"}
        base = run_review_step(job, tmp_path / f"{name}-temp", **options)[1]["source"]["base"]
        return base and base["commit"]

    first, dropped = library.git("rev-parse", "HEAD"), library.commit("Dropped")
    library.git("reset", "--quiet", "--hard", first)
    library.append(LOANS, "LIMIT = 3\n")
    tip = library.commit()
    library.git("switch", "--quiet", "--create", "topic")
    library.append(LOANS, "MORE = 4\n")
    library.commit()
    assert review("topic", "a", dropped) == tip
    assert review("main", "b", dropped) == first
    assert review("main", "c", "1" * 40) is None


def test_the_gitlab_job_does_not_blame_a_merge_request_for_its_target(library):
    [example] = [each for each in examples() if "twinrun" in each]
    fork = library.git("rev-parse", "HEAD")
    library.git("switch", "--quiet", "--create", "topic")
    library.write({"mine.py": "import os\n"})
    library.commit()
    library.git("switch", "--quiet", "main")
    library.write({"theirs.py": "import os\n"})
    target = library.commit()
    library.git("merge", "--quiet", "--no-edit", "topic")

    def issues(job):
        lines = [line for line in example[job]["script"] if not line.startswith("pip ")]
        twinrun = f'twinrun() {{ {TWINRUN} "$@" $([ "$1" = review ] && echo --check ruff); }}'
        variables = {
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": fork,
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": target,
        }
        code = library.run("sh", "-ec", "\n".join([twinrun, *lines]), env=variables).code
        report = library.root / example[job]["artifacts"]["reports"]["codequality"]
        return code, [each["location"]["path"] for each in json.loads(report.read_text())]

    assert issues("twinrun") == (1, ["mine.py"])
    assert issues("twinrun-baseline") == (0, [])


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
