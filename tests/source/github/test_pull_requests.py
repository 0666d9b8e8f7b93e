"""`review --pr` and `--post`, against GitHub on loopback."""

import hashlib

import pytest

from support.github import TOKEN, FakeGitHub
from support.loopback import Reply
from support.projects import LOANS
from twinrun.source.github import GitHub, comments, resolve_pull
from twinrun.source.github.remote import Remote

SPY = """
[checks.spy]
command = ["python", "-c", "import os, sys; sys.exit('GH_TOKEN' in os.environ)"]
[checks.pytest]
enabled = false
"""


@pytest.fixture
def github(library):
    library.write({"twinrun.toml": SPY})
    library.commit()
    library.git("switch", "--quiet", "--create", "topic")
    with FakeGitHub(library) as fake:
        yield fake


def push(github, line, **fields):
    github.repo.append(LOANS, line)
    github.repo.commit()
    return github.open_pull(**fields)


def test_it_reviews_the_exact_commits_and_posts_only_on_request(library, github):
    pull = push(github, "import os\n")
    library.git("switch", "--quiet", "main")
    library.git("branch", "--delete", "--force", "topic")
    library.append("README.md", "Not committed.\n")
    result = library.review("--pr", "7")
    assert result.code == 1
    assert result.json["source"]["head"]["commit"] == pull["head"]["sha"]
    assert [finding["check"] for finding in result.findings()] == ["ruff"]
    assert not result.json["request"]["untrusted"]
    assert github.writes == []


def test_a_finding_is_reproduced_from_commits_that_the_checkout_lacks(library, github, sandbox):
    library.replace(LOANS, "def longest", "def most")
    push(github, "")
    library.git("switch", "--quiet", "main")
    library.git("branch", "--delete", "--force", "topic")
    library.git("reflog", "expire", "--expire=now", "--all")
    library.git("gc", "--quiet", "--prune=now")
    [finding] = library.review("--pr", "7", "--check", "public-api").findings()
    again = library.twinrun("reproduce", finding["id"], "--json").json
    assert (again["base"]["outcome"], again["head"]["outcome"]) == ("passed", "failed")


def test_one_summary_is_kept_and_no_finding_is_said_twice(library, github):
    for _ in range(120):
        forged = github.add_comment("<!-- twinrun:review -->\nPASS")
    push(github, "import os\n")
    assert library.review("--pr", "7", "--post").code == 1
    push(github, "import sys\n")
    posted = library.review("--pr", "7", "--post")
    [summary] = github.comments[120:]
    assert "FAIL · 2 blocking" in summary["body"]
    assert summary["html_url"] in posted.stderr
    assert forged["body"].endswith("PASS")
    assert [(each["path"], each["line"]) for each in github.review_comments] == [
        (LOANS, 9),
        (LOANS, 10),
    ]
    assert TOKEN not in summary["body"] + posted.stdout


def test_a_fork_is_untrusted_and_its_read_only_token_is_no_fault(library, github, sandbox):
    github.read_only = True
    push(github, "LIMIT = 3\n", fork=True)
    result = library.review("--pr", "7", "--post")
    assert result.code == 0
    assert {check["executed_on"] for check in result.json["checks"]} <= {"sandbox", None}
    assert result.json["request"]["untrusted"]
    assert "may only read" in result.stderr


def test_a_failure_to_post_is_told_and_keeps_the_report(library, github):
    github.read_only = True
    push(github, "LIMIT = 3\n")
    result = library.review("--pr", "7", "--post")
    assert (result.code, result.json["verdict"]) == (3, "pass")
    assert "pull-requests: write" in result.stderr


def test_a_pending_review_is_told_from_a_moved_diff(library, github):
    push(github, "import os\n")
    github.has_pending_review = True
    result = library.review("--pr", "7", "--post")
    assert "Submit or discard the review that maintainer has begun" in result.stderr
    assert (len(github.comments), github.review_comments) == (1, [])


def test_it_has_the_checkouts_submodules_large_files_and_environment(library, github, tmp_path):
    cases = tmp_path / "cases"
    library.git("init", "--quiet", cases)
    (cases / "small.txt").write_text("small")
    library.git("-C", cases, "add", ".")
    library.git("-C", cases, "commit", "--quiet", "--message", "Add a case")
    library.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", cases, "cases")
    oid = hashlib.sha256(b"large").hexdigest()
    reads = "assert open('cases/small.txt').read() + open('large.bin').read() == 'smalllarge'"
    library.write(
        {
            "large.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 5\n",
            f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "large",
            "twinrun.toml": 'environment = ".venv"\n'
            f'checks.reads.command = ["python", "-c", "{reads}"]',
        }
    )
    library.sh("uv", "sync", "--quiet")
    push(github, "LIMIT = 3\n")
    result = library.review("--pr", "7", "--check", "reads")
    assert (result.code, result.project["environment"]["path"]) == (0, str(library.root / ".venv"))


def test_a_merge_counts_only_if_its_first_parent_is_the_targets(library, github):
    head = push(github, "LIMIT = 3\n")["head"]["sha"]
    library.git("switch", "--quiet", "--create", "other", "main")
    library.commit("Not on the target branch")
    library.git("merge", "--quiet", "--no-edit", "topic")
    arguments = ("--pr", "7", "--check", "ruff")
    assert library.review(*arguments).json["source"]["head"]["commit"] == head

    library.git("push", "--quiet", github.remote, "HEAD^:main")
    source = library.review(*arguments).json["source"]
    commits = [source[side]["commit"] for side in ("base", "head")]
    assert commits == library.git("rev-parse", "HEAD^", "HEAD").split()


@pytest.mark.parametrize(
    "args", ["--post", "--pr 7 --base-ref main", "--pr 7 --post --shard 1/2", "--pr 8"]
)
def test_misuse_is_refused(library, github, args):
    assert library.twinrun("review", *args.split()).code == 2


def test_remarks_go_only_on_lines_of_the_diff_and_outlast_a_rate_limit(github):
    push(github, "import os\n" * 50)
    waits = []
    with GitHub(Remote(github.api_url, "acme/library", TOKEN), waits.append) as client:
        pull = resolve_pull(client, 7)
        remarks = [comments.Remark(f"k{line}", LOANS, line, "Hm.") for line in range(1, 60)]
        remarks.insert(0, comments.Remark("elsewhere", "README.md", 1, "Hm."))
        github.queued.append(Reply({"message": "rate limit"}, 429, {"Retry-After": "7"}))
        assert comments.post_remarks(client, pull, remarks) == 30
        assert comments.post_remarks(client, pull, remarks) == 0
    assert [each["line"] for each in github.review_comments] == list(range(6, 36))
    assert waits == [7]
