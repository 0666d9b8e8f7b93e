import os

import pytest

from twinrun.git import Repository, diff_sources, resolve_scope
from twinrun.model.request import Scope


@pytest.fixture(autouse=True)
def in_the_users_shell(repo, monkeypatch):
    for name in os.environ.keys() - repo.env.keys():
        monkeypatch.delenv(name)
    for name, value in repo.env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def compare(repo):
    """The two sources of a scope, and how their files differ. Reading them must write nothing."""

    def compare(scope="auto", **refs):
        before = repo.contents()
        comparison = resolve_scope(Repository.find(repo.root), Scope(scope), **refs)
        diff = diff_sources(comparison.base, comparison.head)
        assert repo.contents() == before
        return comparison, {change.path: change.status for change in diff}

    return compare
