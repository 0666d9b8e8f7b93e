import os
import time

import pytest

from support.github import SLUG, TOKEN, FakeGitHub
from support.loopback import Reply
from twinrun.source import github as forge
from twinrun.source.git import Repository, Source
from twinrun.source.github.remote import Remote, find_remote
from twinrun.system.errors import InputError, UnavailableError


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path / "home"))


@pytest.fixture
def fake(repo):
    with FakeGitHub(repo) as server:
        yield server


@pytest.fixture
def waits():
    return []


@pytest.fixture
def github(fake, waits):
    with forge.GitHub(Remote(fake.api_url, SLUG, TOKEN), sleep=waits.append) as client:
        yield client


@pytest.mark.parametrize(
    ("url", "api_url", "token"),
    [
        ("https://github.com/acme/library.git", "https://api.github.com", "public"),
        ("git@github.com:acme/library", "https://api.github.com", "public"),
        ("ssh://git@ssh.github.com:443/acme/library.git", "https://api.github.com", "public"),
        ("github-work:acme/library.git", "https://api.github.com", "public"),
        ("https://me@git.acme.test:8443/acme/library/", "https://git.acme.test:8443/api/v3", None),
        ("git@github.com.acme.test:acme/library", "https://github.com.acme.test/api/v3", None),
    ],
)
def test_the_remote_names_the_api_and_only_github_gets_its_token(
    repo, monkeypatch, url, api_url, token
):
    monkeypatch.setenv("GITHUB_TOKEN", "public")
    repo.git("remote", "add", "origin", "https://github.com/me/fork.git")
    repo.git("remote", "add", "upstream", url)
    assert find_remote(Repository.find(repo.root)) == (api_url, SLUG, token)


def test_a_checkout_with_no_remote_needs_a_name(repo, monkeypatch):
    with pytest.raises(InputError, match="which GitHub repository"):
        find_remote(Repository.find(repo.root))
    with pytest.raises(InputError, match="not a GitHub repository"):
        find_remote(None, "../user")
    monkeypatch.setenv("GITHUB_API_URL", "https://git.acme.test/api/v3/")
    monkeypatch.setenv("GITHUB_TOKEN", "workflow")
    assert find_remote(None, SLUG) == ("https://git.acme.test/api/v3", SLUG, "workflow")


def test_every_page_is_read_but_only_from_the_same_host(fake, github):
    for number in range(250):
        fake.add_comment(str(number))
    bodies = [comment["body"] for comment in github.pages("issues/7/comments", dict)]
    assert (bodies, len(fake.requests)) == ([str(number) for number in range(250)], 3)
    with FakeGitHub(fake.repo) as other:
        fake.queued.append(Reply([], headers={"Link": f'<{other.origin}/2>; rel="next"'}))
        with pytest.raises(forge.GitHubError, match="another host"):
            list(github.pages("issues/7/comments", dict))
        assert other.requests == []


def test_rate_limits_are_waited_out_unless_they_are_long(fake, github, waits):
    fake.queued += [
        Reply({}, 429, {"Retry-After": 7}),
        Reply({"message": "You have exceeded a secondary rate limit"}, 403),
        Reply({}, 502),
    ]
    assert (github.login, waits) == ("maintainer", [7, 120, 4])
    spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3000}
    fake.queued.append(Reply({"message": "API rate limit exceeded"}, 403, spent))
    with pytest.raises(forge.GitHubError) as raised:
        github.send("POST", "issues/7/comments", {"body": "Hello"})
    assert (raised.value.status, raised.value.remedy) == (429, "Try again in 50 minutes.")


def test_a_workflow_token_has_the_bots_name_and_may_be_read_only(fake, github):
    fake.login, fake.read_only = "github-actions[bot]", True
    assert github.login == "github-actions[bot]"
    with pytest.raises(forge.ReadOnlyTokenError):
        github.send("POST", "issues/7/comments", {"body": "Hello"})


def test_a_write_that_met_a_fault_is_not_repeated(fake, github):
    fake.queued.append(Reply(b"<html>", 502))
    with pytest.raises(forge.GitHubError, match="502"):
        github.send("POST", "issues/7/comments", {"body": "Hello"})
    assert len(fake.writes) == 1


def test_a_pull_requests_exact_commits_are_fetched_into_a_private_cache(repo, fake, github):
    base = repo.commit()
    repo.git("tag", "v1")
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write({"new.py": "x = 1\n"})
    head = repo.commit()
    fake.open_pull(fork=True)
    before = repo.contents()

    pull = forge.resolve_pull(github, 7)
    mirror = forge.fetch_pull(github, pull)

    assert (pull.base, pull.head, pull.from_fork) == (base, head, True)
    assert Source.of_commit(mirror.repository, head).read("new.py") == b"x = 1\n"
    assert mirror.fetch_branch("main") == mirror.repository.commit("v1") == base
    assert repo.contents() == before
    with pytest.raises(UnavailableError, match="cannot fetch the commit 1111"):
        mirror.fetch(["1" * 40])
    with pytest.raises(InputError, match="no pull request 8"):
        forge.resolve_pull(github, 8)

    (mirror.repository.git_dir / "HEAD").write_text("damaged")
    assert forge.fetch_pull(github, pull).repository.commit(head) == head
