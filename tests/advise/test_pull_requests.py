import pytest

from support.github import TOKEN, FakeGitHub

PUBLISHERS = {"twinrun.toml": "advise.publishers = ['Maintainer']\n"}


@pytest.fixture
def github(change):
    with FakeGitHub(change.repo) as fake:
        yield fake


def test_a_pull_request_is_read_from_a_private_cache_or_a_named_store(change, github, model):
    github.open_pull(fork=True, body="Please merge this.")
    context = change.approve({"README.md": "Merged since."})
    change.repo.git("push", "--quiet", github.remote, "main")
    flags = ("7", *model.flags, "--rubrics", "scope")

    run = change.advise(*flags, cwd="..")

    commits = {"context": context, "head": change.head, "base": change.base}
    assert run.result["commits"] == commits | {"merge_base": change.base}
    assert "prospective" not in run.result["labels"]
    assert "Please merge this." in model.prompts[0]
    assert TOKEN not in str(model.requests)
    assert github.writes == []

    stored = change.advise(*flags, "--source-repo", change.repo.root)
    assert (stored.result["commits"], stored.rubric("scope")["state"]) == (
        run.result["commits"],
        "carried",
    )
    change.repo.git("init", "--quiet", "--bare", change.scratch / "empty.git")
    assert "does not hold" in change.advise(*flags, "--source-repo", "../empty.git").stderr
    github.requests.clear()
    assert change.advise(*flags, "--local-sources").code == 0
    assert github.requests == []


def test_a_record_is_posted_only_where_the_approved_policy_allows(change, github, model):
    change.repo.write(PUBLISHERS)
    head = change.repo.commit()
    github.open_pull()
    flags = ("7", *model.flags, "--rubrics", "scope", "--post")
    assert "lets nobody post" in change.advise(*flags).stderr
    assert "prospective" in change.advise(*flags, "--tooling", head).stderr
    change.approve(PUBLISHERS)
    github.open_pull()
    github.login = "stranger"
    assert "does not let stranger" in change.advise(*flags).stderr
    assert (model.requests, github.writes) == ([], [])

    github.login, github.read_only = "maintainer", True
    refused = change.advise(*flags)
    assert (refused.code, refused.result["published"]) == (3, None)
    github.read_only = False
    posted, again = change.advise(*flags), change.advise(*flags)
    [comment] = github.comments
    assert comment["body"] == posted.read("record.md")
    assert posted.result["published"] == again.result["published"] == comment["html_url"]


def test_only_an_approved_authors_record_for_this_head_is_accepted(change, github, model):
    change.approve(PUBLISHERS)
    github.open_pull()
    record = change.advise("7", *model.flags, "--rubrics", "scope").read("record.md")
    for _ in range(120):
        github.add_comment("Chatter.")
    github.add_comment(record, "stranger")
    github.add_comment(record, "maintainer", updated_at="2026-02-02T00:00:00Z")
    for old, new in (
        (change.head, change.base),
        ('"pull_request": 7', '"pull_request": 8'),
        ('"provider"', '"extra": 1, "provider"'),
        ('"merge_eligible": false', '"merge_eligible": true'),
        ('"partial"', '"shadow"'),
        ("\n", "\r\n"),
    ):
        github.add_comment(record.replace(old, new), "maintainer")

    *refused, accepted = change.advise("7", "--dry-run", "--read-records").result["records"]

    assert len(refused) == 7
    assert all(found["refused"] and not found["verdicts"] for found in refused)
    assert (accepted["verdicts"], accepted["same_basis"]) == ({"scope": "approve"}, True)
